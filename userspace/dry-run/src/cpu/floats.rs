//! Scalar floating point, as hash tables use it for their load. The thread's rounding mode cannot be
//! seen, and is taken to be the default. Numbers that its other modes affect are refused.

use std::num::FpCategory;

use iced_x86::Mnemonic::*;

use super::{Machine, registers::Flags};
use crate::{Result, value::Value};

impl Machine<'_> {
    pub(super) fn float(&mut self) -> Result<()> {
        let mnemonic = self.instruction.mnemonic();
        let single = matches!(
            mnemonic,
            Addss | Subss | Mulss | Divss | Comiss | Ucomiss | Cvtsi2ss | Cvttss2si | Cvtsd2ss
        );
        let width = if single { 32 } else { 64 };
        // Double precision is wide enough that rounding its result again is exact for singles.
        let result = match mnemonic {
            Cvtsi2ss | Cvtsi2sd => {
                let integer = self.get(1)?.sign_extended(self.width(1)?).number()? as i64;
                if single { f64::from(integer as f32) } else { integer as f64 }
            }
            Cvttss2si | Cvttsd2si => {
                let limit = 1i128 << (self.width(0)? - 1);
                let integer = self.float_operand(1, width)? as i128;
                let integer = if (-limit..limit).contains(&integer) { integer } else { limit };
                return self.set(0, Value::known(integer as u128));
            }
            Cvtss2sd => self.float_operand(1, 32)?,
            Cvtsd2ss => self.float_operand(1, 64)?,
            _ => match (mnemonic, self.float_operand(0, width)?, self.float_operand(1, width)?) {
                (Addss | Addsd, left, right) => left + right,
                (Subss | Subsd, left, right) => left - right,
                (Mulss | Mulsd, left, right) => left * right,
                (Divss | Divsd, left, right) => left / right,
                (_, left, right) => {
                    let (carry, zero) = (Some(left < right), Some(left == right));
                    self.flags = Flags { carry, zero, ..Flags::of(Value::known(1), width) };
                    return Ok(());
                }
            },
        };
        let bits = if single { (result as f32).to_bits().into() } else { result.to_bits() };
        self.ordinary(bits, width)?;
        let register = self.get(0)?.with_field(0, width, bits.into());
        self.set(0, register)
    }

    fn float_operand(&mut self, operand: u32, width: u32) -> Result<f64> {
        let bits = self.get(operand)?.low(width).number()?;
        self.ordinary(bits, width)
    }

    fn ordinary(&self, bits: u64, width: u32) -> Result<f64> {
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        match if width == 32 {
            (single.classify(), single.into())
        } else {
            (double.classify(), double)
        } {
            (FpCategory::Nan | FpCategory::Subnormal, _) => Err(self.unsupported()),
            (_, number) => Ok(number),
        }
    }
}
