//! No thread waits for ever for a client that is slow, suspended or dead.

use std::{collections::BTreeMap, time::Instant};

use acctrace_symbols::Process;

use super::{Server, relay::Relay, thread::Thread};
use crate::{BlockedCall, Event, Listener, Owner, PROBE_PATIENCE, PlantError};

/// While the client is not answering: how many hits it has missed at each address.
pub(super) type Deafness = Option<BTreeMap<u64, u64>>;
const MAX_MISSED_PLACES: usize = 1 << 16;

impl Server {
    /// Has the thread wait for the owner's answer.
    pub(super) fn report(&mut self, tid: u32, owner: Owner, event: Event) {
        if let (Owner::Probes, Some(missed)) = (owner, &mut self.deafness) {
            if let Event::Probed { registers, .. } = event
                && missed.len() < MAX_MISSED_PLACES
            {
                *missed.entry(registers.rip).or_default() += 1;
            }
            return;
        }
        if let Some(thread) = self.threads.get_mut(&tid) {
            (thread.waits_for[owner as usize], thread.waiting_since) = (true, Instant::now());
            self.tell(Listener::Traps(owner), event);
        }
    }

    pub(super) fn on_sign_of_life(&mut self) {
        if let Some(hits) = self.deafness.take() {
            self.tell(Listener::Traps(Owner::Probes), Event::Missed { hits });
        }
    }

    pub(super) fn enforce_limits(&mut self) {
        for thread in self.threads.values_mut() {
            if thread.waits_for[Owner::Probes as usize]
                && thread.waiting_since.elapsed() >= PROBE_PATIENCE
            {
                thread.dismiss(Owner::Probes);
                self.deafness.get_or_insert_default();
            }
        }
        if self.are_holds_brief {
            self.end_old_holds();
        }
        let is_overdue = |thread: &Thread| {
            (thread.holds > 0 || thread.waits_for[Owner::Session as usize])
                && self.limit.is_some_and(|limit| {
                    thread.waiting_since.elapsed() >= limit.max(PROBE_PATIENCE)
                })
        };
        let has_expired = match &self.stop {
            Some(stop) => stop.deadline.is_some_and(|deadline| Instant::now() >= deadline),
            None => self.threads.values().any(is_overdue),
        };
        if has_expired {
            self.tell(Listener::Control, Event::Expired);
            self.leave();
        }
    }

    fn end_old_holds(&mut self) {
        let mut freed = Vec::new();
        for (tid, thread) in self.threads.iter_mut().filter(|(_, thread)| thread.holds > 0) {
            if thread.call.is_none() && thread.waiting_since.elapsed() >= PROBE_PATIENCE {
                (thread.holds, thread.catch) = (0, None);
                freed.push(*tid);
            }
        }
        freed.into_iter().for_each(|tid| self.tell(Listener::Control, Event::Slipped { tid }));
    }

    /// Without privileges, no trap can be taken out of the child of a process that is not dumpable.
    pub(super) fn leave_sealed_processes(&mut self) {
        let is_sealed = |pid: &u32| {
            let refusal = std::fs::File::open(Process(*pid).entry("mem")).err();
            refusal.is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
                && Process(*pid).is_live()
        };
        let owned = self.followed.iter().filter(|(_, process)| process.is_owned());
        let owners = owned
            .filter(|(pid, _)| is_sealed(pid))
            .flat_map(|(pid, process)| process.owners().map(|owner| (*pid, owner)));
        for (pid, owner) in owners.collect::<Vec<_>>() {
            self.unfollow(pid, owner);
            self.tell(
                Listener::Traps(owner),
                Event::Unplanted { pid, address: 0, error: PlantError::Sealed },
            );
        }
    }

    pub(super) fn leave(&mut self) {
        self.is_leaving = true;
        for pid in self.followed.keys().copied().collect::<Vec<_>>() {
            Owner::ALL.into_iter().for_each(|owner| self.unfollow(pid, owner));
        }
        self.end_stop();
        self.threads.values_mut().for_each(|thread| (thread.holds, thread.catch) = (0, None));
    }

    /// Exiting detaches without a stop, which spares a transfer. That is safe for a thread that
    /// cannot be on its way from a trap, nor forking a child that has one.
    pub(super) fn may_exit(&self) -> bool {
        let is_safe = |thread: &Thread| {
            let tid = thread.tracee.tid;
            let is_at_rest = || {
                BlockedCall::of(tid).is_some_and(|call| call.would_be_cut_short())
                    || !Process(tid).is_live()
            };
            thread.call.is_none()
                && !thread.tracee.is_stopped()
                && (!self.followed.contains_key(&thread.host)
                    || (!thread.is_armed() && is_at_rest()))
        };
        let is_settled = |thread: &Thread| {
            !thread.tracee.is_interrupted || self.last_change.elapsed() >= super::DETACH_PATIENCE
        };
        !self.has_newborn()
            && !self.relays.values().any(Relay::is_debugging)
            && self.threads.values().all(|thread| is_safe(thread) && is_settled(thread))
    }
}
