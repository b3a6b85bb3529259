//! Conversions, for casts and assignments.

use crate::{
    Scope, Type, Value,
    error::{Result, invalid},
    library::View,
    linking::UNKNOWN_DATA,
    number::{Shape, extend},
    storage::Home,
    transfer::MAX_BYTES,
    types::{Class, Kind, Position},
};

impl Scope<'_> {
    pub(super) fn cast(&self, value: Value, ty: Type) -> Result<Value> {
        if value.ty.is_called(UNKNOWN_DATA) {
            return Ok(Value { ty, ..value });
        } else if matches!(ty.plain().kind(), Kind::Void) {
            return Ok(Value::of_bytes(ty, Vec::new()));
        } else if let Some(target) = ty.pointee().filter(|_| ty.is_reference()) {
            return self.dereference(&self.cast(self.address_of(value)?, target.pointer_to())?);
        }
        let value = self.referent(value)?;
        let Some(shape) = ty.shape() else { return self.reinterpret(value, ty) };
        let value = match self.view(&value) {
            Some(Ok(View::Sequence { items, .. } | View::Text { items })) if value.ty.is_rust() => {
                self.data(&items)?
            }
            _ => self.decayed(value)?,
        };
        let number = self.number(&value)?;
        let bits = match (value.ty.pointee().zip(ty.pointee()), number.shape) {
            _ if ty.class() == Some(Class::Boolean) => (!number.is_zero()).into(),
            (Some((from, to)), _) => {
                let address = match self.target_address(&value)? {
                    0 => 0,
                    address => self.adjusted(address, from, to)?,
                };
                address.wrapping_sub(self.window(ty.address_class())).into()
            }
            (_, Shape::Float(_)) if ty.is_rust() => number.saturated(shape).bits,
            _ => number.convert(shape).bits,
        };
        let origin = self.origin_of(&value)?.filter(|_| ty.pointee().is_some());
        Ok(Value { origin, ..Value::of_bits(ty, bits) })
    }

    /// A base need not start where its object does.
    fn adjusted(&self, address: u64, from: &Type, to: &Type) -> Result<u64> {
        let is_class = |ty: &Type| ty.record().is_some() && !ty.is_rust();
        if !is_class(from) || !is_class(to) || self.types_only.get() {
            return Ok(address);
        }
        let object = |ty: &Type| Value::at(ty.clone(), Home::Memory(address));
        if let Some(base) = self.find_base(&object(from), to) {
            return Ok(self.number(&self.address_of(base)?)?.bits as u64);
        }
        match self.find_base(&object(to), from).map(|base| base.address()) {
            None => Ok(address),
            Some(Some(base)) if !self.has_virtual_base(to) => {
                Ok(address.wrapping_sub(base.wrapping_sub(address)))
            }
            Some(_) => {
                Err(invalid(format!("'{to}' has a virtual base, so its start is not known")))
            }
        }
    }

    fn has_virtual_base(&self, class: &Type) -> bool {
        let (Ok(_step), Ok(layout)) = (self.descend(), self.layout(class)) else { return false };
        layout.members.iter().filter(|member| member.is_base).any(|base| {
            matches!(base.position, Position::VirtualBase(_)) || self.has_virtual_base(&base.ty)
        })
    }

    /// To a struct or an array.
    fn reinterpret(&self, value: Value, ty: Type) -> Result<Value> {
        if let Some(base) = ty.record().and_then(|_| self.find_base(&value, &ty)) {
            return Ok(base);
        } else if !value.is_in_memory() && self.size_of(&value.ty)? != self.size_of(&ty)? {
            return Err(invalid(format!("a '{}' cannot be cast to '{ty}'", value.ty)));
        }
        Ok(value.part(ty, 0, None))
    }

    /// Converts `source`, writes it to `target`, and gives what is there now.
    pub(super) fn store(&self, target: &Value, source: Value) -> Result<Value> {
        if let (Home::Nowhere, Some(Err(error))) = (&target.home, &target.contents) {
            return Err(error.clone());
        }
        let (ty, size) = (&target.ty, self.size_of(&target.ty)?);
        let source = self.referent(source)?;
        let is_text =
            |ty: &Type| ty.elements().is_some_and(|(element, _)| element.size() == Some(1));
        let is_alike = || {
            ty.is_same_record(&source.ty) || ty.plain().to_string() == source.ty.plain().to_string()
        };
        let bytes = if let Some(shape) = ty.shape() {
            let converted = self.cast(source, ty.clone())?;
            let bits = self.number(&converted)?.bits;
            if target.width.is_some_and(|width| extend(bits, width, shape.is_signed()) != bits) {
                return Err(invalid("that value does not fit in the bit field"));
            }
            self.bytes_of(&converted)?
        } else if is_text(ty) && is_text(&source.ty) && size <= MAX_BYTES {
            let mut bytes = self.bytes_of(&source)?;
            if bytes.len() as u64 > size {
                return Err(invalid(format!(
                    "that needs {} bytes, and the array has {size}",
                    bytes.len()
                )));
            }
            bytes.resize(size as usize, 0);
            bytes
        } else if self.size_of(&source.ty)? == size && is_alike() {
            self.bytes_of(&source)?
        } else {
            return Err(invalid(format!("a '{}' cannot be assigned to a '{ty}'", source.ty)));
        };
        self.write(target, &bytes)?;
        Ok(self.reread(target))
    }
}
