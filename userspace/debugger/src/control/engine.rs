//! The control thread's loop: begins and ends stops.

use std::{collections::HashSet, sync::Arc, time::Duration};

use acctrace_model::{kernel::Kernel, launch::Launch, record::Record};
use acctrace_ptrace::{CallError, Event};
use crossbeam_channel::Sender;

use super::{
    Candidate, Extent, Focus, LaunchBreakpoint, LaunchStop, Notice, Purpose, Steer,
    holdings::{Holdings, Pending},
};
use crate::{StoppedProcess, naming::Namer};

pub(super) struct ActiveStop {
    serial: u64,
    process: Arc<StoppedProcess>,
    /// Sent once the threads have stopped.
    notice: Option<Notice>,
}

pub(super) struct Engine {
    pub(super) holdings: Holdings,
    /// Each with the launches that its pattern has matched.
    pub(super) breakpoints: Vec<(LaunchBreakpoint, u64)>,
    pub(super) purpose: Purpose,
    extent: Extent,
    pub(super) focus: Option<Focus>,
    pub(super) report: Box<dyn Fn(Record) + Send>,
    pub(super) notify: Sender<Notice>,
    pub(super) namer: Namer,
    pub(super) stop: Option<ActiveStop>,
    stops_made: u64,
    pub(super) seen: HashSet<Arc<Kernel>>,
    pub(super) warned_about: HashSet<u32>,
    quitting: bool,
}

impl Engine {
    pub(super) fn new(
        holdings: Holdings,
        purpose: Purpose,
        extent: Extent,
        notify: Sender<Notice>,
    ) -> Self {
        let (breakpoints, focus, namer, stop, stops_made, seen, warned_about, quitting) =
            Default::default();
        let report = Box::new(drop);
        Self {
            holdings,
            breakpoints,
            purpose,
            extent,
            focus,
            report,
            notify,
            namer,
            stop,
            stops_made,
            seen,
            warned_about,
            quitting,
        }
    }

    pub(super) fn run(mut self) {
        loop {
            self.tend();
            if self.quitting {
                return;
            }
            if let Some(pending) = self.next_ready() {
                self.decide(pending);
                self.holdings.wait(Some(Duration::ZERO));
                continue;
            }
            match (&self.stop, self.focus) {
                (None, None) => self.holdings.run_if_idle(),
                (_, Some(_)) => self.holdings.when_idle = None,
                _ => {}
            }
            self.holdings.wait(None);
        }
    }

    /// The duties that a slow name call must not delay.
    pub(super) fn tend(&mut self) {
        while let Some(steer) = self.holdings.steering.pop_front() {
            match steer {
                Steer::Arm { gate, breakpoints, report } => {
                    (self.holdings.gate, self.report) = (Some(gate), report);
                    self.breakpoints = breakpoints.into_iter().map(|each| (each, 0)).collect();
                    self.tell_gate();
                }
                Steer::Select { breakpoints, done: _done } => self.select(breakpoints),
                Steer::Focus(focus) => {
                    self.focus = focus;
                    self.tell_gate();
                }
                Steer::Halt { pid, tid } if self.stop.is_none() && !self.holdings.detached => {
                    self.begin_stop(pid, tid, None)
                }
                Steer::Halt { .. } => {}
                Steer::Resume => self.end_stop(),
                Steer::Limit(limit) => self.holdings.warden.limit_stop(limit),
                Steer::Detach { done: _done } => self.detach(),
                Steer::Quit => self.quitting = true,
                Steer::Warden(event) => self.on_event(event),
            }
        }
    }

    fn on_event(&mut self, event: Event) {
        let is_current = |serial| self.stop.as_ref().is_some_and(|stop| stop.serial == serial);
        let notice = match event {
            Event::Threads { serial, threads } if is_current(serial) => {
                let notice = self.stop.as_mut().and_then(|stop| {
                    stop.process.update(threads);
                    stop.notice.take()
                });
                notice.inspect(|_| self.tell_gate())
            }
            Event::Vanished { serial } if is_current(serial) => {
                self.end_stop();
                Some(Notice::Vanished)
            }
            Event::Expired => {
                self.detach();
                Some(Notice::Expired)
            }
            Event::Lost => {
                self.holdings.returned = Some(Err(CallError::Lost));
                self.detach();
                Some(Notice::WardenLost)
            }
            _ => None,
        };
        let _ = notice.map(|notice| self.notify.send(notice));
    }

    /// Launches of the stopped process keep their turn until it is resumed.
    fn next_ready(&mut self) -> Option<Pending> {
        let stopped = self.stop.as_ref().filter(|_| self.extent == Extent::Process);
        let deferred = self.focus.filter(|focus| focus.defers).map(|focus| focus.pid);
        let stopped = stopped.map(|stop| stop.process.pid()).or(deferred);
        let pending = &mut self.holdings.pending;
        pending.remove(
            pending
                .iter()
                .position(|each| each.is_ready && stopped != Some(each.held.launch.pid))?,
        )
    }

    pub(super) fn begin_stop(
        &mut self,
        pid: u32,
        tid: u32,
        launch: Option<(Launch, Vec<Candidate>)>,
    ) {
        self.stops_made += 1;
        let (serial, warden) = (self.stops_made, &self.holdings.warden);
        warden.stop(serial, pid, tid, self.extent == Extent::Process);
        let mut process = StoppedProcess::new(pid, tid, warden.clone());
        let launch = launch.and_then(|(launch, candidates)| {
            process.candidates = candidates;
            Some((launch, process.candidates.first()?.matched.clone()))
        });
        let process = Arc::new(process);
        let notice = Some(match (launch, process.clone()) {
            (Some((launch, matched)), process) => {
                Notice::Stopped(Box::new(LaunchStop { launch, matched, process }))
            }
            (None, process) => Notice::Halted(process),
        });
        self.stop = Some(ActiveStop { serial, process, notice });
        self.tell_gate();
    }

    fn end_stop(&mut self) {
        if let Some(stop) = self.stop.take() {
            stop.process.mark_resumed();
            // First, or the probes would overlook what the thread does next.
            self.tell_gate();
            self.holdings.warden.resume();
        }
    }

    fn tell_gate(&mut self) {
        const NO_PROCESS: u32 = u32::MAX;
        let only = match (&self.stop, self.extent) {
            (Some(stop), Extent::Process) => Some(stop.process.pid()),
            (Some(_), Extent::Thread) => Some(NO_PROCESS),
            (None, _) => self.focus.map(|focus| focus.pid),
        };
        if let Some(gate) = &mut self.holdings.gate {
            // Until the stop is in place, the thread's launches are still the program's own.
            let in_place = self.stop.as_ref().filter(|stop| stop.notice.is_none());
            gate.set_stopped_thread(in_place.map(|stop| stop.process.tid()));
            gate.set_stopped_process(only);
        }
    }

    fn detach(&mut self) {
        self.holdings.gate.iter_mut().for_each(|gate| gate.disarm());
        (self.holdings.detached, self.focus) = (true, None);
        self.stop.take().inspect(|stop| stop.process.mark_resumed());
        self.tell_gate();
        // A thread that still waits in a probe cannot stop, and so cannot be detached.
        self.holdings.wait(Some(Duration::ZERO));
        self.holdings.warden.detach();
        while let Some(mut pending) = self.holdings.pending.pop_front() {
            pending.lose();
            self.decide(pending);
        }
    }
}
