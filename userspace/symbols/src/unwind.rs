//! Walks a stack by DWARF call-frame information, so frame pointers are not needed.

use gimli::{Register, X86_64};

use crate::{AddressSpace, rules::Rules};

/// Damaged unwind information can describe a stack without end.
const MAX_FRAMES: usize = 1 << 18;
pub(crate) const CALLEE_SAVED: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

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
    #[error(
        "the code at {0:#x} has no unwind information, so its caller is a guess and frames may be missing"
    )]
    Guessed(u64),
}

#[derive(Default)]
pub(crate) struct Step {
    pub(crate) caller: FrameRegisters,
    pub(crate) sources: [Source; 17],
    pub(crate) from_signal_frame: bool,
}

/// Where a register of the caller is while its callee runs.
#[derive(Clone, Copy, Default)]
pub(crate) enum Source {
    #[default]
    Nowhere,
    Memory(u64),
    Register(Register),
}

impl Step {
    pub(crate) fn keep(&mut self, register: Register, callee: &FrameRegisters) {
        self.caller.0[register.0 as usize] = callee.get(register).ok();
        self.sources[register.0 as usize] = Source::Register(register);
    }

    pub(crate) fn load(&mut self, register: usize, slot: u64, value: u64) {
        (self.caller.0[register], self.sources[register]) = (Some(value), Source::Memory(slot));
    }

    pub(crate) fn saved_at(&self, callee: &[Option<u64>; 17]) -> [Option<u64>; 17] {
        self.sources.map(|source| match source {
            Source::Nowhere => None,
            Source::Memory(slot) => Some(slot),
            Source::Register(register) => *callee.get(register.0 as usize)?,
        })
    }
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
    // A return address of 0 ends a stack, but a thread can stand there after a bad call.
    while let Some(address) = registers.get(X86_64::RA).ok().filter(|at| *at != 0 || !after_call) {
        if frames.len() >= limit.min(MAX_FRAMES) {
            return (frames, Some(UnwindError::Limit));
        }
        let frame = StackFrame { address, lookup_address: address - u64::from(after_call) };
        frames.push(frame);
        let Step { caller, from_signal_frame, .. } = match step(frame, &registers) {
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
