//! The cubins that are loaded on the devices.

use std::ops::Range;

use acctrace_helper::Outcome;

#[derive(Default)]
pub(crate) struct Code {}

impl Code {
    /// `cubin` is relocated; functions that are not loaded yet have the address 0. It replaces an
    /// earlier one with that `key`.
    pub(crate) fn load(&mut self, _key: u64, _device: u32, _cubin: Vec<u8>) -> Outcome<()> {
        Ok(())
    }

    pub(crate) fn unload(&mut self, _key: u64) {}

    /// Functions were loaded lazily: each section's index and address.
    pub(crate) fn place(&mut self, _key: u64, _sections: &[(u64, u64)]) -> Outcome<()> {
        Ok(())
    }

    /// The device and first address of each loaded function with that symbol.
    pub(crate) fn entries(&self, _symbol: &str) -> Vec<(u32, u64)> {
        Vec::new()
    }

    /// The devices that have code at that address.
    pub(crate) fn devices_at(&self, _address: u64) -> Vec<u32> {
        Vec::new()
    }

    /// The symbol and addresses of the function there.
    pub(crate) fn function_at(&self, _address: u64) -> Option<(String, Range<u64>)> {
        None
    }
}
