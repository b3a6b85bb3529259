//! Starts the warden, and is its `main`.

use acctrace_ptrace::{WARDEN_NAME, Warden};
use acctrace_tracer::raise_thread_priority;
use anyhow::anyhow;

use crate::own_command::own_command;

pub(crate) fn start_process() -> anyhow::Result<Warden> {
    let mut command = own_command();
    command.arg(WARDEN_NAME);
    Warden::in_process(command, raise_thread_priority).map_err(|error| {
        anyhow!("cannot start the process that does the ptrace work: {error}; check the limit on processes")
    })
}

pub(crate) fn run() -> anyhow::Result<u8> {
    raise_thread_priority();
    // Where it is ignored, the kernel sends none for a stop.
    crate::sys::reset_signal(nix::sys::signal::Signal::SIGCHLD);
    acctrace_ptrace::serve_standard_input()?;
    Ok(0)
}
