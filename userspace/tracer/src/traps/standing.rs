//! The threads that stand at traps, and the counts of those that did not.

use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use acctrace_abi::{self as abi, Config, Counter, Ticket};
use acctrace_model::sync::lock;
use acctrace_ptrace::{PROBE_PATIENCE, Warden};
use foldhash::HashMap;

use crate::monotonic_ns;

pub(crate) struct Standing {
    pub(super) warden: Warden,
    pub(crate) config: Mutex<Config>,
    /// By thread and the time of its trap: a bit for each of its calls that is not dealt with.
    /// The launches of a list are a nanosecond apart.
    tickets: Mutex<HashMap<u32, (u64, u64)>>,
    counters: [AtomicU64; abi::COUNTERS as usize],
}

impl Standing {
    pub(super) fn new(warden: Warden, flags: u32) -> Self {
        let (config, (tickets, counters)) =
            (Config { flags, ..Config::default() }, Default::default());
        Self { warden, config: config.into(), tickets, counters }
    }

    pub(super) fn has(&self, flag: u32) -> bool {
        lock(&self.config).flags & flag != 0
    }

    /// Whether a thread that met a trap at that time is still there, unless it was answered.
    pub(super) fn is_fresh(&self, time_ns: u64) -> bool {
        monotonic_ns().saturating_sub(time_ns) < PROBE_PATIENCE.as_nanos() as u64
            && self.has(abi::HOLD_CALLS)
    }

    /// The thread goes on when the waits of all its calls, of 64 at most, have been ended.
    pub(super) fn hold(&self, tid: u32, time_ns: u64, calls: usize) {
        lock(&self.tickets).insert(tid, (time_ns, u64::MAX >> (u64::BITS as usize - calls)));
    }

    pub(crate) fn is_waiting(&self, ticket: Ticket) -> bool {
        let held = lock(&self.tickets).get(&(ticket.tid as u32)).copied();
        held.is_some_and(|(since_ns, open)| {
            open & bit(ticket, since_ns) != 0 && self.is_fresh(since_ns)
        })
    }

    pub(crate) fn end_wait(&self, ticket: Ticket) -> bool {
        let (tid, was_waiting) = (ticket.tid as u32, self.is_waiting(ticket));
        let mut tickets = lock(&self.tickets);
        let Some((since_ns, open)) = tickets.get_mut(&tid) else { return false };
        *open &= !bit(ticket, *since_ns);
        if *open == 0 {
            self.warden.pass(tid, *since_ns);
            tickets.remove(&tid);
        }
        was_waiting
    }

    pub(crate) fn passes_during_stop(&self, pid: u32) -> bool {
        let passes = ![0, pid].contains(&lock(&self.config).stopped_pid);
        self.count(Counter::PassedDuringStop, passes.into());
        passes
    }

    pub(super) fn count(&self, counter: Counter, more: u64) {
        self.counters[counter as usize].fetch_add(more, Relaxed);
    }

    pub(crate) fn counted(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].load(Relaxed)
    }
}

fn bit(ticket: Ticket, since_ns: u64) -> u64 {
    let index = ticket.time_ns.checked_sub(since_ns).and_then(|index| index.try_into().ok());
    index.and_then(|index| 1u64.checked_shl(index)).unwrap_or(0)
}
