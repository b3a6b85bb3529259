//! Floating-point numbers of every width. Quadruple precision holds each of the others exactly.

use acctrace_model::parameter::Element;
use rustc_apfloat::{
    Float as _, FloatConvert,
    ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended},
};

use crate::syntax::Binary;

/// In order of rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Float {
    /// One of the formats of eight bits, which are calculated with as `Single`.
    Eight(Element),
    Brain,
    Half,
    Single,
    Double,
    Extended,
    Quad,
}

/// Evaluates `$body` with `$alias` as the type that implements `$format`.
macro_rules! with_type {
    ($format:expr, $alias:ident => $body:expr) => {
        with_type!($format, $alias => $body; Brain BFloat, Half Half, Single Single, Double Double,
            Extended X87DoubleExtended, Quad Quad)
    };
    ($format:expr, $alias:ident => $body:expr; $($variant:ident $implementation:ty),*) => {
        match $format {
            Float::Eight(_) => {
                type $alias = Single;
                $body
            }
            $(Float::$variant => {
                type $alias = $implementation;
                $body
            })*
        }
    };
}

fn convert<From: FloatConvert<To>, To: rustc_apfloat::Float>(value: From) -> To {
    value.convert(&mut false).value
}

/// A tie goes to the even code, and what is too large to the largest, as on the devices.
fn nearest_code(element: Element, value: f64) -> u8 {
    let miss = |code: &u8| {
        let (each, near) = (element.decode((*code).into()), value.clamp(-1e6, 1e6));
        let is_same = each == value || each.is_nan() && value.is_nan();
        let distance = if is_same { 0 } else { (each - near).abs().to_bits() };
        (distance, code & 1, each.is_sign_negative() != value.is_sign_negative())
    };
    (0..=u8::MAX).min_by_key(miss).unwrap_or(0)
}

impl Float {
    /// The size does not tell all formats apart.
    pub(crate) fn of(size: u64, name: &str) -> Option<Self> {
        Some(match size {
            2 if name.contains("bf") => Self::Brain,
            2 => Self::Half,
            4 => Self::Single,
            8 => Self::Double,
            16 if name.contains("128") => Self::Quad,
            10 | 12 | 16 => Self::Extended,
            _ => return None,
        })
    }

    pub(crate) fn of_element(element: Element) -> Option<Self> {
        let mut wide = [Self::Brain, Self::Half, Self::Single, Self::Double].into_iter();
        let eight = (element.is_float() && element.size() == 1).then_some(Self::Eight(element));
        eight.or_else(|| wide.find(|each| each.element() == Some(element)))
    }

    pub(crate) fn element(self) -> Option<Element> {
        match self {
            Self::Eight(element) => Some(element),
            Self::Brain => Some(Element::BF16),
            Self::Half => Some(Element::F16),
            Self::Single => Some(Element::F32),
            Self::Double => Some(Element::F64),
            Self::Extended | Self::Quad => None,
        }
    }

    /// Without the padding of a `long double`.
    pub(crate) fn significant(self, bits: u128) -> u128 {
        if let Self::Eight(_) = self {
            return bits & 0xff;
        }
        with_type!(self, F => bits & (u128::MAX >> (128 - F::BITS)))
    }

    pub(crate) fn decode(self, bits: u128) -> Quad {
        if let Self::Eight(element) = self {
            return Self::Double.decode(element.decode(bits as u64).to_bits().into());
        }
        with_type!(self, F => convert(F::from_bits(self.significant(bits))))
    }

    pub(crate) fn encode(self, value: Quad) -> u128 {
        if let Self::Eight(element) = self {
            return nearest_code(element, f64::from_bits(Self::Double.encode(value) as u64)).into();
        }
        with_type!(self, F => convert::<_, F>(value).to_bits())
    }

    pub(crate) fn parse(self, text: &str) -> Option<u128> {
        with_type!(self, F => text.parse::<F>().ok().map(F::to_bits))
    }

    /// Rounds the operands and the result to this format.
    pub(crate) fn apply(self, operator: Binary, left: Quad, right: Quad) -> Option<Quad> {
        with_type!(self, F => {
            let (left, right): (F, F) = (convert(left), convert(right));
            Some(convert(match operator {
                Binary::Add => (left + right).value,
                Binary::Subtract => (left - right).value,
                Binary::Multiply => (left * right).value,
                Binary::Divide => (left / right).value,
                _ => return None,
            }))
        })
    }

    /// The fewest digits that give these bits back, laid out as printf's `%g` does.
    pub(crate) fn text(self, bits: u128) -> String {
        let (bits, value) = (self.significant(bits), self.decode(bits));
        let sign = if value.is_negative() { "-" } else { "" };
        let (fraction_bits, plain_digits) = match self {
            Self::Eight(_) if value.is_nan() => return "nan".into(),
            // The fewest digits would show 448 as 450.
            Self::Eight(_) => return Self::Single.text(Self::Single.encode(value)),
            Self::Brain => (7, 4),
            Self::Half => (10, 5),
            Self::Single => (23, 9),
            Self::Double => (52, 17),
            Self::Extended => (64, 18),
            Self::Quad => (112, 36),
        };
        let integer_bit = (bits >> 63 & 1 == 1, bits >> 64 & 0x7fff != 0);
        if self == Self::Extended && integer_bit.0 != integer_bit.1 {
            return "<invalid float value>".into();
        } else if value.is_nan() {
            return format!("{sign}nan({:#x})", bits & ((1 << fraction_bits) - 1));
        } else if value.is_infinite() || value.is_zero() {
            return format!("{sign}{}", if value.is_zero() { "0" } else { "inf" });
        }
        let scientific = match self {
            Self::Single => format!("{:E}", f32::from_bits(bits as u32)),
            Self::Double => format!("{:E}", f64::from_bits(bits as u64)),
            _ => {
                // The crate's own rounding cuts digits off first, so it is asked for plenty.
                let exact = format!("{:width$.60}", value.abs(), width = 0);
                let mut candidates = (1..=37).map(|digits| rounded(&exact, digits));
                let magnitude = self.encode(value.abs());
                candidates.find(|text| self.parse(text) == Some(magnitude)).unwrap_or(exact.clone())
            }
        };
        let (mantissa, exponent) = scientific.split_once('E').unwrap_or((&scientific, "0"));
        let digits = mantissa.replace(['-', '.'], "");
        let exponent = exponent.parse().unwrap_or(0);
        format!("{sign}{}", lay_out(digits.trim_end_matches('0'), exponent, plain_digits))
    }
}

/// Both are written as in `1.25E+3`.
fn rounded(scientific: &str, count: usize) -> String {
    let (mantissa, exponent) = scientific.split_once('E').unwrap_or((scientific, "0"));
    let digits = format!("{:0<38}", mantissa.replace('.', ""));
    let kept = (digits[..=count].parse::<u128>().unwrap_or(0) + 5) / 10;
    let (kept, exponent) = (kept.to_string(), exponent.parse::<i32>().unwrap_or(0));
    format!("{}.{}0E{}", &kept[..1], &kept[1..], exponent + i32::from(kept.len() > count))
}

fn lay_out(digits: &str, exponent: i32, plain_digits: i32) -> String {
    let with_point = |whole: usize| match digits.split_at_checked(whole) {
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits:0<whole$}"),
    };
    match exponent {
        _ if exponent < -4 || exponent >= plain_digits => {
            format!("{}e{exponent:+03}", with_point(1))
        }
        ..0 => format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
        _ => with_point(exponent as usize + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_is_shown_as_it_was_written() {
        for format in [Float::Single, Float::Double, Float::Extended, Float::Quad] {
            for text in ["0.1", "-2.5", "100", "1e+36", "1.5e-07", "0.00025", "-0", "12345.67"] {
                assert_eq!(format.text(format.parse(text).unwrap()), text, "{format:?}");
            }
        }
        assert_eq!(Float::Half.text(0x3555), "0.3333");
        assert_eq!(Float::Half.text(0x2e66), "0.1");
        assert_eq!(Float::Brain.text(0x4049), "3.14");
        assert_eq!(Float::Single.text(0xffc0_0000), "-nan(0x400000)");
        assert_eq!(Float::Extended.text(0x4000 << 64), "<invalid float value>");
    }
}
