//! How to get from the registers at one address to those of the caller.

use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, Encoding, EndianSlice,
    EvaluationResult, FrameDescriptionEntry, LittleEndian, Location, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Value, X86_64,
};

use crate::{AddressSpace, Elf, FrameRegisters, StackFrame, UnwindError, unwind::Step};

const MAX_EXPRESSION_STEPS: u32 = 1000;
const MAX_EXPRESSION_BYTES: usize = 128;
const CALLEE_SAVED: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

type Slice<'a> = EndianSlice<'a, LittleEndian>;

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

impl Elf {
    /// Where the code around `address` begins, as the unwind table has it.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        with_eh_entry(self, address, |_, _, entry| entry.initial_address())
    }
}

fn with_eh_entry<T>(
    elf: &Elf,
    address: u64,
    work: impl for<'a> FnOnce(
        &EhFrame<Slice<'a>>,
        &BaseAddresses,
        &FrameDescriptionEntry<Slice<'a>>,
    ) -> T,
) -> Option<T> {
    let (start, data) = elf.section(".eh_frame")?;
    let (index_start, index_data) = elf.section(".eh_frame_hdr").unwrap_or_default();
    let section = EhFrame::new(&data, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(start).set_eh_frame_hdr(index_start);
    let index = EhFrameHdr::new(&index_data, LittleEndian).parse(&bases, 8).ok();
    let entry = match index.as_ref().and_then(|index| index.table()) {
        Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset),
        None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
    };
    Some(work(&section, &bases, &entry.ok()?))
}

impl Rules {
    pub(crate) fn find(space: &AddressSpace, frame: StackFrame) -> Result<Self, UnwindError> {
        let find = || {
            let module = space.module_at(frame.lookup_address)?;
            let (elf, address) = (module.elf(), frame.lookup_address.wrapping_sub(module.bias));
            Self::in_eh_frame(elf, address).or_else(|| Self::in_debug_frame(elf, address))
        };
        find().unwrap_or(Err(UnwindError::NoInformation(frame.address)))
    }

    /// `None` when the section says nothing about `address`.
    fn in_eh_frame(elf: &Elf, address: u64) -> Option<Result<Self, UnwindError>> {
        with_eh_entry(elf, address, |section, bases, entry| {
            Self::of_row(section, bases, entry, address)
        })
    }

    fn in_debug_frame(elf: &Elf, address: u64) -> Option<Result<Self, UnwindError>> {
        let (_, data) = elf.section(".debug_frame")?;
        let (section, bases) = (DebugFrame::new(&data, LittleEndian), BaseAddresses::default());
        let entry = section.fde_for_address(&bases, address, DebugFrame::cie_from_offset);
        Some(Self::of_row(&section, &bases, &entry.ok()?, address))
    }

    fn of_row<'a>(
        section: &impl UnwindSection<Slice<'a>>,
        bases: &BaseAddresses,
        entry: &FrameDescriptionEntry<Slice<'a>>,
        address: u64,
    ) -> Result<Self, UnwindError> {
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
        Ok(Self { base, registers: registers.into(), signal_frame: entry.is_signal_trampoline() })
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
        let mut caller = FrameRegisters::default();
        for register in CALLEE_SAVED {
            caller.0[register.0 as usize] = registers.0[register.0 as usize];
        }
        caller.0[X86_64::RSP.0 as usize] = Some(base);
        for (register, rule) in &self.registers {
            caller.0[*register] = match rule {
                Rule::Undefined => None,
                Rule::In(other) => registers.get(*other).ok(),
                Rule::SavedAt(offset) => Some(read(base.wrapping_add_signed(*offset))?),
                Rule::BasePlus(offset) => Some(base.wrapping_add_signed(*offset)),
                Rule::SavedAtComputed(at) => Some(read(evaluate(at)?)?),
                Rule::Computed(value) => Some(evaluate(value)?),
            };
        }
        Ok(Step { caller, from_signal_frame: self.signal_frame })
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
