//! Threads and processes that come and go: clone, fork, exec and exit.

use acctrace_symbols::Process;

use super::{Server, followed::Followed, thread::Thread};
use crate::{
    CallError, Event, Listener, Owner, Traps, sys,
    tracee::{State, Tracee},
};

impl Server {
    pub(super) fn on_birth(&mut self, parent: u32) {
        let host = self.threads.get(&parent).map(|thread| thread.host);
        if let (Some(host), Ok(tid)) = (host, sys::event_thread(parent)) {
            self.adopt(host, tid, shares_memory(parent, tid));
        }
    }

    pub(super) fn adopt(&mut self, host: u32, tid: u32, shares_memory: bool) {
        let state = self.newborn.remove(&tid).map_or(State::Running, |_| State::Stopped);
        let status = Process(tid).status().ok();
        // One that was taken for an orphan may have been let go already.
        let status = status.filter(|status| status.number("TracerPid") != Some(0));
        let Some(pid) = status.and_then(|status| status.number("Tgid")) else { return };
        if self.threads.contains_key(&tid) {
            return;
        }
        let mut thread = Thread::new(Tracee::new(pid, tid, state));
        // The kernel stops it before its first instruction.
        thread.tracee.is_interrupted = state == State::Running;
        let is_copy = pid == tid && !shares_memory;
        thread.host = if is_copy { pid } else { host };
        if let Some(process) = self.followed.get_mut(&host).filter(|_| thread.is_guest()) {
            process.code.writers.guests.push(tid);
        }
        self.threads.insert(tid, thread);
        if let Some(parent) = self.followed.get(&host).filter(|_| is_copy)
            && let Ok(mut child) = parent.clean_copy(Process(pid))
            && let Some(traps) = parent.traps(Owner::Probes)
        {
            child.want(Owner::Probes, Some(traps.clone()));
            self.followed.insert(pid, child);
            self.apply_traps(pid);
            self.report(pid, Owner::Probes, Event::Forked { parent: host, pid });
        }
    }

    /// The thread that executed has taken the main thread's id, and all others are gone.
    pub(super) fn on_exec(&mut self, pid: u32) {
        sys::consume_stop(pid);
        let host = self.threads.get(&pid).map_or(pid, |thread| thread.host);
        let owners = self.followed.get(&host).into_iter().flat_map(Followed::owners);
        let owners: Vec<_> =
            owners.filter(|owner| host == pid || *owner == Owner::Probes).collect();
        let of_process = self.threads.values().filter(|thread| thread.tracee.pid == pid);
        for tid in of_process.map(|thread| thread.tracee.tid).collect::<Vec<_>>() {
            self.threads.entry(tid).and_modify(|thread| thread.is_steered = false);
            self.forget_thread(tid);
        }
        self.depart(pid);
        self.threads.insert(pid, Thread::new(Tracee::new(pid, pid, State::Stopped)));
        if !owners.is_empty()
            && let Ok(mut process) = Followed::open(Process(pid))
        {
            owners.iter().for_each(|owner| process.want(*owner, Some(Traps::default())));
            self.followed.insert(pid, process);
            owners.into_iter().for_each(|owner| self.report(pid, owner, Event::Executed { pid }));
        }
    }

    pub(super) fn on_exit(&mut self, tid: u32) {
        // Reaping our own child would take its exit status from whoever started it.
        let status = self.signals.is_none().then(|| Process(tid).status().ok()).flatten();
        let is_our_child = status.is_some_and(|status| {
            [status.number("Tgid"), status.number("PPid")] == [Some(tid), Some(std::process::id())]
        });
        if !is_our_child {
            sys::reap(tid);
        }
        self.on_gone(tid);
    }

    pub(super) fn on_gone(&mut self, tid: u32) {
        self.newborn.remove(&tid);
        let Some(pid) = self.forget_thread(tid) else { return };
        // A thread that executes loses its own id before the exec is reported.
        let is_over = self.threads.values().all(|thread| thread.tracee.pid != pid)
            && (tid == pid || !Process(pid).live_thread().is_live());
        if let Some(process) = self.followed.get(&pid).filter(|_| is_over) {
            for owner in process.owners().collect::<Vec<_>>() {
                self.tell(Listener::Traps(owner), Event::Exited { pid });
            }
            self.depart(pid);
        }
    }

    /// Returns its process.
    fn forget_thread(&mut self, tid: u32) -> Option<u32> {
        let thread = self.threads.remove(&tid)?;
        self.gentle.forget(tid);
        // A driver's debugging ends with the program.
        self.relays.remove(&tid);
        if let Some(process) = self.followed.get_mut(&thread.host) {
            process.code.writers.guests.retain(|guest| *guest != tid);
        }
        if let (Some(detour), Some(process)) = (thread.detour, self.followed.get_mut(&thread.host))
        {
            detour.abandon(process);
        }
        if let Some(call) = &thread.call {
            self.on_return(tid, call.kind, Err(CallError::Lost));
        }
        if thread.holds > 0 {
            self.tell(Listener::Control, Event::Slipped { tid });
        }
        if thread.is_steered {
            self.tell(Listener::Traps(Owner::Session), Event::ThreadExited { tid });
        }
        if self.stop.as_ref().is_some_and(|stop| stop.tid == tid) {
            self.lose_stop();
        }
        Some(thread.tracee.pid)
    }

    /// The process has left its memory, in which a child of `vfork` may live on.
    fn depart(&mut self, pid: u32) {
        let Some(mut process) = self.followed.remove(&pid) else { return };
        Owner::ALL.into_iter().for_each(|owner| process.want(owner, None));
        process.apply([false; 2]);
        self.bequest.add(&process);
        let mut guests = self.threads.values_mut().filter(|thread| thread.host == pid).peekable();
        if let Some(heir) = guests.peek().map(|guest| guest.tracee.pid) {
            guests.for_each(|guest| guest.host = heir);
            self.followed.insert(heir, process);
        }
    }
}

/// For a parent that is stopped in the call that made the child.
fn shares_memory(parent: u32, child: u32) -> bool {
    let by_flags = || {
        let registers = sys::registers(parent).ok()?;
        let flags = match registers.orig_rax as i64 {
            libc::SYS_fork => 0,
            libc::SYS_vfork => libc::CLONE_VM as u64,
            libc::SYS_clone => registers.rdi,
            libc::SYS_clone3 => sys::peek_word(parent, registers.rdi).ok()?,
            _ => return None,
        };
        Some(flags & libc::CLONE_VM as u64 != 0)
    };
    by_flags().unwrap_or_else(|| Process(parent).shares_memory_with(Process(child)))
}
