//! What a thread would do with a signal.

use acctrace_symbols::Process;

use crate::{
    call::{FAULTS, signal_bit},
    sys,
};

fn has_in_status(tid: u32, field: &str, signal: i32) -> Option<bool> {
    let set = Process(tid).status().ok()?.mask(field)?;
    Some(set & signal_bit(signal) != 0)
}

/// gVisor shows no queue, so there the thread's place must tell. After a wrong yes, the thread runs
/// until the next tick interrupts it again.
pub(super) fn is_trap_due(tid: u32, seems_due: impl FnOnce() -> Option<bool>) -> bool {
    let is_queued = sys::is_queued(tid, libc::SIGTRAP).ok();
    is_queued.or_else(|| has_in_status(tid, "SigPnd", libc::SIGTRAP)).or_else(seems_due)
        == Some(true)
        && !is_trap_blocked(tid)
}

/// In `ppoll` and its like, ptrace gives the mask that is to come back, not the one in force.
fn is_trap_blocked(tid: u32) -> bool {
    let by_ptrace =
        || sys::signal_mask(tid).map_or(true, |mask| mask & signal_bit(libc::SIGTRAP) != 0);
    has_in_status(tid, "SigBlk", libc::SIGTRAP).unwrap_or_else(by_ptrace)
}

/// Runtimes fault on purpose, so a signal with a handler is the program's own business.
pub(super) fn is_fatal(tid: u32, signal: i32) -> bool {
    FAULTS.contains(&signal)
        && !["SigCgt", "SigIgn"].iter().any(|set| has_in_status(tid, set, signal) == Some(true))
}
