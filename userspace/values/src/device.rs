//! A kernel's arguments. What they point to is not in the process's memory.

use crate::{
    Type, Value,
    dwarf::Language,
    error::{Result, invalid, unavailable},
    types::{Class, Kind, Record},
};

/// Marks a pointer's type. Only Rust shows the name of one.
const DEVICE_POINTER: &str = "device pointer";
const UNTYPED: &str = "<unknown type>";

impl Value {
    /// As `pointer`, but nothing can be read through it, or through a cast to another pointer.
    pub fn device_pointer(address: u64, target: Option<&str>) -> Self {
        let pointer = Self::pointer(address, target);
        Self { ty: pointer.ty.on_device(), ..pointer }
    }

    /// Up to 8 bytes, which are shown in hexadecimal and may be a device's pointer.
    pub fn untyped(bits: u64, size: usize) -> Self {
        let (class, size) = (Class::Integer { is_signed: false }, size.clamp(1, 8) as u64);
        let kind = Kind::Base { name: UNTYPED.into(), class, size };
        Self::of_bits(Type::new(kind, Language::C), bits.into())
    }

    /// It is shown as `reason`.
    pub fn unknown(type_name: Option<&str>, reason: &str) -> Self {
        let ty = Record::made_up(type_name.unwrap_or(UNTYPED), None, Vec::new());
        Self::failed(ty, unavailable(reason))
    }

    pub(crate) fn expect_host_address(&self) -> Result<()> {
        (!self.ty.is_from_device()).then_some(()).ok_or_else(|| {
            invalid(
                "a kernel's argument is a handle or an address in device memory, which cannot be read at this stop",
            )
        })
    }
}

impl Type {
    /// Any type but a pointer stays as it is.
    pub(crate) fn on_device(&self) -> Self {
        let pointer = |target: &Self| {
            let name = Some(DEVICE_POINTER.into());
            Self::new(Kind::Pointer { target: target.clone(), sigil: "*", name }, Language::C)
        };
        self.pointee().map_or_else(|| self.clone(), pointer)
    }

    pub(crate) fn is_untyped(&self) -> bool {
        matches!(self.kind(), Kind::Base { name, .. } if name == UNTYPED)
    }

    pub(crate) fn is_from_device(&self) -> bool {
        self.is_untyped()
            || matches!(self.kind(), Kind::Pointer { name: Some(name), .. } if name == DEVICE_POINTER)
    }
}
