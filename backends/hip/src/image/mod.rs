//! Kernel parameters from offload bundles and AMDGPU code objects.

mod bundle;
mod code_object;
mod compressed;

use std::{borrow::Cow, ops::Range};

use acctrace_model::parameter::{ImageError, ImageFormat};
use acctrace_signature::image::{Budget, DeviceElf, Lookup, Memory, search};

pub static IMAGES: &dyn ImageFormat = &Images;

/// What the host code registers: this magic, a version, and the address of the bundle.
const WRAPPER_MAGIC: &[u8] = &0x4849_5046_u32.to_le_bytes();

#[derive(Debug)]
struct Images;

impl ImageFormat for Images {
    fn section(&self) -> &'static str {
        ".hip_fatbin"
    }

    fn locate(
        &self,
        read: &dyn Fn(u64, &mut [u8]) -> bool,
        address: u64,
    ) -> Result<Range<u64>, ImageError> {
        let memory = Memory::new(read, address).behind_wrapper(WRAPPER_MAGIC)?;
        match &memory.bytes(0, 4)?[..] {
            compressed::MAGIC => compressed::locate(memory),
            DeviceElf::MAGIC => DeviceElf::locate(memory, code_object::MACHINE),
            _ => bundle::locate(memory),
        }
    }

    fn parameters(&self, image: &[u8], symbol: &str) -> Lookup {
        if image.starts_with(DeviceElf::MAGIC) {
            return code_object::parameters(image, symbol, &mut Budget::default());
        }
        search(image, take_bundle, |bundle, budget| bundle::parameters(bundle, symbol, budget))
    }
}

/// A bundle is compressed as a whole, so its code objects are searched in one go.
fn take_bundle<'a>(
    rest: &mut &'a [u8],
    budget: &mut Budget,
) -> Result<Vec<Cow<'a, [u8]>>, ImageError> {
    Ok(vec![match rest.starts_with(compressed::MAGIC) {
        true => compressed::take(rest, budget)?.into(),
        false => bundle::take(rest, budget)?.into(),
    }])
}
