//! The threads that are under ptrace, and why. Every wait of the ptrace thread serves these, since
//! a thread in a probe burns a processor until it is answered.

use std::{
    collections::{BTreeMap, VecDeque, btree_map::Entry},
    os::fd::AsFd as _,
    sync::Arc,
    time::Duration,
};

use acctrace_model::gate::{HeldLaunch, LaunchGate};
use crossbeam_channel::Receiver;
use nix::{
    poll::{PollFd, PollFlags, ppoll},
    sys::eventfd::EventFd,
};

use super::{Request, Steer};
use crate::{
    AttachError,
    blocked::BlockedCall,
    tracee::{State, Tracee},
};

/// A launch that has left the probe and awaits its verdict.
pub(super) struct Pending {
    pub(super) held: HeldLaunch,
    /// Whether its thread stops right behind the probe. If not, it has gone on.
    pub(super) caught: Result<(), AttachError>,
}

pub(super) struct Holdings {
    pub(super) gate: Box<dyn LaunchGate>,
    pub(super) tracees: BTreeMap<u32, Tracee>,
    pub(super) pending: VecDeque<Pending>,
    pub(super) steering: VecDeque<Steer>,
    /// The process whose threads all stay stopped.
    pub(super) stopped_pid: Option<u32>,
    /// No thread is stopped any more.
    pub(super) detached: bool,
    paused: Vec<u32>,
    when_idle: Option<Box<dyn FnOnce() + Send>>,
    inbox: Receiver<Request>,
    wake: Arc<EventFd>,
}

impl Holdings {
    pub(super) fn new(
        gate: Box<dyn LaunchGate>,
        inbox: Receiver<Request>,
        wake: Arc<EventFd>,
    ) -> Self {
        Self {
            gate,
            tracees: BTreeMap::new(),
            pending: VecDeque::new(),
            steering: VecDeque::new(),
            stopped_pid: None,
            detached: false,
            paused: Vec::new(),
            when_idle: None,
            inbox,
            wake,
        }
    }

    /// Sleeps until something arrives or `timeout` has passed, and takes in what has arrived.
    pub(super) fn wait(&mut self, timeout: Option<Duration>) {
        let mut sources =
            [self.gate.ready(), self.wake.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = ppoll(&mut sources, timeout.map(Into::into), None);
        let _ = self.wake.read();
        while let Some(held) = self.gate.next_held() {
            self.catch(held);
        }
        while let Ok(request) = self.inbox.try_recv() {
            self.accept(request);
        }
    }

    /// A short `wait` that grows with the time already spent waiting.
    pub(super) fn nap(&mut self, waited: Duration) {
        self.wait(Some((waited / 4).clamp(Duration::from_micros(20), Duration::from_millis(5))));
    }

    fn catch(&mut self, held: HeldLaunch) {
        // The stop is requested while the thread is still in the probe, so it lands right there.
        let caught = match self.gate.is_waiting(&held) {
            true => self.seize(held.launch.pid, held.launch.tid),
            false => Err(AttachError::NoProcess(held.launch.tid)),
        };
        if self.gate.release(&held) {
            self.pending.push_back(Pending { held, caught });
        }
    }

    pub(super) fn seize(&mut self, pid: u32, tid: u32) -> Result<(), AttachError> {
        if self.tracees.get_mut(&tid).is_some_and(|tracee| tracee.poll() == State::Gone) {
            self.tracees.remove(&tid);
            lose_launches_of(tid, &mut self.pending);
        }
        match self.tracees.entry(tid) {
            _ if self.detached => return Err(AttachError::NoProcess(tid)),
            Entry::Vacant(entry) => drop(entry.insert(Tracee::seize(pid, tid)?)),
            Entry::Occupied(_) => {}
        }
        Ok(())
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Pause { pid, tid, done } => {
                self.paused.push(tid);
                if BlockedCall::of(tid).is_none() {
                    // A thread that cannot be stopped runs on, and its load is reported as late.
                    let _ = self.seize(pid, tid);
                }
                drop(done);
            }
            Request::Unpause { tid } => {
                if let Some(index) = self.paused.iter().position(|paused| *paused == tid) {
                    self.paused.swap_remove(index);
                }
            }
            Request::WhenIdle(action) => self.when_idle = Some(action),
            Request::Steer(steer) => self.steering.push_back(steer),
        }
    }

    /// Notices stops and exits, and detaches from each thread that has no reason to stay.
    pub(super) fn settle(&mut self) {
        let Self { tracees, pending, paused, stopped_pid, detached, .. } = self;
        tracees.retain(|tid, tracee| {
            let has_reason = *stopped_pid == Some(tracee.pid)
                || paused.contains(tid)
                || pending.iter().any(|pending| pending.held.launch.tid == *tid);
            if tracee.poll() == State::Gone {
                lose_launches_of(*tid, pending);
                return false;
            }
            (has_reason && !*detached) || !tracee.try_detach()
        });
    }

    pub(super) fn is_running(&self, tid: u32) -> bool {
        self.tracees.get(&tid).is_some_and(|tracee| tracee.state == State::Running)
    }

    pub(super) fn any_running(&self) -> bool {
        self.tracees.values().any(|tracee| tracee.state == State::Running)
    }

    pub(super) fn run_if_idle(&mut self) {
        if let Some(action) = self.when_idle.take_if(|_| self.tracees.is_empty()) {
            action();
        }
    }
}

/// The id of a thread that has gone may pass to another, which never made those launches.
fn lose_launches_of(tid: u32, pending: &mut VecDeque<Pending>) {
    for lost in pending.iter_mut().filter(|pending| pending.held.launch.tid == tid) {
        lost.caught = Err(AttachError::NoProcess(tid));
    }
}
