//! The debugger half, which runs in a helper process.

mod code;
mod core;
mod elf;
mod gpu;
mod inspect;
mod live;

use acctrace_helper::{Helper, Host, Process};

#[doc(hidden)]
pub use self::code::fuzzing::read_cubin;
pub use self::core::is_core;
#[doc(hidden)]
pub use self::live::binding_facts;

pub fn start(host: Host, process: Option<Process>) -> Box<dyn Helper> {
    if let Some(path) = process.as_ref().and_then(|process| process.core.clone()) {
        return Box::new(core::Core::new(path));
    }
    Box::new(live::Live::new(host, process))
}
