//! Walks a stack by DWARF call-frame information, so frame pointers are not needed.

use gimli::{Register, X86_64};

use crate::{AddressSpace, rules::Rules};

/// The general registers and then the program counter, by DWARF number.
#[derive(Debug, Clone, Copy, Default)]
pub struct FrameRegisters(pub [Option<u64>; 17]);

impl FrameRegisters {
    pub fn with_only(stack_pointer: u64, program_counter: u64) -> Self {
        let mut registers = Self::default();
        registers.0[X86_64::RSP.0 as usize] = Some(stack_pointer);
        registers.0[X86_64::RA.0 as usize] = Some(program_counter);
        registers
    }

    pub(crate) fn get(&self, register: Register) -> Result<u64, UnwindError> {
        self.0.get(register.0 as usize).copied().flatten().ok_or(UnwindError::UnknownRegister)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StackFrame {
    pub address: u64,
    /// An address within the frame's current instruction. A return address is already past it.
    pub lookup_address: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnwindError {
    #[error("the code at {0:#x} has no unwind information")]
    NoInformation(u64),
    #[error("the unwind information is damaged: {0}")]
    Damaged(#[from] gimli::Error),
    #[error("the unwind information uses a rule that is not supported")]
    Unsupported,
    #[error("the next frame depends on a register whose value is not known")]
    UnknownRegister,
    #[error("the stack cannot be read at {0:#x}")]
    Memory(u64),
    #[error("the next frame is not above this one; the stack may be corrupt")]
    NoProgress,
    #[error("more frames follow")]
    Limit,
}

pub(crate) struct Step {
    pub(crate) caller: FrameRegisters,
    pub(crate) from_signal_frame: bool,
}

/// The innermost `limit` frames, and why they end if the stack goes on.
pub fn unwind(
    space: &AddressSpace,
    read_word: &dyn Fn(u64) -> Option<u64>,
    registers: FrameRegisters,
    limit: usize,
) -> (Vec<StackFrame>, Option<UnwindError>) {
    walk(registers, limit, |frame, registers| {
        Rules::find(space, frame)?.apply(registers, &read_word)
    })
}

pub(crate) fn walk(
    mut registers: FrameRegisters,
    limit: usize,
    mut step: impl FnMut(StackFrame, &FrameRegisters) -> Result<Step, UnwindError>,
) -> (Vec<StackFrame>, Option<UnwindError>) {
    let mut frames = Vec::new();
    let mut after_call = false;
    while let Ok(address @ 1..) = registers.get(X86_64::RA) {
        if frames.len() >= limit {
            return (frames, Some(UnwindError::Limit));
        }
        let frame = StackFrame { address, lookup_address: address - u64::from(after_call) };
        frames.push(frame);
        let Step { caller, from_signal_frame } = match step(frame, &registers) {
            Ok(step) => step,
            Err(error) => return (frames, Some(error)),
        };
        // A signal handler may run on a stack of its own, and a leaf may keep nothing on it.
        let rose = caller.get(X86_64::RSP).ok() > registers.get(X86_64::RSP).ok();
        if !rose && !from_signal_frame && after_call {
            return (frames, Some(UnwindError::NoProgress));
        }
        (registers, after_call) = (caller, !from_signal_frame);
    }
    (frames, None)
}
