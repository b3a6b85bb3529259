//! Logic, shifts, and instructions on single bits.

use iced_x86::{Mnemonic::*, OpKind};

use super::{
    Machine,
    registers::{Flags, differ},
};
use crate::{
    Result,
    value::{Value, signed},
};

impl Machine<'_> {
    pub(super) fn logical(&mut self) -> Result<()> {
        let mnemonic = self.instruction.mnemonic();
        let result = match mnemonic {
            Not => return self.get(0).and_then(|value| self.set(0, !value)),
            Xor => self.cancelling_operands().map(|(left, right)| left ^ right)?,
            Or => self.operands().map(|(left, right)| left | right)?,
            _ => self.operands().map(|(left, right)| left & right)?,
        };
        self.flags = Flags::of(result, self.width(0)?);
        if mnemonic == Test { Ok(()) } else { self.set(0, result) }
    }

    pub(super) fn shift(&mut self) -> Result<()> {
        let (mnemonic, width, value) = (self.instruction.mnemonic(), self.width(0)?, self.get(0)?);
        let count = self.get(self.instruction.op_count() - 1)?;
        let count = count.low(if width == 64 { 6 } else { 5 }).number()? as u32;
        if count == 0 {
            return self.set(0, value);
        }
        let shifted_in = match mnemonic {
            Shld | Shrd if count > width => return Err(self.unsupported()),
            Shld | Shrd => self.get(1)?,
            Sar => value.sign_extended(width).field(width, width),
            _ => Value::ZERO,
        };
        let rotated = |left: u32| value.moved(|bits| bits << left | bits >> (width - left));
        let in_range = count < width;
        let (result, carry) = match mnemonic {
            Rol => (rotated(count % width), rotated(count % width).bit(0)),
            Ror => (rotated(width - count % width), rotated(width - count % width).bit(width - 1)),
            Shl | Sal | Shld => {
                let both = shifted_in.with_field(width, width, value);
                let carry = if in_range { value.bit(width - count) } else { None };
                (both.moved(|bits| bits << count >> width), carry)
            }
            Sar if !in_range => (shifted_in, value.bit(width - 1)),
            _ => {
                let both = value.with_field(width, width, shifted_in);
                (both.moved(|bits| bits >> count), value.bit(count - 1).filter(|_| in_range))
            }
        };
        let overflow = differ(value.bit(width - 1), result.bit(width - 1)).filter(|_| count == 1);
        let others =
            if matches!(mnemonic, Rol | Ror) { self.flags } else { Flags::of(result, width) };
        self.flags = Flags { carry, overflow, ..others };
        self.set(0, result)
    }

    pub(super) fn test_bit(&mut self) -> Result<()> {
        let (width, index) = (self.width(0)?, self.get(1)?);
        // A register can index a bit far outside the memory operand.
        let byte = match self.is_memory(0) && self.instruction.op1_kind() == OpKind::Register {
            true => {
                Some(self.address()?.wrapping_add((signed(index.defined()?, width) >> 3) as u64))
            }
            false => None,
        };
        let (value, index) = match byte {
            Some(address) => (self.memory.load(address, 1)?, index.low(3)),
            None => (self.get(0)?, index.low(width.ilog2())),
        };
        let index = index.number()? as u32;
        self.flags = Flags { carry: value.bit(index), zero: self.flags.zero, ..Flags::default() };
        let bit = Value::known(1 << index);
        let result = match self.instruction.mnemonic() {
            Bts => value | bit,
            Btr => value & !bit,
            Btc => value ^ bit,
            _ => return Ok(()),
        };
        match byte {
            Some(address) => self.memory.store(address, 1, result),
            None => self.set(0, result),
        }
    }

    pub(super) fn count_bits(&mut self) -> Result<()> {
        let (mnemonic, width) = (self.instruction.mnemonic(), self.width(0)?);
        let source = self.get(1)?.defined()?;
        let count = match mnemonic {
            Bsf | Tzcnt => source.trailing_zeros().min(width),
            Bsr => source.checked_ilog2().unwrap_or(0),
            Lzcnt => source.leading_zeros() - (128 - width),
            _ => source.count_ones(),
        };
        let (count_is_zero, source_is_zero) = (Some(count == 0), Some(source == 0));
        self.flags = match mnemonic {
            Bsf | Bsr => Flags { zero: source_is_zero, ..Flags::default() },
            Popcnt => Flags { zero: source_is_zero, ..Flags::of(Value::known(1), width) },
            _ => Flags { carry: source_is_zero, zero: count_is_zero, ..Flags::default() },
        };
        // Compilers rely on the destination staying as it was, which both makers document.
        if source == 0 && matches!(mnemonic, Bsf | Bsr) {
            return Ok(());
        }
        self.set(0, Value::known(count.into()))
    }
}
