//! What is asked of both vendors' device code.

use std::sync::Arc;

use acctrace_model::parameter::ImageFormat;
use acctrace_signature::{
    describe,
    image::{MAX_PARAMETER_BYTES, MAX_PARAMETERS, part},
};
use acctrace_symbols::{AddressSpace, DeviceCode, StackFrame};
use acctrace_tests::device_code::{MANGLED_SCALE, SCALE};

use crate::scratch;

const SEGMENTS_ASKED: usize = 3;

/// As at a launch: finds the image's end in memory, and then some kernels' parameters.
pub(crate) fn find_parameters(format: &dyn ImageFormat, image: &[u8]) -> bool {
    let read = |address, buffer: &mut [u8]| {
        part(image, address, buffer.len() as u64).map(|it| buffer.copy_from_slice(it)).is_some()
    };
    if let Ok(extent) = format.locate(&read, 0) {
        assert!(extent.end - extent.start <= 2 << 30, "{extent:?}");
    }
    let mut is_found = false;
    for symbol in [SCALE, MANGLED_SCALE, "odd"] {
        let Ok(Some(layout)) = format.parameters(image, symbol) else { continue };
        assert!(layout.len() <= MAX_PARAMETERS);
        let mut end = 0;
        for each in describe(symbol, Some(layout)).unwrap() {
            let (offset, size) = (each.offset.unwrap_or(end), each.size.unwrap());
            assert!(offset >= end && size <= MAX_PARAMETER_BYTES, "{each:?} after {end}");
            end = offset.saturating_add(size);
            each.value(&image[..image.len().min(size as usize)]).to_string();
        }
        is_found = true;
    }
    is_found
}

/// As at a stop in a kernel: names, lines and the places of breakpoints.
pub(crate) fn find_places(code_object: Vec<u8>) -> bool {
    let Ok(code) = DeviceCode::from_bytes(code_object) else { return false };
    let space = AddressSpace::of_device([("code", 0, &code)], Arc::new(scratch::as_root()));
    let _ = (space.function_places(SCALE), space.line_places("kernels.cu", 20));
    for mapping in space.mappings().iter().filter(|it| it.executable).take(SEGMENTS_ASKED) {
        let address = mapping.range.start.midpoint(mapping.range.end);
        let _ = (space.line_at(address), space.function_at(address), space.symbol_at(address));
        space.frames_at(StackFrame { address, lookup_address: address });
    }
    true
}
