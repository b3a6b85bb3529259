//! The stop of one process, or of one of its threads.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use acctrace_symbols::{AddressSpace, Process};

use super::{Server, after, gentle::Moment, loan::Loan, thread::Thread};
use crate::{
    AttachError, Event, Listener, Motion, ThreadStates, Unstopped,
    protocol::{Message, Reply},
    sys,
};

/// A thread that takes longer is stuck in the kernel, and is shown as running.
const PATIENCE: Duration = Duration::from_millis(500);
const LOOK_PERIOD: Duration = Duration::from_millis(50);

pub(super) struct Stop {
    pub(super) serial: u64,
    pub(super) pid: u32,
    pub(super) tid: u32,
    all_threads: bool,
    pub(super) deadline: Option<Instant>,
    started: Instant,
    /// What the client was last told, and when: each thread, with why it runs.
    reported: Option<(Instant, BTreeMap<u32, Option<Unstopped>>)>,
    pub(super) loan: Option<Loan>,
    /// The request that waits for the stop to be in place again.
    awaited_by: Option<u64>,
    /// Read for the first call.
    pub(super) space: Option<AddressSpace>,
}

impl Stop {
    pub(super) fn covers(&self, thread: &Thread) -> bool {
        let tid = thread.tracee.tid;
        let is_kept = || self.all_threads && self.loan.as_ref().is_none_or(|loan| loan.keeps(tid));
        thread.tracee.pid == self.pid && (tid == self.tid || is_kept())
    }

    pub(super) fn has_lent(&self) -> bool {
        self.loan.as_ref().is_some_and(Loan::has_lent)
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.reported.is_some()
    }

    pub(super) fn is_gathering(&self) -> bool {
        self.all_threads && !self.is_in_place()
    }

    /// Whether no thread of the process runs.
    pub(super) fn is_complete(&self) -> bool {
        self.reported.as_ref().is_some_and(|(_, threads)| threads.values().all(Option::is_none))
    }
}

impl Server {
    pub(super) fn begin_stop(&mut self, serial: u64, pid: u32, tid: u32, all_threads: bool) {
        let (deadline, started) = (after(self.limit), Instant::now());
        let (reported, loan, awaited_by, space) = Default::default();
        self.stop = Some(Stop {
            serial,
            pid,
            tid,
            all_threads,
            deadline,
            started,
            reported,
            loan,
            awaited_by,
            space,
        });
        for thread in self.threads.values_mut().filter(|thread| thread.tracee.pid == pid) {
            thread.motion = Motion::Free;
        }
        self.apply_traps(pid);
    }

    /// The stop begins anew, and request `number` gets its threads.
    pub(super) fn end_loan(&mut self, number: u64) {
        let Some(stop) = &mut self.stop else { return };
        (stop.started, stop.reported, stop.awaited_by) = (Instant::now(), None, Some(number));
        let pid = stop.pid;
        if stop.loan.take().is_some_and(|loan| loan.has_lent()) {
            self.apply_traps(pid);
        }
    }

    pub(super) fn end_stop(&mut self) {
        self.end_goal(false);
        let Some(stop) = self.stop.take() else { return };
        if let Some(number) = stop.awaited_by {
            self.send(Message::Reply(number, Reply::Done(false)));
        }
        self.gentle.forget_all();
        self.threads.values_mut().for_each(|thread| thread.waiting_since = Instant::now());
        self.apply_traps(stop.pid);
    }

    /// Stops the threads that are not stopped yet, and tells the client of the state of each.
    pub(super) fn tend_stop(&mut self) {
        let Some(stop) = self.stop.as_ref().filter(|stop| stop.loan.is_none()) else { return };
        let &Stop { serial, pid, tid, all_threads, started, .. } = stop;
        let is_due = |(at, _): &(Instant, _)| !stop.is_complete() && at.elapsed() >= LOOK_PERIOD;
        let is_patient = started.elapsed() < PATIENCE;
        let is_stopping = |thread: &Thread| thread.tracee.is_interrupted && stop.covers(thread);
        if !stop.reported.as_ref().is_none_or(is_due)
            || (is_patient && !self.is_observing && self.threads.values().any(is_stopping))
        {
            return;
        }
        // A thread may start another before it stops, so the list is read each time.
        let listed = Process(pid).threads().unwrap_or_default();
        self.is_observing = false;
        let state = |each| match all_threads || each == tid {
            true => Some((each, self.stop_thread(pid, each)?)),
            false => Some((each, Some(Unstopped::NotAsked))),
        };
        let threads: BTreeMap<_, _> = listed.into_iter().filter_map(state).collect();
        if !threads.contains_key(&tid) {
            return self.lose_stop();
        }
        let Some(stop) = &mut self.stop else { return };
        if !stop.is_in_place()
            && is_patient
            && threads.values().any(|s| *s == Some(Unstopped::NotYet))
        {
            return;
        }
        let earlier = stop.reported.replace((Instant::now(), threads.clone()));
        if earlier.is_none_or(|(_, earlier)| earlier != threads) {
            let registers = |tid| sys::registers(tid).or(Err(Unstopped::NotYet));
            let with_registers =
                |(tid, why): (_, Option<_>)| (tid, why.map_or_else(|| registers(tid), Err));
            let threads: ThreadStates = threads.into_iter().map(with_registers).collect();
            let awaited = stop.awaited_by.take().map(|number| (number, threads.clone()));
            self.apply_traps(pid);
            // This clears the debug registers, which would outlast a killed warden.
            self.advance_all();
            self.tell(Listener::Control, Event::Threads { serial, threads });
            if let Some((number, threads)) = awaited {
                self.send(Message::Reply(number, Reply::Threads(threads)));
            }
        }
    }

    pub(super) fn lose_stop(&mut self) {
        if let Some(serial) = self.stop.as_ref().map(|stop| stop.serial) {
            self.end_stop();
            self.tell(Listener::Control, Event::Vanished { serial });
        }
    }

    /// Why the thread still runs, if it does. `None` when it is gone.
    fn stop_thread(&mut self, pid: u32, tid: u32) -> Option<Option<Unstopped>> {
        match self.threads.get(&tid) {
            Some(thread) if thread.tracee.is_stopped() && thread.call.is_none() => {
                return Some(None);
            }
            _ if tid == pid && !Process(tid).is_live() => return None,
            Some(thread) if thread.tracee.is_interrupted || thread.call.is_some() => {
                return Some(Some(Unstopped::NotYet));
            }
            _ => {}
        }
        Some(Some(match self.gentle.moment(tid) {
            Moment::InTransfer => Unstopped::InTransfer,
            Moment::Soon => {
                self.is_observing = true;
                Unstopped::NotYet
            }
            Moment::Now => match self.seize(pid, tid).map(|thread| thread.tracee.interrupt()) {
                Ok(()) => Unstopped::NotYet,
                Err(AttachError::NoProcess(_)) => return None,
                Err(_) => Unstopped::Unattachable,
            },
        }))
    }
}
