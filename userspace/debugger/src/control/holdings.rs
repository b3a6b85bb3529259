//! The launches that are caught, and the requests that arrive. Every wait of the control thread
//! serves these, since a thread in a probe burns a processor until it is answered.

use std::{collections::VecDeque, os::fd::AsFd as _, sync::Arc, time::Duration};

use acctrace_model::gate::{HeldLaunch, LaunchGate};
use acctrace_ptrace::{AttachError, BlockedCall, CallError, Event, Warden};
use crossbeam_channel::Receiver;
use nix::{
    poll::{PollFd, PollFlags, ppoll},
    sys::eventfd::EventFd,
};

use super::{Request, Steer};

/// A launch that has left the probe and awaits its verdict.
pub(super) struct Pending {
    pub(super) held: HeldLaunch,
    /// Whether its thread stops right behind the probe. If not, it has gone on.
    pub(super) caught: Result<(), AttachError>,
    /// Its thread has stopped, or never will.
    pub(super) is_ready: bool,
}

pub(super) struct Holdings {
    /// `None` until there are probes.
    pub(super) gate: Option<Box<dyn LaunchGate>>,
    pub(super) warden: Warden,
    pub(super) pending: VecDeque<Pending>,
    pub(super) steering: VecDeque<Steer>,
    /// The outcome of the call in progress.
    pub(super) returned: Option<Result<(u64, u64), CallError>>,
    /// No thread is stopped any more.
    pub(super) detached: bool,
    /// Each with whether it is held.
    paused: Vec<(u32, bool)>,
    pub(super) when_idle: Option<Box<dyn FnOnce() + Send>>,
    inbox: Receiver<Request>,
    wake: Arc<EventFd>,
}

impl Holdings {
    pub(super) fn new(warden: Warden, inbox: Receiver<Request>, wake: Arc<EventFd>) -> Self {
        let (gate, pending, steering, returned, detached, paused, when_idle) = Default::default();
        Self { gate, warden, pending, steering, returned, detached, paused, when_idle, inbox, wake }
    }

    /// Sleeps until something arrives or `timeout` has passed, and takes in what has arrived.
    pub(super) fn wait(&mut self, timeout: Option<Duration>) {
        let sources = self.gate.iter().map(|gate| gate.ready()).chain([self.wake.as_fd()]);
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let _ = ppoll(&mut sources, timeout.map(Into::into), None);
        let _ = self.wake.read();
        while self.catch_next().is_some() {}
        while let Ok(request) = self.inbox.try_recv() {
            self.accept(request);
        }
    }

    fn catch_next(&mut self) -> Option<()> {
        let gate = self.gate.as_mut()?;
        let held = gate.next_held()?;
        let (pid, tid) = (held.launch.pid, held.launch.tid);
        // The stop is requested while the thread is still in the probe, so it lands right there.
        let caught = match gate.is_waiting(&held) {
            true => self.warden.catch(pid, tid, held.launch.time_ns),
            false => Err(AttachError::NoProcess(tid)),
        };
        if gate.release(&held) {
            self.pending.push_back(Pending { held, is_ready: caught.is_err(), caught });
        } else if caught.is_ok() {
            self.warden.release(tid);
        }
        Some(())
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Pause { pid, tid, done } => {
                // A thread that cannot be stopped runs on, and its load is reported as late.
                let is_held = BlockedCall::of(tid).is_none() && self.warden.hold(pid, tid).is_ok();
                self.paused.push((tid, is_held));
                drop(done);
            }
            Request::Unpause { tid } => {
                let index = self.paused.iter().position(|(paused, _)| *paused == tid);
                if let Some((_, true)) = index.map(|index| self.paused.swap_remove(index)) {
                    self.warden.release(tid);
                }
            }
            Request::WhenIdle(action) => self.when_idle = Some(action),
            Request::Steer(Steer::Warden(Event::Caught { tid, token })) => self
                .launches_of(tid)
                .for_each(|each| each.is_ready |= each.held.launch.time_ns <= token),
            // The id of a thread that has gone may pass to another, which never made those launches.
            Request::Steer(Steer::Warden(Event::Slipped { tid })) => {
                self.launches_of(tid).for_each(Pending::lose)
            }
            Request::Steer(Steer::Warden(Event::Returned(outcome))) => {
                self.returned = Some(outcome)
            }
            Request::Steer(steer) => self.steering.push_back(steer),
        }
    }

    fn launches_of(&mut self, tid: u32) -> impl Iterator<Item = &mut Pending> {
        self.pending.iter_mut().filter(move |pending| pending.held.launch.tid == tid)
    }

    pub(super) fn run_if_idle(&mut self) {
        let is_idle = self.pending.is_empty() && self.paused.is_empty();
        if let Some(action) = self.when_idle.take_if(|_| is_idle) {
            self.warden.settle();
            action();
        }
    }
}

impl Pending {
    pub(super) fn lose(&mut self) {
        (self.caught, self.is_ready) = (Err(AttachError::NoProcess(self.held.launch.tid)), true);
    }
}
