//! The value of one argument, on screen, in JSON and in comparisons.

pub(super) mod exact;

use std::{cmp::Ordering, fmt};

use half::{bf16, f16};
use serde::{Serialize, Serializer};

use super::ValueKind;

/// Many JSON readers keep numbers as doubles, which hold integers up to this exactly.
const MAX_EXACT: u128 = 1 << 53;
const MAX_BYTES_ON_SCREEN: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Value(Content);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Content {
    Pointer(u64),
    Integer(i128),
    Bool(bool),
    /// The bits of a double, so that a NaN equals itself.
    Float(u64),
    Vector(Vec<Value>),
    /// Of unknown type, and as wide as an integer.
    Word {
        bits: u64,
        size: usize,
    },
    Bytes(Vec<u8>),
}

impl Value {
    pub(super) fn bytes(bytes: &[u8]) -> Self {
        Self(Content::Bytes(bytes.to_vec()))
    }

    pub(super) fn read(kind: ValueKind, bytes: &[u8]) -> Self {
        let bits = bytes.iter().take(16).rfold(0, |bits, byte| bits << 8 | u128::from(*byte));
        Self(match (kind, bytes.len()) {
            (ValueKind::Pointer, 4 | 8) => Content::Pointer(bits as u64),
            (ValueKind::Signed, size @ (1 | 2 | 4 | 8 | 16)) => {
                let spare = 128 - 8 * size;
                Content::Integer((bits << spare) as i128 >> spare)
            }
            (ValueKind::Unsigned, 1 | 2 | 4 | 8 | 16) if bits <= i128::MAX as u128 => {
                Content::Integer(bits as i128)
            }
            (ValueKind::Bool, 1) if bits <= 1 => Content::Bool(bits == 1),
            (ValueKind::F16, 2) => widen(f16::from_bits(bits as u16).into()),
            (ValueKind::BF16, 2) => widen(bf16::from_bits(bits as u16).into()),
            (ValueKind::F32, 4) => widen(f32::from_bits(bits as u32)),
            (ValueKind::F64, 8) => Content::Float(bits as u64),
            (ValueKind::Vector { lane, lane_size: lane_size @ 1.., lanes }, size)
                if [lanes.into(), usize::from(lanes).next_power_of_two()]
                    .iter()
                    .any(|stored| stored * usize::from(lane_size) == size) =>
            {
                let parts = bytes.chunks(lane_size.into()).take(lanes.into());
                Content::Vector(parts.map(|part| Self::read(*lane, part)).collect())
            }
            (_, size @ (1 | 2 | 4 | 8)) => Content::Word { bits: bits as u64, size },
            _ => return Self::bytes(bytes),
        })
    }

    /// A pointer, or eight bytes of unknown type, which may be one.
    pub fn as_address(&self) -> Option<u64> {
        match self.0 {
            Content::Pointer(bits) | Content::Word { bits, size: 8 } => Some(bits),
            _ => None,
        }
    }

    /// The number that is shown. A word of unknown type counts as unsigned.
    pub fn as_number(&self) -> Option<Number> {
        match self.0 {
            Content::Pointer(bits) | Content::Word { bits, .. } => {
                Some(Number::Integer(bits.into()))
            }
            Content::Integer(number) => Some(Number::Integer(number)),
            Content::Bool(truth) => Some(Number::Integer(truth.into())),
            Content::Float(bits) => Some(Number::Float(f64::from_bits(bits))),
            Content::Vector(_) | Content::Bytes(_) => None,
        }
    }
}

/// Goes through the shortest decimal, so that `0.1f` is shown as 0.1 and equals it.
fn widen(narrow: f32) -> Content {
    let exact = f64::from(narrow);
    let is_whole = exact.fract() == 0.0 && exact.abs() <= MAX_EXACT as f64;
    let wide = if is_whole { exact } else { narrow.to_string().parse().unwrap_or(exact) };
    Content::Float(wide.to_bits())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match &self.0 {
            Content::Pointer(address) => format!("{address:#x}"),
            Content::Integer(number) => number.to_string(),
            Content::Bool(truth) => truth.to_string(),
            Content::Float(bits) => format!("{:?}", f64::from_bits(*bits)),
            Content::Vector(lanes) => {
                format!("{{{}}}", lanes.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Content::Word { bits, size } => format!("0x{bits:00$x}", 2 * size),
            Content::Bytes(bytes) => {
                let shown = bytes.chunks(4).take(MAX_BYTES_ON_SCREEN / 4);
                let shown = shown.map(hex).collect::<Vec<_>>().join(" ");
                match bytes.len() {
                    ..=MAX_BYTES_ON_SCREEN => format!("<{shown}>"),
                    size => format!("<{shown} ... {size} bytes>"),
                }
            }
        })
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Content::Integer(number) if number.unsigned_abs() <= MAX_EXACT => {
                serializer.serialize_i64(*number as i64)
            }
            Content::Float(bits) if f64::from_bits(*bits).is_finite() => {
                serializer.serialize_f64(f64::from_bits(*bits))
            }
            Content::Bool(truth) => serializer.serialize_bool(*truth),
            Content::Vector(lanes) => serializer.collect_seq(lanes),
            Content::Bytes(bytes) => serializer.serialize_str(&hex(bytes)),
            _ => serializer.collect_str(self),
        }
    }
}

/// Compares by value, without rounding an integer to a float.
#[derive(Debug, Clone, Copy)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (*self, *other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(&b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b),
            // Rounding keeps the order, so only a tie needs a closer look.
            (Self::Integer(a), Self::Float(b)) => Some(match (a as f64).partial_cmp(&b)? {
                Ordering::Equal if b >= i128::MAX as f64 => Ordering::Less,
                Ordering::Equal => a.cmp(&(b as i128)),
                unequal => unequal,
            }),
            (Self::Float(_), Self::Integer(_)) => other.partial_cmp(self).map(Ordering::reverse),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Number::*, *};
    use crate::parameter::Parameter;

    fn value(spelling: &str, bytes: &[u8]) -> Value {
        Parameter::of_type(spelling).value(bytes)
    }

    #[test]
    fn on_screen_and_in_json() {
        for (spelling, bytes, screen, json) in [
            ("int*", &0x7f00_u64.to_le_bytes()[..], "0x7f00", r#""0x7f00""#),
            ("short", &[0xfe, 0xff], "-2", "-2"),
            ("size_t", &[0xff; 8], "18446744073709551615", r#""18446744073709551615""#),
            ("bool", &[1], "true", "true"),
            ("bool", &[7], "0x07", r#""0x07""#),
            ("float", &0.1_f32.to_le_bytes(), "0.1", "0.1"),
            ("float", &2147483648_f32.to_le_bytes(), "2147483648.0", "2147483648.0"),
            ("float", &f32::NAN.to_le_bytes(), "NaN", r#""NaN""#),
            ("double", &f64::NEG_INFINITY.to_le_bytes(), "-inf", r#""-inf""#),
            ("__half", &[0x00, 0x3e], "1.5", "1.5"),
            ("__nv_bfloat16", &[0x20, 0xc0], "-2.5", "-2.5"),
            ("char3", &[1, 2, 0xff], "{1, 2, -1}", "[1,2,-1]"),
            ("uchar3", &[1, 2, 3, 9], "{1, 2, 3}", "[1,2,3]"),
            ("Pair", &[1, 0, 0, 0], "0x00000001", r#""0x00000001""#),
            ("Odd", &[1, 2, 3, 4, 5], "<01020304 05>", r#""0102030405""#),
            ("int", &[1, 2], "<0102>", r#""0102""#),
        ] {
            let value = value(spelling, bytes);
            assert_eq!(value.to_string(), screen);
            assert_eq!(serde_json::to_string(&value).unwrap(), json);
        }
    }

    #[test]
    fn long_values_are_cut_on_screen_only() {
        let value = value("Big", &[0xab; 500]);
        assert_eq!(value.to_string(), format!("<{}... 500 bytes>", "abababab ".repeat(8)));
        assert_eq!(serde_json::to_value(&value).unwrap(), "ab".repeat(500));
    }

    #[test]
    fn addresses() {
        let addresses = ["void*", "Pair", "long"].map(|each| value(each, &[1; 8]).as_address());
        assert_eq!(addresses, [Some(u64::MAX / 255), Some(u64::MAX / 255), None]);
    }

    #[test]
    fn numbers_compare_exactly() {
        assert_eq!(value("float", &0.1_f32.to_le_bytes()).as_number(), Some(Float(0.1)));
        assert_eq!(Integer(2), Float(2.0));
        assert!(Float(-2.5) < Integer(-2));
        assert!(Integer((1 << 53) + 1) > Float((1_u64 << 53) as f64));
        assert!(Integer(i128::MAX) < Float(i128::MAX as f64));
        assert_eq!(Integer(0).partial_cmp(&Float(f64::NAN)), None);
    }
}
