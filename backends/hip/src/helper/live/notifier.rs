//! Has acctrace poll when the library has events, and now and then while an end is awaited.

use std::{
    fs::File,
    io::Read as _,
    os::fd::{AsFd as _, OwnedFd},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use acctrace_helper::{Outcome, Waker};
use nix::poll::{PollFd, PollFlags, poll};

pub(super) const TICK: Duration = Duration::from_millis(20);

pub(super) struct Notifier(Arc<AtomicBool>);

impl Notifier {
    pub(super) fn start(pipe: OwnedFd, waker: Waker) -> Outcome<Self> {
        let (mut pipe, ticks) = (File::from(pipe), Arc::new(AtomicBool::new(false)));
        let shared = Arc::downgrade(&ticks);
        let listen = move || {
            while let Some(ticks) = shared.upgrade().map(|ticks| ticks.load(Relaxed)) {
                let mut wanted = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
                let is_marked = poll(&mut wanted, TICK.as_millis() as u16).is_ok_and(|it| it > 0);
                // It is emptied before the events are fetched, so that none is missed.
                if is_marked && matches!(pipe.read(&mut [0; 4096]), Ok(0)) {
                    return;
                }
                if is_marked || ticks {
                    waker.wake();
                }
            }
        };
        let started = thread::Builder::new().name("notifier".into()).spawn(listen);
        started.map(|_| Self(ticks)).map_err(|error| format!("cannot start a thread: {error}"))
    }

    pub(super) fn tick(&self, is_wanted: bool) {
        self.0.store(is_wanted, Relaxed);
    }
}
