//! The instruction set and the address spaces.

pub(crate) const WARP: usize = 32;
pub(crate) const INSTRUCTION_BYTES: u64 = 8;
/// Where a code object has its first instruction.
pub(crate) const TEXT: u64 = 0x1000;
/// The register in which a function returns its value.
pub(crate) const RESULT: u8 = 0;
/// The DWARF number of `r0`.
pub(crate) const FIRST_DWARF_REGISTER: u16 = 64;
/// What `Special` reads: `imm` counts through their x, y and z.
pub(crate) const SPECIALS: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];

/// The top bits of a generic address say which window it is in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    Parameter,
    Constant,
}

impl Space {
    pub(crate) const ALL: [Self; 5] =
        [Self::Global, Self::Shared, Self::Local, Self::Parameter, Self::Constant];
    const SHIFT: u32 = 44;

    pub(crate) fn of(address: u64) -> Option<Self> {
        Self::ALL.get((address >> Self::SHIFT) as usize).copied()
    }

    pub(crate) fn base(self) -> u64 {
        (self as u64) << Self::SHIFT
    }

    pub(crate) fn address_class(self) -> u64 {
        self as u64 + 1
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Unless it says otherwise, each is `d = a OP b`, on 32-bit integers or, with `F`, on floats.
#[derive(Debug, Clone, Copy, PartialEq)]
#[rustfmt::skip]
pub(crate) enum Op {
    Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Lt, Le, Eq, Ne,
    FAdd, FSub, FMul, FDiv, FLt, FLe, FEq, FNe,
    /// The address of element `b` of the 4-byte elements at `a`.
    Index,
    Move, ToFloat, ToInt,
    /// `d = imm`.
    Set,
    Special,
    /// The generic address of `imm` in space number `a`.
    Address,
    /// From the address in `a`: 4 bytes, or 8.
    Load, Load64,
    /// `b` goes to the address in `a`.
    Store,
    /// These go `imm` instructions on. `Call` leaves the return address in `d`.
    Jump, JumpIfZero, Call,
    /// To the address in `a`.
    Return,
    /// Faults if `a` is 0.
    Assert,
    Nop, Barrier, Exit,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Instruction {
    pub(crate) op: Op,
    pub(crate) d: u8,
    pub(crate) a: u8,
    pub(crate) b: u8,
    pub(crate) imm: i32,
}

impl Instruction {
    pub(crate) fn bytes(self) -> [u8; INSTRUCTION_BYTES as usize] {
        let [low, second, third, high] = self.imm.to_le_bytes();
        [self.op as u8, self.d, self.a, self.b, low, second, third, high]
    }

    pub(crate) fn target(self, address: u64) -> u64 {
        address.wrapping_add_signed(i64::from(self.imm) * INSTRUCTION_BYTES as i64)
    }

    pub(crate) fn text(self, address: u64) -> String {
        let (Self { op, d, a, b, imm }, target) = (self, self.target(address));
        let operands = match op {
            Op::Move | Op::ToFloat | Op::ToInt => format!("r{d}, r{a}"),
            Op::Set => format!("r{d}, {imm:#x}"),
            Op::Special => {
                format!(
                    "r{d}, {}.{}",
                    SPECIALS[imm as usize / 3],
                    ["x", "y", "z"][imm as usize % 3]
                )
            }
            Op::Address => format!("r{d}, {}+{imm:#x}", Space::ALL[usize::from(a)].name()),
            Op::Load | Op::Load64 => format!("r{d}, [r{a}]"),
            Op::Store => format!("[r{a}], r{b}"),
            Op::Jump => format!("{target:#x}"),
            Op::JumpIfZero => format!("r{a}, {target:#x}"),
            Op::Call => format!("r{d}, {target:#x}"),
            Op::Return | Op::Assert => format!("r{a}"),
            Op::Nop | Op::Barrier | Op::Exit => String::new(),
            _ => format!("r{d}, r{a}, r{b}"),
        };
        format!("{} {operands}", format!("{op:?}").to_lowercase()).trim_end().into()
    }
}
