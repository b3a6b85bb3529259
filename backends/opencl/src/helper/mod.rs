//! The debugger half, which runs in a helper process.

mod pocl;

use acctrace_helper::{Change, Control, Helper, Host, Inspect, Process};

struct OpenCl {
    pocl: pocl::Pocl,
}

impl Helper for OpenCl {
    fn limits(&self) -> Option<String> {
        Some("inside kernels only on PoCL 3.1's pthread and basic drivers".into())
    }

    fn inspect(&mut self) -> Option<&mut dyn Inspect> {
        Some(&mut self.pocl)
    }

    fn control(&mut self) -> Option<&mut dyn Control> {
        Some(&mut self.pocl)
    }

    fn change(&mut self) -> Option<&mut dyn Change> {
        Some(&mut self.pocl)
    }
}

pub fn start(host: Host, _process: Option<Process>) -> Box<dyn Helper> {
    Box::new(OpenCl { pocl: pocl::Pocl::new(host) })
}
