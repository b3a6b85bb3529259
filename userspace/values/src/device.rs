//! A kernel's arguments. What they point to is not in the process's memory, and their values may
//! be handles, so it is read by the argument's value and an offset.

use acctrace_model::{target::TargetError, text::counted};

use crate::{
    Scope, Type, Value, ValueError,
    dwarf::Language,
    error::{Result, invalid, unavailable},
    storage::{Home, InBuffer},
    types::{Class, Kind, Record},
};

const UNTYPED: &str = "<unknown type>";

/// The memory that the arguments of a launch point to. It is asked only when a value is read.
pub trait Buffers {
    /// The bytes from `pointer` to the end of its allocation.
    fn extent(&self, pointer: u64) -> Result<u64, TargetError>;
    fn read(&self, pointer: u64, offset: u64, bytes: &mut [u8]) -> Result<(), TargetError>;
}

impl Value {
    /// As `pointer`, but what it or a cast of it points to is read from the scope's `Buffers`.
    pub fn device_pointer(address: u64, target: Option<&str>) -> Self {
        Self { origin: Some(address), ..Self::pointer(address, target) }
    }

    /// The same for a language in which a vector of three is as large as one of four.
    pub fn device_pointer_padded(address: u64, target: Option<&str>) -> Self {
        let ty = Type::called(target.unwrap_or("void"), true).pointer_to();
        Self { origin: Some(address), ..Self::of_bits(ty, address.into()) }
    }

    /// Up to 8 bytes, which are shown in hexadecimal and may be a device's pointer.
    pub fn untyped(bits: u64, size: usize) -> Self {
        let (class, size) = (Class::Integer { is_signed: false }, size.clamp(1, 8) as u64);
        let kind = Kind::Base { name: UNTYPED.into(), class, size };
        Self { origin: Some(bits), ..Self::of_bits(Type::new(kind, Language::C), bits.into()) }
    }

    /// It is shown as `reason`.
    pub fn unknown(type_name: Option<&str>, reason: &str) -> Self {
        let ty = Record::made_up(type_name.unwrap_or(UNTYPED), None, Vec::new());
        Self::failed(ty, unavailable(reason))
    }

    /// A struct with the unsigned members `x`, `y` and `z`.
    pub fn triple(coordinates: [u64; 3]) -> Self {
        let size = if coordinates.iter().all(|each| *each <= u32::MAX.into()) { 4 } else { 8 };
        let bytes = coordinates.iter().flat_map(|each| each.to_le_bytes().into_iter().take(size));
        Self::of_bytes(Record::triple("dim3", &Type::integer(size as u64, false)), bytes.collect())
    }

    /// As `unknown`, but it keeps its type, and so its members.
    #[must_use]
    pub fn withheld(self, reason: &str) -> Self {
        Self::failed(self.ty, unavailable(reason))
    }

    /// Whether it points into device memory, as a pointer that is stored there does.
    pub(crate) fn is_from_device(&self) -> bool {
        self.origin.is_some() || self.buffer().is_some() && self.ty.pointee().is_some()
    }

    pub(crate) fn buffer(&self) -> Option<InBuffer> {
        match self.home {
            Home::Buffer(place) => Some(place),
            _ => None,
        }
    }
}

impl Type {
    pub(crate) fn is_untyped(&self) -> bool {
        matches!(self.kind(), Kind::Base { name, .. } if name == UNTYPED)
    }
}

pub(crate) fn not_in_process() -> ValueError {
    invalid(
        "a kernel's argument is a handle or an address in device memory, and not one in the process",
    )
}

impl Scope<'_> {
    /// The value of the argument that `pointer` was made from.
    pub(crate) fn origin_of(&self, pointer: &Value) -> Result<Option<u64>> {
        match pointer.origin {
            None if pointer.is_from_device() => Ok(Some(self.number(pointer)?.bits as u64)),
            origin => Ok(origin),
        }
    }

    /// The place that lies `offset` bytes from where `pointer` points.
    pub(crate) fn target_of(&self, pointer: &Value, offset: i64) -> Result<Home> {
        let address = self.target_address(pointer)?.wrapping_add_signed(offset);
        Ok(match self.origin_of(pointer)? {
            Some(origin) => {
                Home::Buffer(InBuffer { origin, offset: address.wrapping_sub(origin) as i64 })
            }
            None => Home::Memory(address),
        })
    }

    fn buffers(&self) -> Result<&dyn Buffers> {
        let refusal = "a kernel's argument is a handle or an address in device memory, which cannot be read at this stop";
        self.buffers.filter(|_| !self.types_only.get()).ok_or_else(|| invalid(refusal))
    }

    pub(crate) fn extent(&self, origin: u64) -> Result<u64> {
        match origin {
            0 => Err(invalid("that pointer into device memory is null")),
            _ => Ok(self.buffers()?.extent(origin)?),
        }
    }

    /// `element` is what the size of the buffer is told in, besides bytes.
    pub(crate) fn expect_within(
        &self,
        place: InBuffer,
        length: u64,
        element: Option<&Type>,
    ) -> Result<()> {
        let (extent, start) = (self.extent(place.origin)?, i128::from(place.offset));
        let end = start + i128::from(length);
        if start >= 0 && end <= extent.into() {
            return Ok(());
        }
        let room = element.and_then(|ty| Some((ty, extent.checked_div(ty.size()?)?)));
        let room = room.map(|(ty, count)| format!(", or {count} of '{ty}'")).unwrap_or_default();
        Err(invalid(format!(
            "bytes {start} to {} are not all within the buffer, which has {}{room}",
            start.max(end - 1),
            counted(extent, "byte", "bytes")
        )))
    }

    pub(crate) fn read_buffer(&self, place: InBuffer, bytes: &mut [u8]) -> Result<()> {
        self.expect_within(place, bytes.len() as u64, None)?;
        Ok(self.buffers()?.read(place.origin, place.offset as u64, bytes)?)
    }
}
