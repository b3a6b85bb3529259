//! The meeting point of probes and debugger: threads that wait at a launch.

use std::{os::fd::BorrowedFd, sync::Arc, time::Duration};

use crate::{backend::HandleType, kernel::Kernel, launch::Launch, pattern::Pattern};

/// A launch whose thread waits in the probe, because its handle is unknown or matches.
#[derive(Debug, Clone)]
pub struct HeldLaunch {
    pub launch: Launch,
    pub handle_type: &'static HandleType,
    /// An address in the code of the runtime that was called.
    pub probe_address: u64,
    /// The gate's own name for the handle.
    pub key: [u64; 3],
}

/// What to remember about a handle.
#[derive(Debug, Clone)]
pub struct Verdict {
    pub kernel: Arc<Kernel>,
    pub matches: bool,
    /// After this long the handle counts as unknown again.
    pub expires: Option<Duration>,
}

pub trait LaunchGate: Send {
    /// Becomes readable when `next_held` has something.
    fn ready(&self) -> BorrowedFd<'_>;
    fn next_held(&mut self) -> Option<HeldLaunch>;
    fn is_waiting(&self, held: &HeldLaunch) -> bool;
    /// Lets the thread leave the probe. False when it had already given up and gone on.
    fn release(&mut self, held: &HeldLaunch) -> bool;
    fn recall(&self, held: &HeldLaunch) -> Option<Verdict>;
    fn remember(&mut self, held: &HeldLaunch, verdict: &Verdict);
    /// Adds to a launch what could only be found once it had its name, and says whether it is
    /// wanted. `is_stopped` says that its thread still stands at the call.
    fn complete(&mut self, _held: &HeldLaunch, _launch: &mut Launch, _is_stopped: bool) -> bool {
        true
    }
    /// While set, matching launches of other processes are counted and not held.
    fn set_stopped_process(&mut self, pid: Option<u32>);
    /// While set along with a process, this thread's calls are the debugger's own, and go unseen.
    fn set_stopped_thread(&mut self, _tid: Option<u32>) {}
    /// From now on these patterns alone decide which launches match, and with none, none does.
    fn select(&mut self, _patterns: &[Pattern]) {}
    /// From now on no launch is held.
    fn disarm(&mut self);
}
