//! Stops every thread of a process, as gently as each allows.

use std::time::{Duration, Instant};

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

/// Stops the threads that are not stopped yet, and notes the state of each in `process`.
/// Returns whether all are stopped; if not, it is worth calling again later.
pub(super) fn stop_threads(
    holdings: &mut Holdings,
    process: &StoppedProcess,
    patient: bool,
) -> bool {
    let pid = process.pid();
    let deadline = Instant::now() + if patient { STOP_PATIENCE } else { Duration::ZERO };
    let mut left_running;
    // A thread may start another before it stops.
    loop {
        let mut threads = Process(pid).threads().unwrap_or_default();
        threads.retain(|tid| !holdings.tracees.contains_key(tid));
        let before = holdings.tracees.len();
        left_running = seize_all(holdings, pid, &threads, deadline);
        if holdings.tracees.len() <= before || Instant::now() >= deadline {
            break;
        }
    }
    let seized = holdings.tracees.values().filter(|tracee| tracee.pid == pid).map(|tracee| {
        let registers = tracee.is_stopped().then(|| sys::registers(tracee.tid).ok()).flatten();
        let state = registers.map_or(ThreadState::Running("it has not stopped yet"), |registers| {
            ThreadState::Stopped(Box::new(registers))
        });
        (tracee.tid, state)
    });
    process.update(seized.chain(left_running).collect())
}

fn seize_all(
    holdings: &mut Holdings,
    pid: u32,
    threads: &[u32],
    deadline: Instant,
) -> Vec<(u32, ThreadState)> {
    let mut left_running = Vec::new();
    let mut seize = |holdings: &mut Holdings, tid, call: Option<BlockedCall>| {
        if call.is_some_and(|call| call.would_be_cut_short()) {
            left_running.push((tid, ThreadState::Running("a stop would cut its transfer short")));
        } else if let Err(error) = holdings.seize(pid, tid)
            && !matches!(error, AttachError::NoProcess(_))
        {
            left_running.push((tid, ThreadState::Running("acctrace cannot attach to it")));
        }
    };
    // A call that fails when stopped shows the failure if acctrace is killed before it has
    // repaired that. Stopping those threads one by one keeps this window to microseconds.
    let mut one_by_one = Vec::new();
    for &tid in threads {
        match BlockedCall::of(tid) {
            Some(call) if blocked::fails_when_stopped(call.number) => one_by_one.push(tid),
            call => seize(holdings, tid, call),
        }
    }
    wait_for_stops(holdings, threads, deadline);
    for tid in one_by_one {
        seize(holdings, tid, BlockedCall::of(tid));
        wait_for_stops(holdings, &[tid], deadline);
    }
    left_running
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
