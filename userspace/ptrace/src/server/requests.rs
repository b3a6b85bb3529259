//! What the client asks for.

use std::{collections::btree_map::Entry, time::Instant};

use acctrace_symbols::{AddressSpace, Process};

use super::{Code, Server, after, births, followed::Followed, thread::Thread};
use crate::{
    AttachError, CallError, Called, Event, Listener, Motion, Owner, PlantError, Traps,
    call::Kind,
    protocol::{Planted, Reply, Request},
    sys,
    tracee::Tracee,
};

impl Server {
    /// `None` when the reply comes later.
    pub(super) fn carry_out(&mut self, number: Option<u64>, request: Request) -> Option<Reply> {
        match request {
            Request::Limit(limit) => self.limit = limit,
            Request::LimitHolds => self.are_holds_brief = true,
            Request::Hold { pid, tid, token } => {
                return Some(Reply::Held(self.hold(pid, tid, token)));
            }
            Request::ReportFaults { pid, code } => {
                self.followed.entry(pid).and_modify(|process| process.strict_code = code);
            }
            Request::Release { tid } => {
                self.threads
                    .entry(tid)
                    .and_modify(|each| each.holds = each.holds.saturating_sub(1));
            }
            Request::Call { tid, function, arguments, scratch_bytes } => {
                if let Err(error) = self.begin_query(tid, function, &arguments, scratch_bytes) {
                    self.tell(Listener::Control, Event::Returned(Err(error)));
                }
            }
            Request::Stop { .. } if self.is_leaving => {}
            Request::Stop { serial, pid, tid, all_threads } => {
                self.begin_stop(serial, pid, tid, all_threads)
            }
            Request::LimitStop(limit) => {
                self.stop.iter_mut().for_each(|stop| stop.deadline = after(limit))
            }
            Request::CallInStop { tid, function, arguments } => {
                let error = self.begin_call_in_stop(number?, tid, function, &arguments).err()?;
                return Some(Reply::Called(Called::failed(error)));
            }
            Request::Lend(tids) => return Some(Reply::Done(self.lend(tids.as_deref()))),
            Request::AimAt(address) => return Some(Reply::Planted(self.aim_at(address))),
            Request::AwaitGoal(patience) => return self.await_goal(number?, patience),
            Request::EndLoan if self.stop.is_none() => {}
            Request::EndLoan => {
                self.end_loan(number?);
                return None;
            }
            Request::Park { tid, is_trial } => {
                return Some(Reply::Parked(self.park(tid, is_trial)));
            }
            Request::Resume => self.end_stop(),
            Request::Plant { pid, owner, traps } => {
                return Some(Reply::Planted(self.plant(pid, owner, traps)));
            }
            Request::Unfollow { pid, owner } => self.unfollow(pid, owner),
            Request::Go { tid, owner, motion } => self.go(tid, owner, motion),
            Request::Pass { tid, time_ns } => {
                if self.threads.get(&tid).is_some_and(|thread| thread.probed_ns == time_ns) {
                    self.go(tid, Owner::Probes, Motion::Free);
                }
            }
            Request::SetRegisters { tid, registers } => {
                return Some(Reply::Done(sys::set_registers(tid, *registers).is_ok()));
            }
            Request::Vectors { tid } => return Some(Reply::Vectors(sys::xstate(tid).ok())),
            Request::SetVectors { tid, state } => {
                return Some(Reply::Done(sys::set_xstate(tid, &state).is_ok()));
            }
            Request::Relay { pid, ioctl } => self.begin_relay(pid, ioctl),
            Request::Settle | Request::Detach => {
                if matches!(request, Request::Detach) {
                    self.leave();
                }
                self.detaching.push((number?, Instant::now()));
                return None;
            }
        }
        Some(Reply::Done(true))
    }

    pub(super) fn seize(&mut self, pid: u32, tid: u32) -> Result<&mut Thread, AttachError> {
        match self.threads.entry(tid) {
            _ if self.is_leaving => Err(AttachError::NoProcess(tid)),
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let mut tracee = Tracee::seize(pid, tid)?;
                if self.newborn.remove(&tid).is_some() {
                    tracee.state = crate::tracee::State::Stopped;
                }
                Ok(entry.insert(Thread::new(tracee)))
            }
        }
    }

    fn hold(&mut self, pid: u32, tid: u32, token: Option<u64>) -> Result<(), AttachError> {
        // The id may have passed to another thread, by an exec.
        if self.threads.get(&tid).is_some_and(|thread| thread.tracee.was_replaced()) {
            self.on_gone(tid);
        }
        let thread = self.seize(pid, tid)?;
        (thread.holds, thread.waiting_since) = (thread.holds + 1, Instant::now());
        thread.catch = token.or(thread.catch);
        thread.tracee.interrupt();
        Ok(())
    }

    fn begin_query(
        &mut self,
        tid: u32,
        function: u64,
        arguments: &[Option<u64>],
        scratch_bytes: u64,
    ) -> Result<(), CallError> {
        let thread =
            self.threads.get_mut(&tid).filter(|each| each.holds > 0).ok_or(CallError::Lost)?;
        let space = AddressSpace::read(Process(tid), &self.modules).or(Err(CallError::Lost))?;
        thread.begin_call(&space, function, arguments, Kind::Query { scratch_bytes })
    }

    fn go(&mut self, tid: u32, owner: Owner, motion: Motion) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        thread.dismiss(owner);
        if owner == Owner::Session {
            (thread.motion, thread.is_steered) = (motion, true);
            if thread.tracee.is_stopped() && thread.call.is_none() {
                thread.passing = sys::registers(tid).ok().map(|registers| registers.rip);
            }
        }
    }

    pub(super) fn plant(
        &mut self,
        pid: u32,
        owner: Owner,
        traps: Traps,
    ) -> Result<Planted, AttachError> {
        if !self.followed.get(&pid).is_some_and(Followed::is_owned) {
            self.follow(pid)?;
        }
        let process = self.followed.get_mut(&pid).ok_or(AttachError::NoProcess(pid))?;
        process.want(owner, Some(traps));
        // Even in a stop they go in for a moment, since only trying tells.
        let mut failures = process.apply([true; 2]);
        let is_at_hand = |each: &&mut Thread| each.tracee.pid == pid && each.tracee.is_stopped();
        if let Some(thread) = self.threads.values_mut().find(is_at_hand)
            && std::mem::replace(&mut thread.debug, process.debug) != process.debug
            && process.debug.install(thread.tracee.tid).is_err()
        {
            failures
                .extend(process.debug.slots().map(|slot| (slot.address(), PlantError::Refused)));
        }
        process.failed = failures.iter().map(|(address, _)| *address).collect();
        let sites = process.originals().collect();
        if self.active_traps(pid) != [true; 2] {
            self.apply_traps(pid);
        }
        Ok(Planted { failures, sites })
    }

    /// A thread that is not traced would die of a trap, so it is all of them or none.
    fn follow(&mut self, pid: u32) -> Result<(), AttachError> {
        let mut tried = std::collections::BTreeSet::new();
        let start_up = || std::fs::read(Process(pid).live_thread().entry("auxv")).ok();
        let before = (Code::open(Process(pid).live_thread()), start_up());
        loop {
            let mut threads = Process(pid).threads().or(Err(AttachError::NoProcess(pid)))?;
            threads.retain(|tid| tried.insert(*tid) && !self.threads.contains_key(tid));
            if threads.is_empty() {
                break;
            }
            for &tid in &threads {
                match self.seize(pid, tid) {
                    Ok(_) | Err(AttachError::NoProcess(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            births::wait_out(threads.into_iter());
        }
        let has_reaped = crate::undertaker::has_reaped();
        if has_reaped {
            self.look_at_each_thread();
        }
        // The traps were meant for the program before an exec, whose memory a child of vfork may keep alive.
        let has_changed = before.0.map_or(has_reaped, |code| code.is_abandoned())
            || (has_reaped && start_up() != before.1);
        if has_changed && Process(pid).live_thread().is_live() {
            return Err(AttachError::Changing(pid));
        }
        if self.is_leaving || self.threads.values().all(|thread| thread.tracee.pid != pid) {
            return Err(AttachError::NoProcess(pid));
        }
        let running = self
            .threads
            .values()
            .filter(|each| each.tracee.pid == pid && !each.tracee.is_stopped());
        if !births::wait_for_spawns(running.map(|thread| thread.tracee.tid).collect()) {
            return Err(AttachError::Changing(pid));
        }
        if let Entry::Vacant(entry) = self.followed.entry(pid) {
            let opened = Followed::open(Process(pid).live_thread());
            let process = entry.insert(opened.or(Err(AttachError::NotPermitted(pid)))?);
            let guests = self.threads.values().filter(|it| it.host == pid && it.is_guest());
            process.code.writers.guests.extend(guests.map(|guest| guest.tracee.tid));
        }
        Ok(())
    }

    pub(super) fn unfollow(&mut self, pid: u32, owner: Owner) {
        self.followed.entry(pid).and_modify(|process| process.want(owner, None));
        let threads = self.threads.values_mut().filter(|thread| thread.tracee.pid == pid);
        threads.for_each(|thread| thread.dismiss(owner));
        self.apply_traps(pid);
    }

    /// No trap stays in a process that cannot meet it, so a stop needs no undoing.
    fn active_traps(&self, pid: u32) -> [bool; 2] {
        let stop = self.stop.as_ref().filter(|stop| stop.pid == pid && !stop.has_lent());
        // Until the other threads have stopped too, they would pass breakpoints unseen.
        [stop.is_none_or(|stop| stop.is_gathering()), stop.is_none_or(|stop| !stop.is_complete())]
    }

    pub(super) fn apply_traps(&mut self, pid: u32) {
        let active = self.active_traps(pid);
        let Some(process) = self.followed.get_mut(&pid) else { return };
        let mut failures = process.apply(active);
        failures.retain(|(address, _)| process.failed.insert(*address));
        let owner = |address| {
            if process.wants(Owner::Probes, address) { Owner::Probes } else { Owner::Session }
        };
        let failures: Vec<_> =
            failures.into_iter().map(|(at, error)| (owner(at), at, error)).collect();
        for (owner, address, error) in failures {
            self.tell(Listener::Traps(owner), Event::Unplanted { pid, address, error });
        }
    }
}
