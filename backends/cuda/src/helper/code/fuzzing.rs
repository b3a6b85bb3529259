//! The helper's reader of cubins, for fuzzing without a device or a core.

use super::{Cubin, Source};

const LOADED_AT: u64 = 0x7f00_0000_0000;
const SECTIONS_PLACED: usize = 64;
const FUNCTIONS_ASKED: usize = 4;

/// Loads it lazily, asks what a stop would, and returns the code object that acctrace would get.
pub fn read_cubin(cubin: &[u8]) -> Option<Vec<u8>> {
    let mut cubin = Cubin::parse(Source::Copied(cubin.into()), 0)?;
    let code = cubin.sections_where(|name| name.starts_with(b".text"));
    for index in code.into_iter().take(SECTIONS_PLACED) {
        cubin.place(index, LOADED_AT + ((index as u64) << 20));
    }
    for function in cubin.functions().take(FUNCTIONS_ASKED) {
        let address = function.addresses.start.midpoint(function.addresses.end);
        let _ = (cubin.line_at(address), cubin.frame_rules(address), cubin.image_cost());
        let _ = (cubin.live_registers(address), cubin.undescribed_parameters(address));
    }
    Some(cubin.image())
}
