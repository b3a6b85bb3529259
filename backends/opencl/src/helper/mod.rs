//! The debugger half, which runs in a helper process.

use acctrace_helper::{Helper, Host, Process};

struct OpenCl;

impl Helper for OpenCl {}

pub fn start(_host: Host, _process: Option<Process>) -> Box<dyn Helper> {
    Box::new(OpenCl)
}
