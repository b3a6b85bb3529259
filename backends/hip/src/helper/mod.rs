//! The debugger half, which runs in a helper process.

mod core_file;

use acctrace_helper::{
    Helper, Host, Process,
    reading::{StreamFunctions, StreamReader},
};
pub use core_file::is_core;

static FUNCTIONS: StreamFunctions = StreamFunctions {
    address_range: "hipMemGetAddressRange",
    is_capturing: "hipStreamIsCapturing",
    exchange_capture_mode: "hipThreadExchangeStreamCaptureMode",
    query: "hipStreamQuery",
    create: "hipStreamCreateWithFlags",
    destroy: "hipStreamDestroy",
    copy_to_host: "hipMemcpyDtoHAsync",
    current_context: None,
    last_error: Some(["hipPeekAtLastError", "hipGetLastError"]),
    per_thread_suffix: "_spt",
    libraries: &["libamdhip64", "libhsa-runtime"],
};

pub fn start(host: Host, process: Option<Process>) -> Box<dyn Helper> {
    Box::new(StreamReader::new(host, process.as_ref(), &crate::API, &FUNCTIONS))
}
