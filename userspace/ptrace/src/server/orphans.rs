//! Newborns that no parent reports, because it was killed as it forked or is starved of time.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use acctrace_symbols::Process;

use super::{Code, Original, Server, followed::Followed};
use crate::sys;

/// A newborn stops before its parent reports it, and waits this long for that.
const ORPHAN_AGE: Duration = Duration::from_millis(500);
/// The same while the parent's process lives. An exec in it may have ended the parent.
const LATE_PARENT_AGE: Duration = Duration::from_secs(5);
const MAX_BEQUEATHED_TRAPS: usize = 1 << 14;

/// The traps of the latest processes that are no longer followed. An orphan may have copies.
#[derive(Default)]
pub(super) struct Bequest {
    traps: VecDeque<(u64, Original)>,
    latest: Option<Instant>,
}

impl Bequest {
    pub(super) fn add(&mut self, process: &Followed) {
        self.traps.extend(process.originals());
        self.traps.drain(..self.traps.len().saturating_sub(MAX_BEQUEATHED_TRAPS));
        self.latest = process.originals().next().map(|_| Instant::now()).or(self.latest);
    }
}

impl Server {
    pub(super) fn adopt_orphans(&mut self) {
        let due = self.newborn.iter().filter(|(tid, since)| {
            since.elapsed() >= ORPHAN_AGE
                && (since.elapsed() >= LATE_PARENT_AGE || self.kin_of(**tid).is_none())
        });
        let due = Vec::from_iter(due.map(|(tid, _)| *tid));
        if !due.is_empty() {
            // It may be the warden that has been late.
            self.collect_changes();
        }
        for tid in due {
            if self.newborn.contains_key(&tid) {
                self.adopt_orphan(tid);
            }
        }
    }

    /// Whether a newborn waits, or one with traps may be on the way to its first stop.
    pub(super) fn has_newborn(&self) -> bool {
        // The kernel says only whether there is any tracee, so other threads hide such a one.
        let patience = if self.threads.is_empty() { LATE_PARENT_AGE } else { ORPHAN_AGE };
        let may_have_traps = self.bequest.latest.is_some_and(|at| at.elapsed() < patience);
        !self.newborn.is_empty() || (may_have_traps && sys::has_tracees())
    }

    fn adopt_orphan(&mut self, tid: u32) {
        let is_thread = Process(tid).status().is_ok_and(|it| it.number("Tgid") != Some(tid));
        let shares_memory = |kin: &u32| is_thread || Process(tid).shares_memory_with(Process(*kin));
        let kin = self.kin_of(tid).filter(shares_memory);
        if let Some(thread) = kin.and_then(|kin| self.threads.get(&kin)) {
            return self.adopt(thread.host, tid, true);
        }
        // Nothing says whose copy it is, but a trap is taken out only where its code is found.
        if let Ok(code) = Code::open(Process(tid)) {
            let present = self.followed.values().flat_map(Followed::originals);
            for (address, original) in present.chain(self.bequest.traps.iter().copied()) {
                code.restore(address, original);
            }
        }
        self.adopt(tid, tid, false);
    }

    /// A traced thread of the newborn's own process, or else of its parent.
    fn kin_of(&self, newborn: u32) -> Option<u32> {
        let status = Process(newborn).status().ok()?;
        let pid = status.number("Tgid").filter(|pid| *pid != newborn).or(status.number("PPid"))?;
        // A main thread that has exited has no memory to compare.
        let tracees = self.threads.values().map(|thread| &thread.tracee);
        tracees.filter(|it| it.pid == pid).map(|it| it.tid).max_by_key(|tid| *tid != pid)
    }
}
