//! The kinds of number that an array in device memory holds.

use std::{fmt, str::FromStr};

use super::{ValueKind, spelling::classify};
use crate::text::Safe;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Element {
    F64,
    F32,
    F16,
    BF16,
    /// No infinities, and NaN only where all bits but the sign are set.
    E4M3,
    E5M2,
    /// No infinities, and the one NaN is in the place of -0.
    E4M3Fnuz,
    E5M2Fnuz,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

use Element::*;

const NAMES: [(&str, Element, usize); 16] = [
    ("f64", F64, 8),
    ("f32", F32, 4),
    ("f16", F16, 2),
    ("bf16", BF16, 2),
    ("e4m3", E4M3, 1),
    ("e5m2", E5M2, 1),
    ("e4m3fnuz", E4M3Fnuz, 1),
    ("e5m2fnuz", E5M2Fnuz, 1),
    ("i8", I8, 1),
    ("i16", I16, 2),
    ("i32", I32, 4),
    ("i64", I64, 8),
    ("u8", U8, 1),
    ("u16", U16, 2),
    ("u32", U32, 4),
    ("u64", U64, 8),
];

#[derive(Debug, thiserror::Error)]
#[error("'{}' is not a type of number; write one of {}", Safe(.0), NAMES.map(|each| each.0).join(" "))]
pub struct ElementError(String);

impl Element {
    pub fn size(self) -> usize {
        NAMES[self as usize].2
    }

    pub fn is_float(self) -> bool {
        self < I8
    }

    pub fn is_signed(self) -> bool {
        self < U8
    }

    pub fn integer(size: usize, is_signed: bool) -> Option<Self> {
        let all = if is_signed { [I8, I16, I32, I64] } else { [U8, U16, U32, U64] };
        all.into_iter().find(|each| each.size() == size)
    }

    /// What a type of a kernel's language holds, and how many of them: `float4` has four.
    pub fn spelled(type_name: &str) -> Option<(Self, u8)> {
        let scalar = |kind, size: u32| match kind {
            ValueKind::Signed => Self::integer(size as usize, true),
            ValueKind::Unsigned | ValueKind::Bool => Self::integer(size as usize, false),
            ValueKind::F16 => Some(F16),
            ValueKind::BF16 => Some(BF16),
            ValueKind::F32 => Some(F32),
            ValueKind::F64 => Some(F64),
            _ => None,
        };
        match classify(type_name) {
            Some((ValueKind::Vector { lane, lane_size, lanes }, _)) => {
                Some((scalar(*lane, lane_size.into())?, lanes))
            }
            Some((kind, size)) => Some((scalar(kind, size?)?, 1)),
            None => Self::eight_bit(type_name),
        }
    }

    /// As in `__nv_fp8x2_e4m3`, `c10::Float8_e5m2fnuz` and `cutlass::float_e4m3_t`.
    fn eight_bit(type_name: &str) -> Option<(Self, u8)> {
        let name = type_name.rsplit("::").next()?.replace('_', "").to_ascii_lowercase();
        let (before, format) = name.split_at(name.find("e4m3").or(name.find("e5m2"))?);
        let endings = [("fp8x2", 2), ("fp8x4", 4), ("fp8", 1), ("f8", 1), ("float8", 1)];
        let lanes = match before {
            "" | "float" => 1,
            _ => endings.iter().find(|each| before.ends_with(each.0) && !before.contains('<'))?.1,
        };
        let format = format.strip_suffix('t').unwrap_or(format);
        let format = if format == "e4m3fn" { "e4m3" } else { format };
        Some((NAMES.iter().find(|each| each.0 == format)?.1, lanes))
    }

    /// The number whose bits are the low ones of `bits`. Only a 64-bit integer may be rounded.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            F64 => f64::from_bits(bits),
            F32 => f32::from_bits(bits as u32).into(),
            F16 => half::f16::from_bits(bits as u16).into(),
            BF16 => half::bf16::from_bits(bits as u16).into(),
            E5M2 => half::f16::from_bits((bits as u16) << 8).into(),
            E4M3 if bits & 0x7f == 0x7f => f64::NAN,
            E4M3Fnuz | E5M2Fnuz if bits as u8 == 0x80 => f64::NAN,
            E4M3 => finite(bits as u8, 3, 7),
            E4M3Fnuz => finite(bits as u8, 3, 8),
            E5M2Fnuz => finite(bits as u8, 2, 16),
            _ => self.whole(bits) as f64,
        }
    }

    /// For an integer.
    #[inline]
    pub fn whole(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        match self.is_signed() {
            true => ((bits << unused) as i64 >> unused).into(),
            false => (bits << unused >> unused).into(),
        }
    }
}

fn finite(code: u8, fraction_bits: i32, bias: i32) -> f64 {
    let (exponent, fraction) = ((code & 0x7f) >> fraction_bits, code & ((1 << fraction_bits) - 1));
    let significand = fraction | u8::from(exponent > 0) << fraction_bits;
    let scale = 2f64.powi(i32::from(exponent.max(1)) - bias - fraction_bits);
    f64::from(significand) * if code < 0x80 { scale } else { -scale }
}

/// A short name, such as `bf16`, or a scalar type of a kernel's language.
impl FromStr for Element {
    type Err = ElementError;

    fn from_str(text: &str) -> Result<Self, ElementError> {
        let short = text.strip_prefix("fp").map_or(text.into(), |bits| format!("f{bits}"));
        let named = NAMES.iter().find(|each| each.0 == short).map(|each| (each.1, 1));
        match named.or_else(|| Self::spelled(text)) {
            Some((element, 1)) => Ok(element),
            _ => Err(ElementError(text.into())),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_spellings() {
        for (name, element, _) in NAMES {
            assert_eq!((name.parse().ok(), element.to_string()), (Some(element), name.into()));
        }
        for (spelling, expected) in [
            ("global const uchar", Some((U8, 1))),
            ("__half2", Some((F16, 2))),
            ("c10::BFloat16", Some((BF16, 1))),
            ("c10::Float8_e4m3fn", Some((E4M3, 1))),
            ("__hip_fp8_e5m2_fnuz", Some((E5M2Fnuz, 1))),
            ("__nv_fp8x4_e5m2", Some((E5M2, 4))),
            ("cutlass::float_e4m3_t", Some((E4M3, 1))),
            ("cutlass::float_ue4m3_t", None),
            ("Array<c10::Float8_e4m3fn>", None),
            ("float8_e4m3b11fnuz", None),
            ("float *", None),
        ] {
            assert_eq!(Element::spelled(spelling), expected, "{spelling}");
        }
        assert!("float4".parse::<Element>().unwrap_err().to_string().contains("f32 f16 bf16"));
    }
}
