//! The debugger half, which runs in a helper process.

#![allow(dead_code, unused_imports)]

mod code;
mod core;
mod elf;
mod gpu;
mod inspect;

use acctrace_helper::{
    Helper, Host, Process,
    reading::{StreamFunctions, StreamReader},
};

pub use self::core::is_core;

static FUNCTIONS: StreamFunctions = StreamFunctions {
    address_range: "cuMemGetAddressRange_v2",
    is_capturing: "cuStreamIsCapturing",
    exchange_capture_mode: "cuThreadExchangeStreamCaptureMode",
    query: "cuStreamQuery",
    create: "cuStreamCreate",
    destroy: "cuStreamDestroy_v2",
    copy_to_host: "cuMemcpyDtoHAsync_v2",
    current_context: Some("cuCtxGetCurrent"),
    last_error: None,
    per_thread_suffix: "_ptsz",
    libraries: &["libcuda"],
};

pub fn start(host: Host, process: Option<Process>) -> Box<dyn Helper> {
    if let Some(path) = process.as_ref().and_then(|process| process.core.clone()) {
        return Box::new(core::Core::new(path));
    }
    Box::new(StreamReader::new(host, process.as_ref(), &crate::API, &FUNCTIONS))
}
