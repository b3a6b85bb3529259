//! The debugger half, which runs in a helper process.

mod buffers;
mod pocl;

use acctrace_helper::{Buffers, Change, Control, Helper, Host, Inspect, Process};

struct OpenCl {
    buffers: buffers::Reader,
    pocl: pocl::Pocl,
}

impl Helper for OpenCl {
    fn limits(&self) -> Option<String> {
        Some("inside kernels only on PoCL 3.1's pthread and basic drivers".into())
    }

    fn buffers(&mut self) -> Option<&mut dyn Buffers> {
        Some(&mut self.buffers)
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

pub fn start(host: Host, process: Option<Process>) -> Box<dyn Helper> {
    let buffers = buffers::Reader::new(host.clone(), process.as_ref());
    Box::new(OpenCl { buffers, pocl: pocl::Pocl::new(host) })
}
