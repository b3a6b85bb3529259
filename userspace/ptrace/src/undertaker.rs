//! An exec waits until the tracer has reaped the process's other threads, and a seize waits for
//! that exec. So while a seize is stuck, another thread does the reaping.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

use acctrace_symbols::Process;

use crate::sys;

const PERIOD: Duration = Duration::from_millis(10);

/// The process of the seize in progress, or 0.
static SEIZING: AtomicU32 = AtomicU32::new(0);
static HAS_REAPED: AtomicBool = AtomicBool::new(false);
static UNDERTAKER: LazyLock<Option<Thread>> = LazyLock::new(|| {
    let spawned = thread::Builder::new().name("undertaker".into()).spawn(work);
    spawned.ok().map(|handle| handle.thread().clone())
});

/// Ahead of the first seize, for which a target waits.
pub(crate) fn start() {
    LazyLock::force(&UNDERTAKER);
}

pub(crate) fn seize(pid: u32, tid: u32) -> nix::Result<()> {
    SEIZING.store(pid, SeqCst);
    UNDERTAKER.iter().for_each(Thread::unpark);
    let result = sys::seize(tid);
    SEIZING.store(0, SeqCst);
    result
}

/// Whether threads have gone without a report since the last call.
pub(crate) fn has_reaped() -> bool {
    HAS_REAPED.swap(false, SeqCst)
}

fn work() {
    loop {
        thread::sleep(PERIOD);
        let pid @ 1.. = SEIZING.load(SeqCst) else {
            thread::park();
            continue;
        };
        for tid in Process(pid).threads().unwrap_or_default() {
            if tid != pid && !Process(tid).is_live() {
                HAS_REAPED.store(true, SeqCst);
                sys::reap_for_other_thread(tid);
            }
        }
    }
}
