//! The kernel decides as a `clone` begins whether the child is traced. So a thread that was seized
//! in the middle of one may yet bring forth a thread, or a copy, that a trap would kill.

use std::{
    thread,
    time::{Duration, Instant},
};

use acctrace_symbols::Process;

use crate::BlockedCall;

/// By then a new thread is listed, and a fork has locked the memory that it copies.
const CLONE_TIME: Duration = Duration::from_millis(1);
/// Stands in for that where no processor times are shown.
const BLIND_TIME: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_millis(500);

/// Returns once each of these threads has slept, stopped, or run for longer than a `clone` takes.
pub(super) fn wait_out(seized: impl Iterator<Item = u32>) {
    let started = Instant::now();
    let mut busy: Vec<_> =
        seized.filter(|tid| may_be_cloning(*tid)).map(|tid| (tid, processor_time(tid))).collect();
    while !busy.is_empty() && started.elapsed() < PATIENCE {
        thread::sleep(CLONE_TIME / 4);
        busy.retain(|(tid, before)| {
            let has_run = match before.zip(processor_time(*tid)) {
                Some((before, now)) => now >= before + CLONE_TIME,
                None => started.elapsed() >= BLIND_TIME,
            };
            !has_run && may_be_cloning(*tid)
        });
    }
}

/// A child of `vfork` that is not traced runs in its parent's memory, and would die of a trap there.
/// False if one of these threads keeps waiting for such a child.
pub(super) fn wait_for_spawns(mut threads: Vec<u32>) -> bool {
    let started = Instant::now();
    let is_untraced =
        |child: u32| Process(child).status().is_ok_and(|status| status.tracer().is_none());
    loop {
        threads.retain(|tid| {
            // At our own stop for a birth it is in the same call, but its child is traced.
            let children =
                || std::fs::read_to_string(Process(*tid).entry(&format!("task/{tid}/children")));
            let has_untraced_child =
                |list: String| list.split_whitespace().flat_map(str::parse).any(is_untraced);
            BlockedCall::of(*tid).is_some_and(|call| call.bears_child())
                && may_be_cloning(*tid)
                && children().map_or(true, has_untraced_child)
        });
        if threads.is_empty() || started.elapsed() >= PATIENCE {
            return threads.is_empty();
        }
        thread::sleep(CLONE_TIME);
    }
}

fn may_be_cloning(tid: u32) -> bool {
    let status = Process(tid).status();
    status.is_ok_and(|status| matches!(status.state(), Some('R' | 'D')))
}

fn processor_time(tid: u32) -> Option<Duration> {
    let figures = Process(tid).read_line("schedstat").ok()?;
    let nanoseconds = figures.split(' ').next()?.parse().ok()?;
    (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
}
