//! The SSE2 instructions that move, shuffle and mask. Compilers use them to copy and clear.

use iced_x86::Mnemonic::*;

use super::{Machine, lanes::from_lanes};
use crate::{Result, value::Value};

impl Machine<'_> {
    pub(super) fn vector(&mut self) -> Result<()> {
        if (0..2).any(|operand| self.instruction.op_register(operand).is_mm()) {
            return Err(self.unsupported());
        }
        let (mnemonic, source) = (self.instruction.mnemonic(), self.get(1)?);
        let old = if self.is_memory(0) { Value::ZERO } else { self.get(0)? };
        let control = u32::from(self.instruction.immediate8());
        let signs = |width: u32| {
            from_lanes(1, |index| match index < 128 / width {
                true => source.field(index * width + width - 1, 1),
                false => Value::ZERO,
            })
        };
        let result = match mnemonic {
            Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Lddqu | Movntdq | Movntps => {
                source
            }
            Movd => source.low(32),
            Movq => source.low(64),
            Movss | Movsd if self.is_memory(1) => source,
            Movss => old.with_field(0, 32, source),
            Movsd | Movlps | Movlpd => old.with_field(0, 64, source),
            Movhps | Movhpd if self.is_memory(0) => source.field(64, 64),
            Movhps | Movhpd | Movlhps => old.with_field(64, 64, source),
            Movhlps => old.with_field(0, 64, source.field(64, 64)),
            Movddup => source.with_field(64, 64, source),
            Pinsrb => old.with_field(control % 16 * 8, 8, source),
            Pinsrw => old.with_field(control % 8 * 16, 16, source),
            Pinsrd => old.with_field(control % 4 * 32, 32, source),
            Pinsrq => old.with_field(control % 2 * 64, 64, source),
            Pextrb => source.field(control % 16 * 8, 8),
            Pextrw => source.field(control % 8 * 16, 16),
            Pextrd => source.field(control % 4 * 32, 32),
            Pextrq => source.field(control % 2 * 64, 64),
            Pmovmskb => signs(8),
            Movmskps => signs(32),
            Movmskpd => signs(64),
            Pxor | Xorps | Xorpd if self.operands_are_same() => Value::ZERO,
            Pxor | Xorps | Xorpd => old ^ source,
            Por | Orps | Orpd => old | source,
            Pand | Andps | Andpd => old & source,
            Pandn | Andnps | Andnpd => !old & source,
            Pslldq => old.moved(|bits| bits.unbounded_shl(control * 8)),
            Psrldq => old.moved(|bits| bits.unbounded_shr(control * 8)),
            _ => match self.shuffled(old, source, control) {
                Some(shuffled) => shuffled,
                None => self.lane_arithmetic(old, source)?,
            },
        };
        self.set(0, result)
    }

    fn shuffled(&self, old: Value, source: Value, control: u32) -> Option<Value> {
        let chosen = |index: u32| control >> (index % 4 * 2) & 3;
        let either = |second: bool| if second { source } else { old };
        let interleaved = |width: u32, start: u32| {
            from_lanes(width, |index| {
                either(index % 2 == 1).field(start + index / 2 * width, width)
            })
        };
        let words = |half: u32| {
            from_lanes(16, |index| {
                let from = if index / 4 == half { half * 4 + chosen(index) } else { index };
                source.field(from * 16, 16)
            })
        };
        Some(match self.instruction.mnemonic() {
            Punpcklbw => interleaved(8, 0),
            Punpckhbw => interleaved(8, 64),
            Punpcklwd => interleaved(16, 0),
            Punpckhwd => interleaved(16, 64),
            Punpckldq | Unpcklps => interleaved(32, 0),
            Punpckhdq | Unpckhps => interleaved(32, 64),
            Punpcklqdq | Unpcklpd => interleaved(64, 0),
            Punpckhqdq | Unpckhpd => interleaved(64, 64),
            Pshufd => from_lanes(32, |index| source.field(chosen(index) * 32, 32)),
            Pshuflw => words(0),
            Pshufhw => words(1),
            Shufps => from_lanes(32, |index| either(index >= 2).field(chosen(index) * 32, 32)),
            Shufpd => {
                from_lanes(64, |index| either(index == 1).field((control >> index & 1) * 64, 64))
            }
            _ => return None,
        })
    }
}
