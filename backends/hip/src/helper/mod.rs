//! The debugger half, which runs in a helper process. It is built on amd-dbgapi.

mod code;
mod core;
mod driver;
mod ffi;
#[doc(hidden)]
pub mod fuzzing;
mod gpu;
mod live;
mod unwind;

use acctrace_helper::{Helper, Host, Process};

pub use self::{core::is_core, driver::debug_ioctl};

pub fn start(host: Host, process: Option<Process>) -> Box<dyn Helper> {
    match process {
        Some(Process { core: Some(path), sysroot, .. }) => {
            Box::new(core::Core::new(host, path, sysroot))
        }
        process => Box::new(live::Debugger::new(host, process)),
    }
}
