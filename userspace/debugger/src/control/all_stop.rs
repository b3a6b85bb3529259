//! Stops every thread of a process, as gently as each allows.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use acctrace_symbols::Process;

use super::holdings::Holdings;
use crate::{
    AttachError, StoppedProcess,
    blocked::{self, BlockedCall},
    host::ThreadState,
    sys,
    tracee::State,
};

/// A thread that takes longer is stuck in the kernel, and is shown as running.
const STOP_PATIENCE: Duration = Duration::from_millis(500);
/// A running thread may be in the middle of a transfer, which only shows when it next sleeps.
const OBSERVATION: Duration = Duration::from_millis(5);
const IN_TRANSFER: &str = "a stop would cut its transfer short";

/// The stop of one process.
#[derive(Default)]
pub(super) struct AllStop {
    /// The threads that were not seized, with the reason.
    left_running: BTreeMap<u32, &'static str>,
    begun: bool,
    complete: bool,
}

impl AllStop {
    /// Stops the threads that are not stopped yet, and notes the state of each in `process`.
    /// Only the first call waits for them.
    pub(super) fn advance(&mut self, holdings: &mut Holdings, process: &StoppedProcess) {
        if self.complete {
            return;
        }
        let pid = process.pid();
        let deadline = Instant::now() + if self.begun { Duration::ZERO } else { STOP_PATIENCE };
        self.begun = true;
        // A thread may start another before it stops.
        loop {
            let mut threads = Process(pid).threads().unwrap_or_default();
            threads.retain(|tid| !holdings.tracees.contains_key(tid));
            self.left_running.retain(|tid, _| threads.contains(tid));
            let before = holdings.tracees.len();
            self.seize_all(holdings, pid, threads, deadline);
            if holdings.tracees.len() <= before || Instant::now() >= deadline {
                break;
            }
        }
        let seized = holdings.tracees.values().filter(|tracee| tracee.pid == pid).map(|tracee| {
            let registers = tracee.is_stopped().then(|| sys::registers(tracee.tid).ok()).flatten();
            let stopped = registers.map(|registers| ThreadState::Stopped(Box::new(registers)));
            (tracee.tid, stopped.unwrap_or(ThreadState::Running("it has not stopped yet")))
        });
        let others = (self.left_running.iter())
            .filter(|(tid, _)| !holdings.tracees.contains_key(tid))
            .map(|(tid, reason)| (*tid, ThreadState::Running(reason)));
        self.complete = process.update(seized.chain(others).collect());
    }

    fn seize_all(
        &mut self,
        holdings: &mut Holdings,
        pid: u32,
        threads: Vec<u32>,
        deadline: Instant,
    ) {
        let started = Instant::now();
        let (mut undecided, mut one_by_one) = (threads.clone(), Vec::new());
        while !undecided.is_empty() {
            let observing = Instant::now() < deadline.min(started + OBSERVATION);
            for tid in std::mem::take(&mut undecided) {
                match BlockedCall::of(tid) {
                    None if observing && !self.left_running.contains_key(&tid) => {
                        undecided.push(tid)
                    }
                    Some(call) if call.would_be_cut_short() => {
                        self.seize(holdings, pid, tid, Some(call))
                    }
                    Some(call) if blocked::fails_when_stopped(call.number) => one_by_one.push(tid),
                    call => self.seize(holdings, pid, tid, call),
                }
            }
            holdings.nap(started.elapsed());
        }
        wait_for_stops(holdings, &threads, deadline);
        // A call that fails when stopped shows the failure if acctrace is killed before it has
        // repaired that. Stopping those threads one by one keeps this window to microseconds.
        for tid in one_by_one {
            self.seize(holdings, pid, tid, BlockedCall::of(tid));
            wait_for_stops(holdings, &[tid], deadline);
        }
    }

    /// A thread that was seen in a transfer is spared until it is seen in another call.
    fn seize(&mut self, holdings: &mut Holdings, pid: u32, tid: u32, call: Option<BlockedCall>) {
        let was_in_transfer = self.left_running.remove(&tid) == Some(IN_TRANSFER);
        if call.map_or(was_in_transfer, |call| call.would_be_cut_short()) {
            self.left_running.insert(tid, IN_TRANSFER);
        } else if let Err(AttachError::Held { .. } | AttachError::NotPermitted(_)) =
            holdings.seize(pid, tid)
        {
            self.left_running.insert(tid, "acctrace cannot attach to it");
        }
    }
}

fn wait_for_stops(holdings: &mut Holdings, threads: &[u32], deadline: Instant) {
    let started = Instant::now();
    let mut waiting = threads.to_vec();
    loop {
        waiting.retain(|tid| {
            holdings.tracees.get_mut(tid).is_some_and(|tracee| tracee.poll() == State::Running)
        });
        if waiting.is_empty() || Instant::now() >= deadline {
            return;
        }
        holdings.nap(started.elapsed());
    }
}
