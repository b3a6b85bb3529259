//! Writes through ptrace where `/proc/PID/mem` will not change code: in gVisor before 2025, and
//! on a Linux with `proc_mem.force_override`.

use std::{
    cell::Cell,
    io, thread,
    time::{Duration, Instant},
};

use acctrace_symbols::Process;

use crate::sys;

/// How long a thread has to stop before the next is asked too, and how long all have.
const TURN: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn is_needed_after(failure: &io::Error) -> bool {
    matches!(failure.raw_os_error(), Some(libc::EINVAL | libc::EIO))
}

/// The thread must be stopped.
pub(crate) fn write(tid: u32, address: u64, bytes: &[u8]) -> nix::Result<()> {
    let end = address.saturating_add(bytes.len() as u64);
    (address & !7..end).step_by(8).try_for_each(|start| {
        let mut word = sys::peek_word(tid, start)?.to_ne_bytes();
        for at in start.max(address)..end.min(start.saturating_add(8)) {
            word[(at - start) as usize] = bytes[(at - address) as usize];
        }
        sys::poke(tid, start, u64::from_ne_bytes(word))
    })
}

/// Finds a stopped thread in one process's memory.
pub(crate) struct Writers {
    process: Process,
    /// Children of `vfork`. Their parent cannot stop while they are there.
    pub(crate) guests: Vec<u32>,
    latest: Cell<u32>,
}

impl Writers {
    pub(crate) fn of(process: Process) -> Self {
        Self { process, guests: Vec::new(), latest: process.0.into() }
    }

    /// One that sees `word` at `address`, as one that has executed a program would not. It may be
    /// interrupted for this, and then shows up as stopped for no reason, and is resumed.
    pub(crate) fn find(&self, address: u64, word: u64) -> Option<u32> {
        let is_fit = |tid: &u32| sys::peek_word(*tid, address) == Ok(word);
        if is_fit(&self.latest.get()) {
            return Some(self.latest.get());
        }
        let (started, mut turns) = (Instant::now(), 0);
        while started.elapsed() < PATIENCE {
            let mut threads = self.process.threads().ok()?;
            threads.extend(&self.guests);
            if let Some(tid) = threads.iter().copied().find(is_fit) {
                self.latest.set(tid);
                return Some(tid);
            }
            if started.elapsed() >= TURN * turns {
                turns += 1;
                let is_running =
                    |tid: &u32| sys::registers(*tid).is_err() && Process(*tid).is_live();
                let asked = threads
                    .into_iter()
                    .filter(is_running)
                    .filter(|tid| sys::interrupt(*tid).is_ok());
                // With none to ask, one more look finds those that have just stopped.
                if asked.take(turns as usize).count() == 0 && turns > 1 {
                    return None;
                }
            }
            thread::sleep(Duration::from_micros(100));
        }
        None
    }
}
