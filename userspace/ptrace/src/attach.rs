//! What can keep a process from being traced.

use acctrace_model::text::Safe;
use acctrace_symbols::Process;
use serde::{Deserialize, Serialize};

use crate::WARDEN_NAME;

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    #[error("there is no process {0}; check the pid with 'ps' or 'pgrep NAME'")]
    NoProcess(u32),
    #[error(
        "process {pid} is held by another debugger, {} (pid {holder}); detach that one first",
        Safe(name)
    )]
    Held { pid: u32, holder: u32, name: String },
    #[error(
        "not permitted to trace process {0}; run acctrace as root, with sudo, \
         and check that kernel.yama.ptrace_scope is below 3"
    )]
    NotPermitted(u32),
    #[error("process {0} is in the middle of starting a program; try again")]
    Changing(u32),
}

/// Finds what would keep `pid` from being stopped, without touching it.
pub fn check_attachable(pid: u32) -> Result<(), AttachError> {
    let threads = Process(pid).threads().map_err(|_| AttachError::NoProcess(pid))?;
    if let Some(held) = threads.into_iter().find_map(|tid| holder_of(pid, tid)) {
        return Err(held);
    }
    // Opening this file takes the same permission as attaching.
    match std::fs::File::open(Process(pid).live_thread().entry("mem")) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Err(AttachError::NotPermitted(pid))
        }
        _ => Ok(()),
    }
}

pub(crate) fn holder_of(pid: u32, tid: u32) -> Option<AttachError> {
    let thread = Process(tid).status().ok()?.tracer()?;
    let holder = thread.status().ok().and_then(|status| status.number("Tgid")).unwrap_or(thread.0);
    // A warden is known to people by the acctrace that it works for.
    let client = || Process(holder).parent_and_session().map(|[parent, _]| parent);
    let holder = (Process(holder).name() == WARDEN_NAME).then(client).flatten().unwrap_or(holder);
    Some(AttachError::Held { pid, holder, name: Process(holder).name() })
}

/// Yama's `ptrace_scope`, which is 0 where there is no Yama.
pub fn yama_level() -> u8 {
    let level = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    level.trim().parse().unwrap_or(0)
}
