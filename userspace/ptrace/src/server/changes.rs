//! What the kernel reports about threads.

use std::{collections::BTreeSet, time::Instant};

use super::{Server, signals::is_trap_due, thread::Thread};
use crate::{
    sys::{self, Change, Run},
    tracee::State,
};

impl Server {
    pub(super) fn collect_changes(&mut self) {
        let mut seen = BTreeSet::new();
        while let Ok(Some((tid, change))) = sys::peek(None) {
            // One that is left unconsumed hides those behind it.
            if !seen.insert(tid) {
                return self.look_at_each_thread();
            }
            self.on_change(tid, change);
        }
    }

    /// Also finds the threads that went without a report.
    pub(super) fn look_at_each_thread(&mut self) {
        self.look_at(self.threads.keys().copied().collect());
    }

    /// An exec by a thread that is not traced takes a main thread away without a report.
    pub(super) fn look_at_main_threads(&mut self) {
        let is_main = |(tid, thread): (&u32, &Thread)| (*tid == thread.tracee.pid).then_some(*tid);
        self.look_at(self.threads.iter().filter_map(is_main).collect());
    }

    fn look_at(&mut self, threads: Vec<u32>) {
        for tid in threads {
            match sys::peek(Some(tid)) {
                Ok(Some((_, change))) => self.on_change(tid, change),
                Ok(None) if !self.threads.get(&tid).is_some_and(|t| t.tracee.was_replaced()) => {}
                _ => self.on_gone(tid),
            }
        }
    }

    fn on_change(&mut self, tid: u32, change: Change) {
        let Change::Stopped(status) = change else { return self.on_exit(tid) };
        self.last_change = Instant::now();
        let event = status >> 8;
        if event == libc::PTRACE_EVENT_EXEC {
            return self.on_exec(tid);
        }
        let Some(thread) = self.threads.get_mut(&tid) else {
            sys::consume_stop(tid);
            self.newborn.insert(tid, Instant::now());
            return;
        };
        if thread.tracee.is_stopped() {
            return;
        }
        thread.tracee.on_stop(status);
        thread.awaits_trap = false;
        self.gentle.forget(tid);
        // Our interrupt overtakes a trap that has happened already, and must not leave it queued.
        let may_trap = thread.is_armed() || self.followed.contains_key(&thread.host);
        let seems_due = || {
            let address = sys::registers(tid).ok()?.rip;
            let is_behind_trap = self.followed.get(&thread.host)?.explains(address.wrapping_sub(1));
            Some(thread.detour.as_ref().map_or(is_behind_trap, |detour| detour.has_run(address)))
        };
        if event == libc::PTRACE_EVENT_STOP && may_trap && is_trap_due(tid, seems_due) {
            thread.was_stepping |= thread.tracee.is_stepping;
            thread.must_stop_anew |= thread.tracee.state == State::Suspended;
            thread.tracee.run(Run::Freely);
            (thread.tracee.is_interrupted, thread.awaits_trap) = (true, true);
            return;
        }
        if let libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE = event
        {
            self.on_birth(tid);
        }
        if may_trap && let Ok(registers) = sys::registers(tid) {
            self.on_stop_among_traps(tid, registers);
        }
        self.tend_call(tid);
    }

    fn tend_call(&mut self, tid: u32) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let Some(call) = &mut thread.call else { return };
        if let Some(outcome) = call.on_stop(&mut thread.tracee) {
            let kind = call.kind;
            (thread.passing, thread.call) = (thread.passing_before_call, None);
            self.on_return(tid, kind, outcome);
        }
    }
}
