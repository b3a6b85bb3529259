//! The SSE2 instructions that compute on integers side by side.

use iced_x86::Mnemonic::*;

use super::Machine;
use crate::{
    Result,
    value::{Value, mask, signed},
};

/// Takes two lanes and their width.
type Operation = fn(u128, u128, u32) -> u128;

pub(super) fn from_lanes(width: u32, lane: impl Fn(u32) -> Value) -> Value {
    (0..128 / width)
        .fold(Value::ZERO, |all, index| all.with_field(index * width, width, lane(index)))
}

impl Machine<'_> {
    pub(super) fn lane_arithmetic(&self, left: Value, right: Value) -> Result<Value> {
        let mnemonic = self.instruction.mnemonic();
        let width = match mnemonic {
            Paddb | Psubb | Pcmpeqb | Pcmpgtb | Pminub | Pmaxub | Psubusb => 8,
            Paddw | Psubw | Pcmpeqw | Pcmpgtw | Pminsw | Pmaxsw | Psubusw | Pmullw | Pmulhw
            | Pmulhuw | Psllw | Psrlw | Psraw | Packuswb | Packsswb => 16,
            Paddd | Psubd | Pcmpeqd | Pcmpgtd | Pslld | Psrld | Psrad | Packssdw => 32,
            Paddq | Psubq | Psllq | Psrlq | Pmuludq => 64,
            _ => return Err(self.unsupported()),
        };
        let shifted = |shift: &dyn Fn(u128, u32) -> u128| {
            let count = right.number()?.min(width.into()) as u32;
            let lane = |index| left.field(index * width, width).moved(|bits| shift(bits, count));
            Ok(from_lanes(width, lane))
        };
        let cancelling = match self.operands_are_same() {
            true => (Value::ZERO, Value::ZERO),
            false => (left, right),
        };
        let each = |(left, right): (Value, Value), operation: Operation| {
            Ok(from_lanes(width, |index| {
                let lane = |value: Value| value.field(index * width, width).defined().ok();
                (lane(left).zip(lane(right)))
                    .map_or(Value::UNDEFINED, |(a, b)| Value::known(operation(a, b, width)))
            }))
        };
        let both = (left, right);
        match mnemonic {
            Psllw | Pslld | Psllq => shifted(&|bits, count| bits << count),
            Psrlw | Psrld | Psrlq => shifted(&|bits, count| bits >> count),
            Psraw | Psrad => shifted(&|bits, count| (signed(bits, width) >> count) as u128),
            Paddb | Paddw | Paddd | Paddq => each(both, |a, b, _| a + b),
            Psubb | Psubw | Psubd | Psubq => each(cancelling, |a, b, _| a.wrapping_sub(b)),
            Psubusb | Psubusw => each(cancelling, |a, b, _| a.saturating_sub(b)),
            Pcmpeqb | Pcmpeqw | Pcmpeqd => each(cancelling, |a, b, _| all_if(a == b)),
            Pcmpgtb | Pcmpgtw | Pcmpgtd => {
                each(cancelling, |a, b, width| all_if(signed(a, width) > signed(b, width)))
            }
            Pminub => each(both, |a, b, _| a.min(b)),
            Pmaxub => each(both, |a, b, _| a.max(b)),
            Pminsw => each(both, |a, b, _| signed(a, 16).min(signed(b, 16)) as u128),
            Pmaxsw => each(both, |a, b, _| signed(a, 16).max(signed(b, 16)) as u128),
            Pmullw => each(both, |a, b, _| a * b),
            Pmulhuw => each(both, |a, b, _| (a * b) >> 16),
            Pmulhw => each(both, |a, b, _| ((signed(a, 16) * signed(b, 16)) >> 16) as u128),
            Pmuludq => {
                let low = |value: Value| value.moved(|bits| bits & (mask(32) << 64 | mask(32)));
                each((low(left), low(right)), |a, b, _| a * b)
            }
            Packuswb => Ok(packed(both, width, u8::MIN.into(), u8::MAX.into())),
            Packsswb => Ok(packed(both, width, i8::MIN.into(), i8::MAX.into())),
            Packssdw => Ok(packed(both, width, i16::MIN.into(), i16::MAX.into())),
            _ => Err(self.unsupported()),
        }
    }
}

fn all_if(condition: bool) -> u128 {
    if condition { u128::MAX } else { 0 }
}

fn packed((left, right): (Value, Value), width: u32, least: i128, most: i128) -> Value {
    from_lanes(width / 2, |index| {
        let start = index * width;
        let lane = if start < 128 { left } else { right }.field(start % 128, width).defined();
        let narrowed = |bits| Value::known(signed(bits, width).clamp(least, most) as u128);
        lane.map_or(Value::UNDEFINED, narrowed)
    })
}
