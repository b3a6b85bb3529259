//! The probes' side of `LaunchGate`.

use std::{
    os::fd::{AsFd as _, BorrowedFd},
    sync::{Arc, Mutex},
};

use acctrace_abi::{self as abi, Ticket};
use acctrace_model::{
    gate::{HeldLaunch, LaunchGate, Verdict},
    launch::Launch,
    pattern::Pattern,
    sync::lock,
};
use crossbeam_channel::{Receiver, Sender};
use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::{TracerError, maps::Shared, stream::Stream};

/// Launches reach the gate only while the `LaunchRing` is being drained.
pub struct ProbeGate {
    pub(crate) stream: Arc<Mutex<Stream>>,
    pub(crate) shared: Arc<Shared>,
    pub(crate) queue: GateQueue,
}

/// Launches that only ptrace can serve. Clones are the same queue.
#[derive(Clone)]
pub(crate) struct GateQueue {
    ends: (Sender<HeldLaunch>, Receiver<HeldLaunch>),
    bell: Arc<EventFd>,
}

impl GateQueue {
    /// It needs no limit of its own, since each of them has a ticket.
    pub(crate) fn new() -> Result<Self, TracerError> {
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
            .map_err(|errno| TracerError::during("wait for events")(errno.into()))?;
        Ok(Self { ends: crossbeam_channel::unbounded(), bell: bell.into() })
    }

    pub(crate) fn push(&self, held: HeldLaunch) {
        let _ = self.ends.0.send(held);
        let _ = self.bell.write(1);
    }
}

fn ticket(held: &HeldLaunch) -> Ticket {
    Ticket { time_ns: held.launch.time_ns, tid: held.launch.tid.into() }
}

impl LaunchGate for ProbeGate {
    fn ready(&self) -> BorrowedFd<'_> {
        self.queue.bell.as_fd()
    }

    fn next_held(&mut self) -> Option<HeldLaunch> {
        let _ = self.queue.bell.read();
        self.queue.ends.1.try_recv().ok()
    }

    fn is_waiting(&self, held: &HeldLaunch) -> bool {
        self.shared.is_waiting(ticket(held))
    }

    fn release(&mut self, held: &HeldLaunch) -> bool {
        let was_waiting = self.shared.end_wait(ticket(held));
        if !was_waiting {
            lock(&self.stream).abandon(held);
        }
        was_waiting
    }

    fn recall(&self, held: &HeldLaunch) -> Option<Verdict> {
        lock(&self.stream).recall(held)
    }

    fn remember(&mut self, held: &HeldLaunch, verdict: &Verdict) {
        lock(&self.stream).remember(held, verdict);
    }

    fn complete(&mut self, held: &HeldLaunch, launch: &mut Launch, is_stopped: bool) -> bool {
        lock(&self.stream).complete(held, launch, is_stopped)
    }

    fn set_stopped_process(&mut self, pid: Option<u32>) {
        self.shared.configure(|config| config.stopped_pid = pid.unwrap_or(0));
    }

    fn set_stopped_thread(&mut self, tid: Option<u32>) {
        self.shared.set_stopped_thread(tid.unwrap_or(0));
    }

    fn select(&mut self, patterns: &[Pattern]) {
        self.shared.configure(|config| config.flags &= !abi::HAS_CONDITION);
        lock(&self.stream).select(patterns);
    }

    fn disarm(&mut self) {
        let holds = abi::HOLD_UNKNOWN | abi::HOLD_MATCH | abi::HOLD_CALLS;
        self.shared.configure(|config| config.flags &= !holds);
    }
}
