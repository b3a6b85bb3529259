//! Runs DWARF expressions. gimli's evaluator gives up on a whole variable when one piece of it is
//! gone, and has no numbers of more than 64 bits.

use acctrace_symbols::DwarfReader;
use gimli::{Operation, Reader as _, UnitOffset, constants::*};

use super::{
    Attribute, Code, Die,
    heterogeneous::is_heterogeneous,
    operand::{self, Op, Operand},
};
use crate::{
    Scope, Type, Value, ValueError,
    error::{Result, damaged, unavailable},
    lanes::address_class,
    number::{Shape, little_endian},
    storage::{Home, Piece, Source},
    thread_local::block_offset,
};

pub(super) const MAX_PIECES: usize = 1024;

pub(super) struct Run<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) die: &'a Die,
    pub(super) stack: Vec<Operand>,
    /// Set by an operation that names a place other than memory, or that fails.
    outcome: Option<Result<Vec<Piece>>>,
}

impl Scope<'_> {
    pub(super) fn locate(&self, die: &Die, code: Code, start: Option<u64>) -> Result<Home> {
        if self.machine.lanes().is_some() && is_heterogeneous(die, &code) {
            let _step = self.descend()?;
            return Run { scope: self, die, stack: Vec::new(), outcome: None }.place(code);
        }
        let (mut run, pieces) = self.run(die, code, start)?;
        if pieces.is_empty() { run.finish() } else { Ok(Home::Pieces(pieces)) }
    }

    fn run<'a>(
        &'a self,
        die: &'a Die,
        code: Code,
        start: Option<u64>,
    ) -> Result<(Run<'a>, Vec<Piece>)> {
        let _step = self.descend()?;
        let stack = start.into_iter().map(Operand::generic).collect();
        let mut run = Run { scope: self, die, stack, outcome: None };
        let (mut rest, mut pieces) = (code.0.clone(), Vec::new());
        while !rest.is_empty() {
            self.spend()?;
            if let Some((number, offset)) = wide_register(&mut rest)? {
                if run.outcome.is_none() {
                    run.outcome = run.use_wide_register(number, offset).transpose();
                }
                continue;
            }
            match Operation::parse(&mut rest, die.unit().encoding())? {
                Op::Piece { size_in_bits, bit_offset } if pieces.len() < MAX_PIECES => {
                    let home = run.finish().unwrap_or(Home::Nowhere);
                    pieces.extend(home.pieces(bit_offset.unwrap_or(0), size_in_bits));
                }
                Op::Uninitialized => run.outcome = Some(Err(unavailable("not initialised yet"))),
                _ if run.outcome.is_some() => {}
                Op::Bra { .. } if run.stack.pop().is_none_or(|top| top.bits == 0) => {}
                Op::Bra { target } | Op::Skip { target } => {
                    let to = (code.0.len() - rest.len()).wrapping_add_signed(target.into());
                    rest = code.0.clone();
                    rest.skip(to)?;
                }
                operation => run.outcome = run.step(operation).transpose(),
            }
        }
        Ok((run, pieces))
    }

    /// The value of an expression, or the contents of the register that it names.
    pub(super) fn compute(&self, die: &Die, code: Code, start: Option<u64>) -> Result<Operand> {
        let (mut run, _) = self.run(die, code, start)?;
        match run.outcome.take() {
            Some(pieces) => run.read(Home::Pieces(pieces?), 8, UnitOffset(0)),
            None => run.pop(),
        }
    }
}

/// Takes an operation on a register whose number is too large for gimli, as a device's may be.
fn wide_register(code: &mut DwarfReader) -> Result<Option<(u64, Option<i64>)>> {
    let mut rest = code.clone();
    let operation = gimli::DwOp(rest.read_u8()?);
    if operation != DW_OP_regx && operation != DW_OP_bregx {
        return Ok(None);
    }
    let number = rest.read_uleb128()?;
    let offset = (operation == DW_OP_bregx).then(|| rest.read_sleb128()).transpose()?;
    Ok((number > u16::MAX.into()).then(|| {
        *code = rest;
        (number, offset)
    }))
}

impl Run<'_> {
    fn use_wide_register(
        &mut self,
        number: u64,
        offset: Option<i64>,
    ) -> Result<Option<Vec<Piece>>> {
        let pieces = self.scope.lane_register(number)?;
        let Some(offset) = offset else { return Ok(Some(pieces)) };
        let base = self.read(Home::Pieces(pieces), 8, UnitOffset(0))?.bits as u64;
        self.stack.push(Operand::generic(base.wrapping_add_signed(offset)));
        Ok(None)
    }

    fn finish(&mut self) -> Result<Home> {
        let top = std::mem::take(&mut self.stack).pop();
        match self.outcome.take() {
            Some(pieces) => pieces.map(Home::Pieces),
            None => Ok(Home::Memory(top.ok_or(ValueError::OptimisedOut)?.bits as u64)),
        }
    }

    fn pop(&mut self) -> Result<Operand> {
        self.stack.pop().ok_or_else(|| damaged("a location takes from an empty stack"))
    }

    fn shape(&self, base_type: UnitOffset) -> Result<Option<Shape>> {
        if base_type.0 == 0 {
            return Ok(None);
        }
        Type::read(&self.die.at(base_type)?)?.shape().map(Some).ok_or(ValueError::OptimisedOut)
    }

    pub(super) fn read(&self, home: Home, size: u64, base_type: UnitOffset) -> Result<Operand> {
        let bytes = self.scope.bytes_of(&Value::at(Type::byte().array_of(Some(size)), home))?;
        Ok(Operand::new(self.shape(base_type)?, little_endian(&bytes)))
    }

    /// Gives pieces if the operation ends the description of a place.
    pub(super) fn step(&mut self, operation: Op) -> Result<Option<Vec<Piece>>> {
        let (scope, die) = (self.scope, self.die);
        let source = match operation {
            Op::Register { register } => return scope.described_register(register.0).map(Some),
            Op::ImplicitValue { data } => return Ok(Some(vec![Piece::constant(data.to_slice()?)])),
            Op::StackValue => {
                let top = self.pop()?;
                let bytes = &top.bits.to_le_bytes()[..top.size() as usize];
                return Ok(Some(vec![Piece::constant(bytes)]));
            }
            // gcc's reference is lost in a `.dwo` file, which has no relocations.
            Op::ImplicitPointer { value, .. } if value.0 == 0 => {
                return Err(ValueError::OptimisedOut);
            }
            Op::ImplicitPointer { value, byte_offset } => {
                Source::PointerTo(die.resolve(Attribute::DebugInfoRef(value))?.into(), byte_offset)
            }
            _ => return self.rearrange(operation).map(|()| None),
        };
        Ok(Some(vec![Piece::new(source, 64)]))
    }

    fn rearrange(&mut self, operation: Op) -> Result<()> {
        let depth = self.stack.len();
        match operation {
            Op::Nop => {}
            Op::Drop => drop(self.pop()?),
            Op::Swap if depth >= 2 => self.stack.swap(depth - 1, depth - 2),
            Op::Rot if depth >= 3 => self.stack[depth - 3..].rotate_right(1),
            Op::Pick { index } if depth > index.into() => {
                self.stack.push(self.stack[depth - 1 - usize::from(index)]);
            }
            _ => {
                let value = self.fetch(operation)?;
                self.stack.push(value);
            }
        }
        Ok(())
    }

    fn fetch(&mut self, operation: Op) -> Result<Operand> {
        let (scope, die, bias) = (self.scope, self.die, self.die.module.bias);
        let relocated = |address: u64| match address {
            // An address space of its own is not loaded with the code, and begins at 0.
            _ if scope.window(address_class(die)) != 0 => Ok(address),
            // The linker has discarded it.
            0 | u64::MAX => Err(ValueError::OptimisedOut),
            _ => Ok(address.wrapping_add(bias)),
        };
        Ok(Operand::generic(match operation {
            Op::UnsignedConstant { value } => value,
            Op::SignedConstant { value } => value as u64,
            Op::Address { address } => relocated(address)?,
            Op::AddressIndex { index } => relocated(die.unit().address(index)?)?,
            Op::ConstantIndex { index } => die.unit().address(index)?,
            Op::TLS => {
                scope.thread_local(&die.module, block_offset(die, self.pop()?.bits as u64)?)?
            }
            Op::CallFrameCFA => {
                let base = scope.activation().and_then(|activation| activation.cfa);
                base.ok_or_else(|| unavailable("the frame's address is not known"))?
            }
            Op::FrameOffset { offset } => {
                let found = scope.code_for(&scope.blocks()?.physical, DW_AT_frame_base)?;
                let (holder, code) = found.ok_or(ValueError::OptimisedOut)?;
                let computed = |code| Ok(scope.compute(&holder, code, None)?.bits as u64);
                let base: Result<u64> =
                    scope.lane_base(&holder, &code).map_or_else(|| computed(code), Ok);
                base?.wrapping_add_signed(offset)
            }
            Op::RegisterOffset { register, offset, base_type } => {
                let home = Home::Pieces(scope.described_register(register.0)?);
                let value =
                    self.read(home, self.shape(base_type)?.map_or(8, Shape::size), base_type)?;
                return Ok(Operand::new(value.shape, value.bits.wrapping_add(offset as u128)));
            }
            Op::Deref { base_type, size, space: false } => {
                let home = Home::Memory(self.pop()?.bits as u64);
                return self.read(home, size.into(), base_type);
            }
            Op::TypedLiteral { base_type, value } => {
                return Ok(Operand::new(self.shape(base_type)?, little_endian(&value.to_slice()?)));
            }
            Op::EntryValue { expression } => {
                let (value, base_type) = scope.entry_value(die, gimli::Expression(expression))?;
                return Ok(Operand::new(self.shape(base_type)?, value.bits));
            }
            Op::ParameterRef { offset } => return scope.removed_parameter(&die.at(offset)?),
            Op::VariableValue { offset } => {
                scope.integer_in(&die.resolve(Attribute::DebugInfoRef(offset))?)?
            }
            Op::Convert { base_type } => return Ok(self.pop()?.convert(self.shape(base_type)?)),
            Op::Reinterpret { base_type } => {
                return Ok(Operand::new(self.shape(base_type)?, self.pop()?.bits));
            }
            _ => return operand::calculate(&operation, || self.pop()),
        }))
    }
}
