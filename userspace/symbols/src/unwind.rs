//! Walks a stack by DWARF call-frame information, so frame pointers are not needed.

use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, LittleEndian, Location, Register, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, Value, X86_64,
};

use crate::{AddressSpace, Elf};

const MAX_EXPRESSION_STEPS: u32 = 1000;
const CALLEE_SAVED: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type ReadWord<'a> = &'a dyn Fn(u64) -> Option<u64>;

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

    fn get(&self, register: Register) -> Result<u64, UnwindError> {
        self.0.get(register.0 as usize).copied().flatten().ok_or(UnwindError::UnknownRegister)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StackFrame {
    pub address: u64,
    /// An address within the frame's current instruction. A return address is already past it.
    pub lookup_address: u64,
}

#[derive(Debug, thiserror::Error)]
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

struct Step {
    caller: FrameRegisters,
    from_signal_frame: bool,
}

/// The innermost `limit` frames, and why they end if the stack goes on.
pub fn unwind(
    space: &AddressSpace,
    read_word: ReadWord<'_>,
    mut registers: FrameRegisters,
    limit: usize,
) -> (Vec<StackFrame>, Option<UnwindError>) {
    let mut frames = Vec::new();
    let mut after_call = false;
    while let Ok(address @ 1..) = registers.get(X86_64::RA) {
        if frames.len() >= limit {
            return (frames, Some(UnwindError::Limit));
        }
        let lookup_address = address - u64::from(after_call);
        frames.push(StackFrame { address, lookup_address });
        let frame = Unwinder { registers, read_word };
        let step = (space.module_at(lookup_address))
            .and_then(|module| frame.step(module.elf(), lookup_address.wrapping_sub(module.bias)))
            .unwrap_or(Err(UnwindError::NoInformation(address)));
        let Step { caller, from_signal_frame } = match step {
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

struct Unwinder<'a> {
    registers: FrameRegisters,
    read_word: ReadWord<'a>,
}

impl Unwinder<'_> {
    /// `None` when the file says nothing about `address`.
    fn step(&self, elf: &Elf, address: u64) -> Option<Result<Step, UnwindError>> {
        self.step_by_eh_frame(elf, address).or_else(|| {
            let (_, data) = elf.section(".debug_frame")?;
            let (section, bases) = (DebugFrame::new(&data, LittleEndian), BaseAddresses::default());
            let entry = section.fde_for_address(&bases, address, DebugFrame::cie_from_offset);
            Some(self.apply(&section, &bases, &entry.ok()?, address))
        })
    }

    fn step_by_eh_frame(&self, elf: &Elf, address: u64) -> Option<Result<Step, UnwindError>> {
        let (start, data) = elf.section(".eh_frame")?;
        let (index_start, index_data) = elf.section(".eh_frame_hdr").unwrap_or_default();
        let section = EhFrame::new(&data, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(start).set_eh_frame_hdr(index_start);
        let index = EhFrameHdr::new(&index_data, LittleEndian).parse(&bases, 8).ok();
        let entry = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => {
                table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
            }
            None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        Some(self.apply(&section, &bases, &entry.ok()?, address))
    }

    fn apply<'a>(
        &self,
        section: &impl UnwindSection<Slice<'a>>,
        bases: &BaseAddresses,
        entry: &FrameDescriptionEntry<Slice<'a>>,
        address: u64,
    ) -> Result<Step, UnwindError> {
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address)?;
        let evaluate = |expression: &UnwindExpression<usize>, start: Option<u64>| {
            self.evaluate(expression.get(section)?.evaluation(entry.cie().encoding()), start)
        };
        let base = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.registers.get(*register)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let mut caller = FrameRegisters::default();
        for register in CALLEE_SAVED {
            caller.0[register.0 as usize] = self.registers.get(register).ok();
        }
        caller.0[X86_64::RSP.0 as usize] = Some(base);
        for (register, rule) in row.registers() {
            let Some(slot) = caller.0.get_mut(register.0 as usize) else { continue };
            *slot = match rule {
                RegisterRule::Undefined => None,
                RegisterRule::SameValue => self.registers.get(*register).ok(),
                RegisterRule::Register(other) => self.registers.get(*other).ok(),
                RegisterRule::Offset(offset) => Some(self.read(base.wrapping_add_signed(*offset))?),
                RegisterRule::ValOffset(offset) => Some(base.wrapping_add_signed(*offset)),
                RegisterRule::Expression(at) => Some(self.read(evaluate(at, Some(base))?)?),
                RegisterRule::ValExpression(value) => Some(evaluate(value, Some(base))?),
                _ => return Err(UnwindError::Unsupported),
            };
        }
        Ok(Step { caller, from_signal_frame: entry.is_signal_trampoline() })
    }

    fn evaluate(
        &self,
        mut evaluation: gimli::Evaluation<Slice<'_>>,
        start: Option<u64>,
    ) -> Result<u64, UnwindError> {
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        if let Some(value) = start {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate()?;
        loop {
            state = match state {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.read(address)?))?
                }
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(Value::Generic(self.registers.get(register)?))?,
                _ => return Err(UnwindError::Unsupported),
            };
        }
        match evaluation.result().first().map(|piece| piece.location) {
            Some(Location::Address { address }) => Ok(address),
            _ => Err(UnwindError::Unsupported),
        }
    }

    fn read(&self, address: u64) -> Result<u64, UnwindError> {
        (self.read_word)(address).ok_or(UnwindError::Memory(address))
    }
}
