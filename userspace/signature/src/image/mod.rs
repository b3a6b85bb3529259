//! The parts of an `ImageFormat` that no vendor owns. All input is untrusted.

mod budget;
mod elf;
mod memory;
mod search;

use acctrace_model::parameter::{ImageError, Parameter};
pub use budget::{Budget, Compression};
pub use elf::DeviceElf;
pub use memory::Memory;
pub use search::{merge, search};

/// A kernel's parameters, or `None` if it is not there.
pub type Lookup = Result<Option<Vec<Parameter>>, ImageError>;

/// No runtime passes as many bytes to a kernel.
pub const MAX_PARAMETER_BYTES: u32 = 1 << 20;
pub const MAX_PARAMETERS: usize = 1 << 15;
/// Of the code in one container, each for another GPU.
pub const MAX_COPIES: usize = 4096;
pub const TOO_MANY_COPIES: ImageError = ImageError::Unsupported("table of more than 4096 copies");

/// The little-endian number in `width` bytes at `offset`.
pub fn number(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    let field = bytes.get(offset..)?.get(..width)?;
    Some(field.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
}

pub fn part(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(offset.try_into().ok()?..)?.get(..size.try_into().ok()?)
}

/// Accepts only parameters that follow one another within `total` bytes.
pub fn checked_layout(parameters: Vec<Parameter>, total: u32) -> Lookup {
    let end = parameters.iter().try_fold(0_u32, |end, parameter| {
        parameter.offset.filter(|offset| *offset >= end)?.checked_add(parameter.size?)
    });
    let fits = end.is_some_and(|end| end <= total.min(MAX_PARAMETER_BYTES));
    if !fits || parameters.len() > MAX_PARAMETERS {
        return Err(ImageError::Damaged("parameter layout"));
    }
    Ok(Some(parameters))
}
