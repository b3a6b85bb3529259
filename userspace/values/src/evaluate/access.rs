//! Members, elements and addresses.

use crate::{
    Scope, Type, Value, ValueError,
    error::{Result, invalid},
    library::View,
    linking::UNKNOWN_CODE,
    number::Shape,
    types::{Class, Kind},
};

const MAX_INDIRECTIONS: usize = 8;

fn untyped() -> ValueError {
    invalid("the type of that parameter is not known; cast it, as in '((float *)arg0)[3]'")
}

impl Scope<'_> {
    pub(crate) fn referent(&self, value: Value) -> Result<Value> {
        if value.ty.is_reference() { self.dereference(&value) } else { Ok(value) }
    }

    /// As C passes it: an array or a function becomes a pointer. So does a smart pointer.
    pub(crate) fn decayed(&self, value: Value) -> Result<Value> {
        let value = self.referent(value)?;
        if let Some((element, _)) = value.ty.elements() {
            return self.address_of(Value { ty: element.clone(), ..value.clone() });
        }
        match self.view(&value) {
            Some(Ok(View::Pointer { pointer, .. })) => Ok(pointer),
            _ if value.ty.is_function() || value.ty.is_called(UNKNOWN_CODE) => {
                self.address_of(value)
            }
            _ => Ok(value),
        }
    }

    pub(super) fn address_of(&self, value: Value) -> Result<Value> {
        let value = self.referent(value)?;
        if let Some(place) = value.buffer() {
            let pointer = Value::of_bits(value.ty.pointer_to(), place.address().into());
            return Ok(Value { origin: Some(place.origin), ..pointer });
        }
        match value.address() {
            Some(address) => Ok(Value::of_bits(value.ty.pointer_to(), address.into())),
            None if self.types_only.get() => Ok(Value::of_bits(value.ty.pointer_to(), 0)),
            None => {
                value.contents.transpose()?;
                Err(invalid("that has no address: it is in a register, a bit field or a result"))
            }
        }
    }

    pub(super) fn contents_of(&self, value: Value) -> Result<Value> {
        let value = self.referent(value)?;
        match self.view(&value).transpose()? {
            Some(View::Optional { contained, .. }) => {
                contained.ok_or_else(|| invalid("it has no value"))
            }
            Some(View::Sequence { .. } | View::Text { .. }) if value.ty.is_rust() => Ok(value),
            _ if value.ty.elements().is_some() => self.index(value, self.count(0)),
            _ if value.ty.is_untyped() => Err(untyped()),
            // gdb reads an int there.
            _ if matches!(value.ty.class(), Some(Class::Integer { .. })) => {
                self.dereference(&self.cast(value, Type::integer(4, true).pointer_to())?)
            }
            _ => self.dereference(&self.decayed(value)?),
        }
    }

    /// `.` and `->` alike go through pointers, plain or smart.
    pub(super) fn select(&self, mut object: Value, name: &str) -> Result<Value> {
        for _ in 0..MAX_INDIRECTIONS {
            if object.ty.pointee().is_some() {
                object = self.dereference(&object)?;
                continue;
            } else if object.ty.is_vector() {
                return self.components(&object, name);
            } else if object.ty.elements().is_some() {
                object = self.contents_of(object)?;
                continue;
            } else if let Some(member) = self.find_member(&object, name)? {
                return Ok(member);
            }
            object = match self.view(&object).transpose()? {
                Some(View::Pointer { .. } | View::Optional { .. }) => self.contents_of(object)?,
                _ if self.layout(&object.ty)?.has_variants => {
                    return Err(invalid(format!(
                        "this variant of '{}' has no such field",
                        object.ty
                    )));
                }
                _ => break,
            };
        }
        let name =
            name.strip_prefix("__").filter(|rest| rest.parse::<u32>().is_ok()).unwrap_or(name);
        Err(ValueError::NoMember { type_name: object.ty.to_string(), name: name.into() })
    }

    /// A Rust reference or box stands for what it refers to.
    pub(crate) fn borrowed(&self, value: Value) -> Result<Value> {
        let mut value = self.referent(value)?;
        for _ in 0..MAX_INDIRECTIONS {
            let Kind::Pointer { target, name: Some(name), .. } = value.ty.plain().kind() else {
                break;
            };
            if !value.ty.is_rust() || name.starts_with('*') || target.is_function() {
                break;
            }
            value = self.dereference(&value)?;
        }
        Ok(value)
    }

    pub(super) fn index(&self, array: Value, index: Value) -> Result<Value> {
        let array = self.borrowed(array)?;
        let view = self.view(&array).transpose()?;
        if let Some(View::Entries { .. }) = view {
            return Err(invalid("a map, set or list cannot be indexed; print all of it"));
        }
        let index = self.integer(index)?;
        let within = |length: u64| match u64::try_from(index) {
            _ if self.types_only.get() => Ok(0),
            Ok(index) if index < length => Ok(index),
            _ => Err(invalid(format!("the index is {index}, but the length is {length}"))),
        };
        if let Some((element, length)) = array.ty.elements() {
            // C lets an index run past the end, and programs with trailing arrays rely on that.
            if array.is_in_memory()
                && !array.ty.is_vector()
                && !array.ty.is_rust()
                && length.is_none_or(|length| within(length).is_err())
            {
                return self.element(&self.decayed(array)?, index);
            }
            let bit = within(length.ok_or(ValueError::OptimisedOut)?)?
                .saturating_mul(self.size_of(element)?)
                .saturating_mul(8);
            return Ok(array.part(element.clone(), bit, None));
        }
        match view {
            Some(View::Sequence { items, .. } | View::Text { items }) => {
                self.item(&items, within(items.length)?)
            }
            Some(View::Array(inner)) => self.index(inner, self.count(index as u64)),
            Some(View::Pointer { pointer, .. }) if array.ty.is_rust() => {
                let _step = self.descend()?;
                self.index(self.dereference(&pointer)?, self.count(index as u64))
            }
            Some(View::Pointer { pointer, .. }) => self.element(&pointer, index),
            _ if array.ty.pointee().is_some() => self.element(&array, index),
            _ if array.ty.is_untyped() => Err(untyped()),
            _ => Err(invalid(format!("a '{}' cannot be indexed", array.ty))),
        }
    }

    /// `first@count`.
    pub(super) fn repeat(&self, first: Value, count: Value) -> Result<Value> {
        let (first, count) = (self.referent(first)?, self.referent(count)?);
        self.exact_number(&count)?;
        let count = self.integer(count)?;
        let count = u64::try_from(count).ok().filter(|count| *count > 0);
        let count = count.ok_or_else(|| invalid("the count after '@' must be positive"))?;
        let ty = first.ty.array_of(Some(count));
        let bytes = self
            .size_of(&first.ty)?
            .checked_mul(count)
            .ok_or_else(|| invalid("the count after '@' is too large"))?;
        if let Some(place) = first.buffer().filter(|_| !self.types_only.get()) {
            self.expect_within(place, bytes, Some(&first.ty))?;
        }
        Ok(Value::at(ty, self.target_of(&self.address_of(first)?, 0)?))
    }

    pub(super) fn integer(&self, value: Value) -> Result<i64> {
        let number = self.number(&self.referent(value)?)?;
        match number.shape {
            Shape::Integer { .. } => Ok(number.bits as i64),
            Shape::Float(_) => Err(invalid("an integer is needed, not a floating-point number")),
        }
    }
}
