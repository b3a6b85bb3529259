//! The little that a step has to know of machine code. It holds from sm_70 on.

/// The low half of an instruction. Nine bits give the operation, and three more its operands' form.
#[derive(Clone, Copy)]
pub(crate) struct Instruction(u64);

impl Instruction {
    /// It counts as a branch.
    pub(crate) const UNKNOWN: Self = Self(0x947);

    pub(crate) fn of(bytes: [u8; size_of::<u128>()]) -> Self {
        Self(u128::from_le_bytes(bytes) as u64)
    }

    /// Branches, calls, exits, traps and all barriers, of a warp or wider.
    pub(crate) fn may_divert(self) -> bool {
        matches!(self.0 & 0x1ff, 0x11c..=0x11f | 0x140..=0x15f | 0x1c7)
    }

    pub(crate) fn is_branch(self) -> bool {
        self.0 & 0x1ff == 0x147
    }

    /// `BAR` with no predicate and no count of threads, which waits for the whole block.
    pub(crate) fn awaits_block(self) -> bool {
        const BARRIER_NUMBER: u64 = 0xf << 54;
        self.0 & !BARRIER_NUMBER == 0x7b1d
    }
}
