//! From a variable's entry to its value.

use gimli::{DwAt, Reader as _, constants::*};

use super::{Attribute, Code, Die, die::MAX_RANGES};
use crate::{
    Scope, Type, Value, ValueError,
    error::{Result, damaged, unavailable},
    float::Float,
    lanes::address_class,
    number::little_endian,
    storage::{Home, Piece},
    types::Class,
};

impl Scope<'_> {
    /// A variable that cannot be found still has a type, and fails when it is read.
    pub(crate) fn variable(&self, die: &Die) -> Result<Value> {
        let ty = Type::of_entry(die, &|holder, bound| self.array_bound(holder, bound))?;
        let whole = match self.home_of(die, &ty) {
            Ok(home) => Value::at(ty, home),
            Err(error) => Value::failed(ty, error),
        };
        Ok(self.own_share(die, whole))
    }

    pub(crate) fn home_of(&self, die: &Die, ty: &Type) -> Result<Home> {
        let _step = self.descend()?;
        if let Some(constant) = die.with(DW_AT_const_value, constant) {
            return Ok(Home::Pieces(vec![Piece::constant(constant?)]));
        }
        let Some((holder, code)) = self.code_for(die, DW_AT_location)? else {
            if let Some(address) = self.place_of(die) {
                return Ok(Home::Memory(address));
            }
            let is_elsewhere = die.has(DW_AT_external) || die.is_declaration();
            return if is_elsewhere { self.linked(die) } else { Err(ValueError::OptimisedOut) };
        };
        let home = match self.locate(&holder, code, None) {
            Err(error) => return self.place_of(die).map(Home::Memory).ok_or(error),
            Ok(home) => home,
        };
        match home.in_window(self.window(address_class(&holder))) {
            Home::Memory(address) if die.has(DW_AT_external) => {
                Ok(Home::Memory(self.in_use(&die.module, address)))
            }
            Home::Memory(address) if self.is_in_unmade_frame(&holder, address) => {
                Err(unavailable("not stored yet: the prologue has not run"))
            }
            // The x87 registers hold every float in their own format.
            Home::Pieces(pieces)
                if pieces.iter().any(|piece| piece.source.is_x87())
                    && ty.class() != Some(Class::Float(Float::Extended)) =>
            {
                Err(ValueError::OptimisedOut)
            }
            home => Ok(home),
        }
    }

    /// The program that `name` has for the frame's address, and the entry that it belongs to.
    pub(super) fn code_for(&self, die: &Die, name: DwAt) -> Result<Option<(Die, Code)>> {
        let find = |holder: &Die, value: Attribute| {
            if let Some(code) = value.exprloc_value() {
                return Ok(Some((holder.clone(), code)));
            }
            let list = holder.unit().attr_locations(value)?;
            let list = list.ok_or_else(|| damaged("a location has an unknown form"))?;
            let address = self.address().unwrap_or(0).wrapping_sub(holder.module.bias);
            for entry in list.take(MAX_RANGES) {
                let entry = entry?;
                if (entry.range.begin..entry.range.end).contains(&address) {
                    return Ok(Some((holder.clone(), entry.data)));
                }
            }
            Err(ValueError::OptimisedOut)
        };
        die.with(name, find).unwrap_or(Ok(None))
    }

    /// Unoptimised code claims one place for a variable throughout, though it is the prologue
    /// that makes the frame and stores the arguments.
    fn is_in_unmade_frame(&self, holder: &Die, address: u64) -> bool {
        let on_stack = [DW_OP_fbreg, DW_OP_breg6, DW_OP_breg7].map(Some);
        let (Some(activation), Ok(blocks)) = (self.activation(), self.blocks()) else {
            return false;
        };
        let is_passed_on_stack = activation.cfa.is_some_and(|cfa| address >= cfa)
            && blocks.physical.first_operation(DW_AT_frame_base) == Some(DW_OP_call_frame_cfa);
        let at = activation.at.address;
        on_stack.contains(&holder.first_operation(DW_AT_location))
            && at == activation.at.lookup_address
            && !is_passed_on_stack
            && (self.machine.space().function_at(at))
                .is_some_and(|function| (function.entry..function.body).contains(&at))
    }

    fn array_bound(&self, holder: &Die, bound: Attribute) -> Option<u64> {
        let _step = self.descend().ok()?;
        match bound.exprloc_value() {
            Some(code) => self.compute(holder, code, None).ok().map(|bound| bound.bits as u64),
            None => self.integer_in(&holder.resolve(bound).ok()?).ok(),
        }
    }

    pub(super) fn integer_in(&self, variable: &Die) -> Result<u64> {
        Ok(self.exact_number(&self.variable(variable)?)?.bits as u64)
    }

    /// What a pointer that exists only in the debug information points to.
    pub(crate) fn implied_target(&self, die: &Die, offset: i64, ty: Type) -> Result<Value> {
        let whole = Value::at(ty.clone(), self.home_of(die, &ty)?);
        let bit = offset.checked_mul(8).and_then(|bit| u64::try_from(bit).ok());
        Ok(whole.part(ty, bit.ok_or(ValueError::OptimisedOut)?, None))
    }

    /// Where the virtual base `inheritance` lies in the object at `address`.
    pub(crate) fn base_address(&self, inheritance: &Die, address: u64) -> Result<u64> {
        let found = self.code_for(inheritance, DW_AT_data_member_location)?;
        let (holder, code) = found.ok_or(ValueError::OptimisedOut)?;
        Ok(self.compute(&holder, code, Some(address))?.bits as u64)
    }
}

fn constant(holder: &Die, value: Attribute) -> Result<Vec<u8>> {
    if let Some(bits) = value.clone().bits() {
        return Ok(bits.to_le_bytes().into());
    }
    Ok(match value {
        Attribute::Block(bytes) => bytes.to_slice()?.into(),
        _ => [&holder.unit().attr_string(value)?.to_slice()?[..], &[0]].concat(),
    })
}

pub(crate) trait Constant {
    /// Only the signed form is extended with its sign.
    fn bits(self) -> Option<u128>;
}

impl Constant for Attribute {
    fn bits(self) -> Option<u128> {
        match self {
            Self::Sdata(value) => Some(value as u128),
            Self::Data16(value) => Some(value),
            Self::Block(bytes) if bytes.len() == 16 => Some(little_endian(&bytes.to_slice().ok()?)),
            _ => self.udata_value().map(u128::from),
        }
    }
}
