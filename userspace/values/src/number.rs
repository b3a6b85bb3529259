//! Arithmetic as the processor does it, for typed expressions and for DWARF's.

use rustc_apfloat::{Float as _, ieee::Quad};

use crate::{
    error::{Result, invalid},
    float::Float,
    syntax::Binary,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// Of 1 to 16 bytes.
    Integer {
        size: u64,
        is_signed: bool,
    },
    Float(Float),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Number {
    pub(crate) shape: Shape,
    /// An integer's are extended to all 128.
    pub(crate) bits: u128,
}

impl Shape {
    pub(crate) const INT: Self = Self::Integer { size: 4, is_signed: true };
    pub(crate) const ADDRESS: Self = Self::Integer { size: 8, is_signed: false };

    pub(crate) fn promoted(self) -> Self {
        match self {
            Self::Integer { size: ..4, .. } => Self::INT,
            Self::Float(Float::Eight(_)) => Self::Float(Float::Single),
            _ => self,
        }
    }

    /// C's usual arithmetic conversions.
    pub(crate) fn common(self, other: Self) -> Self {
        let rank = |shape| match shape {
            Self::Integer { size, is_signed } => (None, size, !is_signed),
            Self::Float(format) => (Some(format), 0, false),
        };
        std::cmp::max_by_key(self.promoted(), other.promoted(), |shape| rank(*shape))
    }

    pub(crate) fn size(self) -> u64 {
        match self {
            Self::Integer { size, .. } => size,
            Self::Float(Float::Eight(_)) => 1,
            Self::Float(Float::Brain | Float::Half) => 2,
            Self::Float(Float::Single) => 4,
            Self::Float(Float::Double) => 8,
            Self::Float(Float::Extended | Float::Quad) => 16,
        }
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::Integer { is_signed: true, .. })
    }
}

/// The low `width` bits, extended.
pub(crate) fn extend(bits: u128, width: u64, is_signed: bool) -> u128 {
    let unused = 128 - width.clamp(1, 128) as u32;
    if is_signed { ((bits << unused) as i128 >> unused) as u128 } else { bits << unused >> unused }
}

/// Of the first 16 bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rev().fold(0, |bits, byte| bits << 8 | u128::from(*byte))
}

impl Number {
    pub(crate) fn new(shape: Shape, bits: u128) -> Self {
        match shape {
            Shape::Integer { size, is_signed } => {
                Self { shape, bits: extend(bits, size * 8, is_signed) }
            }
            Shape::Float(format) => Self { shape, bits: format.significant(bits) },
        }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.real().is_zero()
    }

    pub(crate) fn is_negative(self) -> bool {
        self.real().is_negative()
    }

    fn real(self) -> Quad {
        match self.shape {
            Shape::Float(format) => format.decode(self.bits),
            shape if shape.is_signed() => Quad::from_i128(self.bits as i128).value,
            _ => Quad::from_u128(self.bits).value,
        }
    }

    pub(crate) fn convert(self, shape: Shape) -> Self {
        let bits = match (self.shape, shape) {
            (_, Shape::Float(format)) => format.encode(self.real()),
            (Shape::Float(_), _) if self.is_negative() => self.real().to_i128(128).value as u128,
            (Shape::Float(_), _) => self.real().to_u128(128).value,
            _ => self.bits,
        };
        Self::new(shape, bits)
    }

    /// As Rust's `as` converts a float.
    pub(crate) fn saturated(self, shape: Shape) -> Self {
        let width = shape.size() as usize * 8;
        match shape {
            Shape::Float(_) => self.convert(shape),
            _ if shape.is_signed() => Self::new(shape, self.real().to_i128(width).value as u128),
            _ => Self::new(shape, self.real().to_u128(width).value),
        }
    }

    pub(crate) fn negated(self) -> Self {
        let bits = match self.shape {
            Shape::Float(format) => format.encode(-self.real()),
            Shape::Integer { .. } => self.bits.wrapping_neg(),
        };
        Self::new(self.shape, bits)
    }

    /// The result has this shape, as must `other` unless it counts a shift. Truth is an `int`.
    pub(crate) fn apply(self, operator: Binary, other: Self) -> Result<Self> {
        let (left, right, is_signed) = (self.bits, other.bits, self.shape.is_signed());
        let order = match self.shape {
            Shape::Float(_) => self.real().partial_cmp(&other.real()),
            _ if is_signed => Some((left as i128).cmp(&(right as i128))),
            _ => Some(left.cmp(&right)),
        };
        if let Some(truth) = operator.holds(order) {
            return Ok(Self::new(Shape::INT, truth.into()));
        }
        let needs_integers = || invalid("this operator needs integers");
        if let Shape::Float(format) = self.shape {
            let result = format.apply(operator, self.real(), other.real());
            return Ok(Self::new(self.shape, format.encode(result.ok_or_else(needs_integers)?)));
        }
        let count = u32::try_from(right).unwrap_or(u32::MAX);
        let bits = match operator {
            _ if matches!(other.shape, Shape::Float(_)) => return Err(needs_integers()),
            Binary::Divide | Binary::Remainder if right == 0 => {
                return Err(invalid("division by zero"));
            }
            Binary::Add => left.wrapping_add(right),
            Binary::Subtract => left.wrapping_sub(right),
            Binary::Multiply => left.wrapping_mul(right),
            Binary::Divide if is_signed => (left as i128).wrapping_div(right as i128) as u128,
            Binary::Divide => left / right,
            Binary::Remainder if is_signed => (left as i128).wrapping_rem(right as i128) as u128,
            Binary::Remainder => left % right,
            Binary::And => left & right,
            Binary::Or => left | right,
            Binary::Xor => left ^ right,
            Binary::ShiftLeft => left.unbounded_shl(count),
            _ if is_signed => (left as i128).unbounded_shr(count) as u128,
            _ => left.unbounded_shr(count),
        };
        Ok(Self::new(self.shape, bits))
    }
}
