//! A value with its type and its home. It borrows nothing, so it outlives the stop.

use std::{fmt, ops::Range, sync::Arc};

use crate::{
    Type, ValueError,
    error::{Result, invalid},
    float::Float,
    number::{Number, Shape, extend, little_endian},
    storage::{Bits, Home, Piece, Source},
};

/// Values are equal if they were read, and have the same bytes or failed alike.
#[derive(Clone)]
pub struct Value {
    pub(crate) ty: Type,
    pub(crate) home: Home,
    /// That of a bit field.
    pub(crate) width: Option<u64>,
    /// For a pointer that was made from a kernel's argument, that argument's value.
    pub(crate) origin: Option<u64>,
    /// `None` until it is read.
    pub(crate) contents: Option<Result<Arc<Bits>>>,
}

impl Value {
    /// The low `size` bytes of `bits`. Sizes other than 1, 2, 4 and 8 are taken as 8.
    pub fn integer(bits: u64, size: usize, is_signed: bool) -> Self {
        let size = if [1, 2, 4].contains(&size) { size as u64 } else { 8 };
        Self::of_bits(Type::integer(size, is_signed), bits.into())
    }

    /// A `float` if `size` is 4, and else a `double`.
    pub fn float(value: f64, size: usize) -> Self {
        let format = if size == 4 { Float::Single } else { Float::Double };
        let double = Number::new(Shape::Float(Float::Double), value.to_bits().into());
        Self::of_bits(Type::float(format), double.convert(Shape::Float(format)).bits)
    }

    /// `target` names what it points to, as `const float` does. The default is `void`.
    pub fn pointer(address: u64, target: Option<&str>) -> Self {
        Self::of_bits(Type::called(target.unwrap_or("void"), false).pointer_to(), address.into())
    }

    /// An array of `uint8_t`.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::of_bytes(Type::byte().array_of(Some(bytes.len() as u64)), bytes.into())
    }

    /// Safe for a terminal.
    pub fn type_name(&self) -> String {
        self.ty.to_string()
    }

    /// Its bytes, if all are known.
    pub fn contents(&self) -> Option<&[u8]> {
        let bits = self.contents.as_ref()?.as_ref().ok()?;
        bits.missing.is_empty().then_some(&bits.bytes)
    }

    /// The memory that holds it, unless any of it is elsewhere.
    pub fn place(&self) -> Option<Range<u64>> {
        let (start, length) = match &self.home {
            Home::Memory(address) => (*address, self.ty.size()?),
            Home::Pieces(pieces) if self.width.is_some() => match pieces[..] {
                [Piece { source: Source::Memory(address), from_bit, bits }] => {
                    (address.checked_add(from_bit / 8)?, (from_bit % 8 + bits).div_ceil(8))
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(start..start.checked_add(length)?)
    }

    pub(crate) fn at(ty: Type, home: Home) -> Self {
        Self { ty, home, width: None, origin: None, contents: None }
    }

    pub(crate) fn failed(ty: Type, error: ValueError) -> Self {
        Self { contents: Some(Err(error)), ..Self::at(ty, Home::Nowhere) }
    }

    pub(crate) fn of_bytes(ty: Type, bytes: Vec<u8>) -> Self {
        let bits = Bits { bytes, missing: Vec::new() };
        Self { contents: Some(Ok(bits.into())), ..Self::at(ty, Home::Nowhere) }
    }

    /// `ty` has at most 16 bytes.
    pub(crate) fn of_bits(ty: Type, bits: u128) -> Self {
        let size = ty.size().unwrap_or(0).min(16) as usize;
        Self::of_bytes(ty, bits.to_le_bytes()[..size].into())
    }

    pub(crate) fn address(&self) -> Option<u64> {
        match self.home {
            Home::Memory(address) => Some(address),
            _ => None,
        }
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self.home, Home::Memory(_) | Home::Buffer(_))
    }

    /// The `ty` that starts at `from_bit`. It shares whatever has been read.
    pub(crate) fn part(&self, ty: Type, from_bit: u64, width: Option<u64>) -> Self {
        if width.is_some_and(|width| width > 128 || ty.shape().is_none()) {
            return Self::failed(ty, crate::error::damaged("a bit field is no integer"));
        }
        let bits = width.or_else(|| ty.size()?.checked_mul(8));
        let home = match (&self.home, width) {
            (Home::Nowhere, _) => Home::Nowhere,
            (Home::Memory(address), None) => Home::Memory(address.wrapping_add(from_bit / 8)),
            (Home::Buffer(place), None) => Home::Buffer(place.after(from_bit / 8)),
            (home, None) => Home::simplified(home.pieces(from_bit, bits.unwrap_or(0))),
            (home, Some(width)) => Home::Pieces(home.pieces(from_bit, width)),
        };
        let known = match &self.contents {
            Some(Ok(whole)) => bits.and_then(|bits| whole.slice(from_bit, bits)),
            _ => None,
        };
        let mut part = Self { ty, home, width, origin: None, contents: None };
        part.contents = match (known, &self.home, &self.contents) {
            (Some(bits), ..) => Some(Ok(part.widened(bits).into())),
            (_, Home::Nowhere, Some(Err(error))) => Some(Err(error.clone())),
            (_, Home::Nowhere, _) => Some(Err(invalid("that lies outside of the value"))),
            _ => None,
        };
        part
    }

    /// Gives a bit field, or the 80 bits of a `long double`, the size of its type.
    pub(crate) fn widened(&self, mut bits: Bits) -> Bits {
        if self.ty.shape() == Some(Shape::Float(Float::Extended)) {
            bits.missing.retain(|gap| gap.start < 80);
        }
        let Some((width, shape)) = self.width.zip(self.ty.shape()) else { return bits };
        let value = extend(little_endian(&bits.bytes), width, shape.is_signed());
        let missing = (!bits.missing.is_empty()).then(|| 0..shape.size() * 8);
        Bits {
            bytes: value.to_le_bytes()[..shape.size() as usize].into(),
            missing: missing.into_iter().collect(),
        }
    }

    /// The variable and the offset that this points to, if it has no address to do that with.
    pub(crate) fn implied(&self) -> Option<(&crate::dwarf::Die, i64)> {
        let Home::Pieces(pieces) = &self.home else { return None };
        match pieces.first()? {
            Piece { source: Source::PointerTo(die, offset), from_bit: 0, .. } => {
                self.ty.pointee().map(|_| (&**die, *offset))
            }
            _ => None,
        }
    }

    /// For keeping: registers belong to one frame of one stop.
    pub(crate) fn detached(mut self) -> Self {
        if !self.is_in_memory() {
            (self.home, self.width) = (Home::Nowhere, None);
        }
        self
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.contents.is_some() && self.contents == other.contents
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}) {:02x?}", self.ty, self.contents())
    }
}
