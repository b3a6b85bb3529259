//! How to get from the registers at one address to those of the caller.

use std::sync::Arc;

use gimli::{
    CfaRule, Encoding, EvaluationResult, LittleEndian, Location, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Value, X86_64,
};

use crate::{
    AddressSpace, FrameRegisters, StackFrame, UnwindError,
    frame_table::{FrameEntry, Slice},
    unwind::{CALLEE_SAVED, Source, Step},
};

const MAX_EXPRESSION_STEPS: u32 = 1000;
const MAX_EXPRESSION_BYTES: usize = 128;

/// `None` when a section says nothing about an address.
pub(crate) type Found = Option<Result<Arc<Rules>, UnwindError>>;

enum Base {
    RegisterPlus(Register, i64),
    Computed(Expression),
}

enum Rule {
    Undefined,
    In(Register),
    SavedAt(i64),
    BasePlus(i64),
    SavedAtComputed(Box<Expression>),
    Computed(Box<Expression>),
}

/// One row of call-frame information. It borrows nothing from its file, so it can be kept.
pub(crate) struct Rules {
    base: Base,
    registers: Box<[(usize, Rule)]>,
    signal_frame: bool,
}

impl Rules {
    pub(crate) fn find(space: &AddressSpace, frame: StackFrame) -> Result<Arc<Self>, UnwindError> {
        let find = || {
            let module = space.module_at(frame.lookup_address)?;
            let address = frame.lookup_address.wrapping_sub(module.bias);
            let in_eh_frame = || Some(Self::of_row(module.elf().in_eh_frame(address)?, address));
            module.image.rules.get(address, in_eh_frame).or_else(|| {
                module
                    .in_either_file(|elf| Some(Self::of_row(elf.in_debug_frame(address)?, address)))
            })
        };
        find().unwrap_or(Err(UnwindError::NoInformation(frame.address)))
    }

    fn of_row<'a>(
        found: FrameEntry<'a, impl UnwindSection<Slice<'a>>>,
        address: u64,
    ) -> Result<Arc<Self>, UnwindError> {
        let FrameEntry { section, bases, entry } = &found;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address)?;
        let copy = |expression: &UnwindExpression<usize>| match expression.get(section)?.0.slice() {
            code if code.len() > MAX_EXPRESSION_BYTES => Err(UnwindError::Unsupported),
            code => Ok(Expression { code: code.into(), encoding: entry.cie().encoding() }),
        };
        let base = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Base::RegisterPlus(*register, *offset)
            }
            CfaRule::Expression(expression) => Base::Computed(copy(expression)?),
        };
        let mut registers = Vec::new();
        for (register, rule) in row.registers().filter(|(register, _)| *register <= X86_64::RA) {
            let rule = match rule {
                RegisterRule::Undefined => Rule::Undefined,
                RegisterRule::SameValue => Rule::In(*register),
                RegisterRule::Register(other) => Rule::In(*other),
                RegisterRule::Offset(offset) => Rule::SavedAt(*offset),
                RegisterRule::ValOffset(offset) => Rule::BasePlus(*offset),
                RegisterRule::Expression(at) => Rule::SavedAtComputed(copy(at)?.into()),
                RegisterRule::ValExpression(value) => Rule::Computed(copy(value)?.into()),
                _ => return Err(UnwindError::Unsupported),
            };
            registers.push((register.0 as usize, rule));
        }
        let signal_frame = entry.is_signal_trampoline();
        Ok(Self { base, registers: registers.into(), signal_frame }.into())
    }

    pub(crate) fn apply(
        &self,
        registers: &FrameRegisters,
        read_word: &impl Fn(u64) -> Option<u64>,
    ) -> Result<Step, UnwindError> {
        let read = |address| read_word(address).ok_or(UnwindError::Memory(address));
        let base = match &self.base {
            Base::RegisterPlus(register, offset) => {
                registers.get(*register)?.wrapping_add_signed(*offset)
            }
            Base::Computed(expression) => expression.evaluate(None, registers, &read)?,
        };
        let evaluate = |expression: &Expression| expression.evaluate(Some(base), registers, &read);
        let saved = |slot| read(slot).map(|value| (Some(value), Source::Memory(slot)));
        let mut step = Step { from_signal_frame: self.signal_frame, ..Step::default() };
        for register in CALLEE_SAVED {
            step.keep(register, registers);
        }
        step.caller.0[X86_64::RSP.0 as usize] = Some(base);
        for (register, rule) in &self.registers {
            (step.caller.0[*register], step.sources[*register]) = match rule {
                Rule::Undefined => (None, Source::Nowhere),
                Rule::In(other) => (registers.get(*other).ok(), Source::Register(*other)),
                Rule::SavedAt(offset) => saved(base.wrapping_add_signed(*offset))?,
                Rule::BasePlus(offset) => {
                    (Some(base.wrapping_add_signed(*offset)), Source::Nowhere)
                }
                Rule::SavedAtComputed(at) => saved(evaluate(at)?)?,
                Rule::Computed(value) => (Some(evaluate(value)?), Source::Nowhere),
            };
        }
        Ok(step)
    }
}

struct Expression {
    code: Box<[u8]>,
    encoding: Encoding,
}

impl Expression {
    fn evaluate(
        &self,
        start: Option<u64>,
        registers: &FrameRegisters,
        read: &dyn Fn(u64) -> Result<u64, UnwindError>,
    ) -> Result<u64, UnwindError> {
        let code = gimli::Expression(Slice::new(&self.code, LittleEndian));
        let mut evaluation = code.evaluation(self.encoding);
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        if let Some(value) = start {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate()?;
        loop {
            state = match state {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(read(address)?))?
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register)?))?
                }
                _ => return Err(UnwindError::Unsupported),
            };
        }
        match evaluation.result().first().map(|piece| piece.location) {
            Some(Location::Address { address }) => Ok(address),
            _ => Err(UnwindError::Unsupported),
        }
    }
}
