//! A target whose code is ELF with DWARF: a live process, or a saved one.

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError};

use crate::{AddressSpace, FrameRegisters, StackFrame};

/// What frames and values are worked out from.
pub trait Machine: Target {
    fn space(&self) -> &AddressSpace;

    /// The innermost `limit` frames: those of `Target::backtrace`, with their registers.
    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError>;

    /// Where unwinding starts. A thread that runs may still have some.
    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        self.registers(tid).map(|registers| FrameRegisters::named(&registers))
    }

    /// The floating-point and vector registers, in XSAVE's standard layout, or FXSAVE's.
    fn vector_registers(&self, _tid: u32) -> Option<Vec<u8>> {
        None
    }

    fn changer(&self) -> Option<&dyn Change> {
        None
    }

    /// A device has this: its threads are lanes, and its frames are not those of x86-64.
    fn lanes(&self) -> Option<&dyn crate::Lanes> {
        None
    }
}

/// The ability to change a machine.
pub trait Change {
    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<(), TargetError>;
    /// `name` is one of `Target::registers`.
    fn write_register(&self, tid: u32, name: &str, value: u64) -> Result<(), TargetError>;
    /// Takes what `Machine::vector_registers` gave, with changes.
    fn write_vector_registers(&self, tid: u32, state: &[u8]) -> Result<(), TargetError>;
}

#[derive(Debug, Clone, Default)]
pub struct Stack {
    pub entries: Vec<StackEntry>,
    /// Why the entries end before the stack does.
    pub incomplete: Option<String>,
}

/// One line of a backtrace.
#[derive(Debug, Clone)]
pub struct StackEntry {
    pub frame: Frame,
    /// `None` for a frame that has no registers, such as one of Python code, or a tail call.
    pub activation: Option<Activation>,
}

/// A function in progress. Those that were inlined into it differ only in `inline_index`.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Activation {
    pub at: StackFrame,
    pub registers: FrameRegisters,
    /// Where in memory each of `registers` is kept, if a callee has saved it.
    pub saved_at: [Option<u64>; 17],
    /// The stack pointer before the call that made this frame.
    pub cfa: Option<u64>,
    /// 0 for the frame in which the thread stands; inlined functions do not count.
    pub level: usize,
    /// Which of the functions at this address it is, the innermost being 0.
    pub inline_index: usize,
    /// The kernel made this frame, to run a signal handler.
    pub is_signal_frame: bool,
    /// The way here led through code without unwind information, by its frame pointer.
    pub is_guess: bool,
}

impl Activation {
    /// A frame of a lane. Its registers are those of `Lanes::frame`.
    pub fn of_lane(at: StackFrame, cfa: Option<u64>, level: usize, inline_index: usize) -> Self {
        Self {
            at,
            registers: FrameRegisters([None; _]),
            saved_at: [None; _],
            cfa,
            level,
            inline_index,
            is_signal_frame: false,
            is_guess: false,
        }
    }

    pub fn stack_pointer(&self) -> Option<u64> {
        self.registers.0[usize::from(gimli::X86_64::RSP.0)]
    }
}

impl From<Stack> for Backtrace {
    fn from(Stack { entries, incomplete }: Stack) -> Self {
        Self { frames: entries.into_iter().map(|entry| entry.frame).collect(), incomplete }
    }
}

impl FrameRegisters {
    /// By DWARF number.
    pub const NAMES: [&str; 17] = [
        "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12",
        "r13", "r14", "r15", "rip",
    ];

    /// The register that `pc`, `sp` or `fp` stands for. Any other name stays as it is.
    pub fn unaliased(name: &str) -> &str {
        match name {
            "pc" => "rip",
            "sp" => "rsp",
            "fp" => "rbp",
            name => name,
        }
    }

    pub fn named(registers: &[Register]) -> Self {
        let value = |name| registers.iter().find(|each| each.name == name).map(|each| each.value);
        Self(Self::NAMES.map(value))
    }
}
