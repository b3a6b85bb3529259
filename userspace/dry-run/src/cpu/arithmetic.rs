//! Addition, subtraction, multiplication and division, with the atomic operations built on them.

use iced_x86::{Mnemonic::*, Register};

use super::{
    Machine,
    registers::{Flags, accumulators, differ},
};
use crate::{
    DryRunError, Result,
    value::{Value, mask, signed},
};

impl Machine<'_> {
    pub(super) fn additive(&mut self) -> Result<()> {
        let (mnemonic, width) = (self.instruction.mnemonic(), self.width(0)?);
        let (left, right) = match mnemonic {
            Inc | Dec => (self.get(0)?, Value::known(1)),
            Neg => (Value::ZERO, self.get(0)?),
            Sub | Sbb | Cmp => self.cancelling_operands()?,
            _ => self.operands()?,
        };
        let old_carry = self.flags.carry;
        let carry = if matches!(mnemonic, Adc | Sbb) { old_carry.into() } else { Value::ZERO };
        let result = match mnemonic {
            Cmpxchg => return self.compare_and_exchange(left, right, width),
            Add | Adc | Inc | Xadd => self.add(left, right, carry, width),
            _ => self.subtract(left, right, carry, width),
        };
        if matches!(mnemonic, Inc | Dec) {
            self.flags.carry = old_carry;
        }
        if mnemonic != Cmp {
            self.set(0, result)?;
        }
        if mnemonic == Xadd && !self.operands_are_same() {
            self.set(1, left)?;
        }
        Ok(())
    }

    fn add(&mut self, left: Value, right: Value, carry: Value, width: u32) -> Value {
        self.sum(left, right, carry, width, u128::wrapping_add)
    }

    pub(super) fn subtract(
        &mut self,
        left: Value,
        right: Value,
        borrow: Value,
        width: u32,
    ) -> Value {
        let result = self.sum(left, right, borrow, width, u128::wrapping_sub);
        // One defined bit that differs settles this, whatever the others are.
        if borrow == Value::ZERO {
            self.flags.zero = (left ^ right).is_zero();
        }
        result
    }

    fn sum(
        &mut self,
        left: Value,
        right: Value,
        carry: Value,
        width: u32,
        operation: impl Fn(u128, u128) -> u128,
    ) -> Value {
        let wide = left.carried(right, &operation).carried(carry, &operation);
        let carry_out = wide.bit(width);
        let carry_into_sign = (left ^ right ^ wide).bit(width - 1);
        let overflow = differ(carry_out, carry_into_sign);
        self.flags = Flags { carry: carry_out, overflow, ..Flags::of(wide, width) };
        wide.low(width)
    }

    fn compare_and_exchange(&mut self, old: Value, new: Value, width: u32) -> Result<()> {
        let (expected, _) = accumulators(width);
        self.subtract(self.registers.get(expected), old, Value::ZERO, width);
        if self.flags.zero.ok_or(DryRunError::Undefined)? {
            return self.set(0, new);
        }
        if self.is_memory(0) {
            self.set(0, old)?;
        }
        self.registers.set(expected, old);
        Ok(())
    }

    pub(super) fn compare_and_exchange_pair(&mut self) -> Result<()> {
        let old = self.get(0)?;
        let expected = self.pair(Register::RAX, Register::RDX);
        let equal = (old ^ expected).is_zero().ok_or(DryRunError::Undefined)?;
        self.flags.zero = Some(equal);
        self.set(0, if equal { self.pair(Register::RBX, Register::RCX) } else { old })?;
        self.set_accumulators(old.low(64), old.field(64, 64), 64);
        Ok(())
    }

    pub(super) fn multiply(&mut self) -> Result<()> {
        let (width, count) = (self.width(0)?, self.instruction.op_count());
        let (left, right) = match count {
            1 => (self.registers.get(accumulators(width).0), self.get(0)?),
            _ => (self.get(count - 2)?, self.get(count - 1)?),
        };
        let is_signed = self.instruction.mnemonic() == Imul;
        let extend = |value: Value| match is_signed {
            true => value.sign_extended(width),
            false => value.low(width),
        };
        let product = extend(left).carried(extend(right), u128::wrapping_mul);
        let overflow = (product ^ extend(product)).is_zero().map(|fits| !fits);
        self.flags = Flags { carry: overflow, overflow, ..Flags::default() };
        if count > 1 {
            return self.set(0, product);
        }
        self.set_accumulators(product, product.field(width, width), width);
        Ok(())
    }

    pub(super) fn divide(&mut self) -> Result<()> {
        let width = self.width(0)?;
        let (low, high) = accumulators(width);
        let (dividend, divisor) = (self.pair(low, high).defined()?, self.get(0)?.defined()?);
        let result = if self.instruction.mnemonic() == Idiv {
            let (dividend, divisor) = (signed(dividend, 2 * width), signed(divisor, width));
            (dividend.checked_div(divisor))
                .filter(|quotient| signed(*quotient as u128, width) == *quotient)
                .map(|quotient| (quotient as u128, (dividend % divisor) as u128))
        } else {
            (dividend.checked_div(divisor))
                .filter(|quotient| *quotient <= mask(width))
                .map(|quotient| (quotient, dividend % divisor))
        };
        let (quotient, remainder) = result.ok_or(DryRunError::Crash)?;
        self.set_accumulators(Value::known(quotient), Value::known(remainder), width);
        self.flags = Flags::default();
        Ok(())
    }

    fn pair(&self, low: Register, high: Register) -> Value {
        let width = low.size() as u32 * 8;
        self.registers.get(low).with_field(width, width, self.registers.get(high))
    }

    fn set_accumulators(&mut self, low: Value, high: Value, width: u32) {
        let registers = accumulators(width);
        self.registers.set(registers.0, low);
        self.registers.set(registers.1, high);
    }
}
