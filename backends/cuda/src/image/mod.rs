//! Kernel parameters from fat binaries, cubins and PTX.

pub(crate) mod cubin;
mod fatbin;
mod ptx;

use std::ops::Range;

use acctrace_model::parameter::{ImageError, ImageFormat};
use acctrace_signature::image::{Budget, DeviceElf, Lookup, Memory, search};

pub static IMAGES: &dyn ImageFormat = &Images;

/// What the host code registers: this magic, a version, and the address of the container.
const WRAPPER_MAGIC: &[u8] = &0x4662_43b1_u32.to_le_bytes();

#[derive(Debug)]
struct Images;

impl ImageFormat for Images {
    fn section(&self) -> &'static str {
        ".nv_fatbin"
    }

    fn locate(
        &self,
        read: &dyn Fn(u64, &mut [u8]) -> bool,
        address: u64,
    ) -> Result<Range<u64>, ImageError> {
        let memory = Memory::new(read, address).behind_wrapper(WRAPPER_MAGIC)?;
        match &memory.bytes(0, 4)?[..] {
            fatbin::MAGIC => fatbin::locate(memory),
            DeviceElf::MAGIC => DeviceElf::locate(memory, cubin::MACHINE),
            _ => ptx::locate(memory),
        }
    }

    fn parameters(&self, image: &[u8], symbol: &str) -> Lookup {
        if image.starts_with(DeviceElf::MAGIC) {
            cubin::parameters(image, symbol, &mut Budget::default())
        } else if ptx::is_ptx(image) {
            ptx::parameters(image, symbol, &mut Budget::default())
        } else {
            search(image, fatbin::take_container, |entry, budget| entry.parameters(symbol, budget))
        }
    }
}
