//! Memory of any size, read a part at a time: what `x`, `stats` and `dump` go through.

use acctrace_model::{parameter::Element, target::TargetError};

use crate::{
    Scope, Type, Value, ValueError,
    error::{Result, invalid},
    library::View,
    number::Shape,
    storage::Home,
};

const MAX_DIMENSIONS: usize = 32;

/// Where some bytes begin: in the process, in a lane's memory, or in a launch's buffer.
#[derive(Clone)]
pub struct Start(Value);

/// Numbers that lie one after the other.
#[derive(Clone)]
#[non_exhaustive]
pub struct Span {
    pub start: Start,
    /// `None` for a pointer, unless that is into a buffer.
    pub bytes: Option<u64>,
    /// The end is that of an allocation, and not of an array.
    pub is_open: bool,
    /// `None` where the type is not made of one kind of number.
    pub element: Option<Element>,
    /// What an array or a pointer is of. Safe for a terminal.
    pub type_name: String,
    /// The lengths of all dimensions but the first.
    pub inner: Vec<u64>,
    /// A vector of three has a fourth number, which is padding.
    pub is_padded: bool,
}

impl Start {
    /// In a buffer, the argument's value plus the offset. 0 for a value that is not in memory.
    pub fn address(&self) -> u64 {
        self.0.buffer().map(|place| place.address()).or(self.0.address()).unwrap_or(0)
    }
}

impl Scope<'_> {
    /// As `as_address`, but it may be in a launch's buffer.
    pub fn start(&self, value: &Value) -> Result<Start, ValueError> {
        let value = self.decayed(value.clone())?;
        let home = match value.home {
            _ if value.is_from_device() => self.target_of(&value, 0)?,
            Home::Buffer(_) if value.ty.shape().is_none() => value.home,
            _ => Home::Memory(self.as_address(&value)?),
        };
        Ok(Start(Value::at(Type::void(), home)))
    }

    /// The bytes from `start` to the end of its buffer, if it is in one.
    pub fn room(&self, start: &Start) -> Result<Option<u64>, ValueError> {
        let Some(place) = start.0.buffer() else { return Ok(None) };
        self.expect_within(place, 0, None)?;
        Ok(Some(self.extent(place.origin)? - place.offset as u64))
    }

    pub fn read(&self, start: &Start, offset: u64, bytes: &mut [u8]) -> Result<(), ValueError> {
        match start.0.home {
            Home::Buffer(place) => self.read_buffer(place.after(offset), bytes),
            Home::Memory(address) => self.read_memory(address.wrapping_add(offset), bytes),
            _ => {
                let all = self.bytes_of(&start.0)?;
                let part = all.get(offset as usize..).and_then(|rest| rest.get(..bytes.len()));
                bytes.copy_from_slice(part.ok_or(TargetError::Memory(offset))?);
                Ok(())
            }
        }
    }

    /// The numbers of an array or a library's sequence, or those that a pointer points to.
    pub fn span(&self, value: &Value) -> Result<Span, ValueError> {
        self.renew_budget();
        let mut value = self.borrowed(value.clone())?;
        match self.view(&value).transpose()? {
            Some(View::Sequence { items, .. } | View::Text { items }) if !items.are_bits => {
                value = items.first(items.length);
            }
            Some(View::Array(inner) | View::Pointer { pointer: inner, .. }) => value = inner,
            _ => {}
        }
        let declared = value.ty.clone();
        let (start, bytes, mut ty) = match (declared.elements(), declared.pointee()) {
            (Some((element, Some(_))), _) => {
                // What has been read is not read again, and the history keeps its past.
                if !value.is_in_memory() || value.contents().is_some() {
                    value = Value::of_bytes(value.ty.clone(), self.bytes_of(&value)?);
                }
                (Start(value.clone()), Some(self.size_of(&value.ty)?), element.clone())
            }
            (Some((target, None)), _) | (_, Some(target)) => {
                (self.start(&value)?, None, target.clone())
            }
            _ if value.ty.is_untyped() => (self.start(&value)?, None, Type::void()),
            _ => {
                value.contents.clone().transpose()?;
                return Err(invalid(format!("a '{}' is neither an array nor a pointer", value.ty)));
            }
        };
        let (is_open, type_name) = (bytes.is_none(), ty.to_string());
        let bytes = bytes.map_or_else(|| self.room(&start), |bytes| Ok(Some(bytes)))?;
        // Its name may stand for a type that has yet to be looked up.
        let _ = self.size_of(&ty);
        let (mut inner, mut is_padded) = (Vec::new(), false);
        while let Some((element, Some(length))) = ty.elements()
            && inner.len() < MAX_DIMENSIONS
        {
            is_padded = ty.is_vector() && length == 3;
            inner.push(length);
            ty = element.clone();
        }
        let numbers = numbers_in(&ty);
        inner.extend(numbers.map(|(_, lanes)| u64::from(lanes)).filter(|lanes| *lanes > 1));
        let element = numbers.map(|(element, _)| element);
        Ok(Span { start, bytes, is_open, element, type_name, inner, is_padded })
    }
}

/// A library's `half` or `float4` is a struct, and is known by its name.
fn numbers_in(ty: &Type) -> Option<(Element, u8)> {
    match ty.shape() {
        _ if ty.pointee().is_some() => None,
        Some(Shape::Float(format)) => Some((format.element()?, 1)),
        Some(Shape::Integer { size, is_signed }) => {
            Some((Element::integer(size as usize, is_signed)?, 1))
        }
        None => Element::spelled(ty.record()?.name()?).filter(|(element, lanes)| {
            ty.size() == Some(element.size() as u64 * u64::from(*lanes))
        }),
    }
}
