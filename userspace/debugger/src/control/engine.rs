//! The ptrace thread's loop: gives each held launch its verdict, and keeps the time of a stop.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use acctrace_model::{
    gate::{HeldLaunch, Verdict},
    kernel::Kernel,
    launch::Launch,
    pattern::{Match, Pattern, first_match},
    record::{LossCause, Record},
    selection::launch_match,
};
use crossbeam_channel::Sender;

use super::{
    LaunchStop, Notice, Purpose, Steer,
    all_stop::AllStop,
    holdings::{Holdings, Pending},
};
use crate::{
    AttachError, StoppedProcess,
    naming::{Namer, RETRY_AFTER},
};

/// How often a stop is checked for its time limit and for threads that died.
const STOP_TICK: Duration = Duration::from_millis(10);
/// How long detaching waits for threads that have yet to stop. Exiting releases those too.
const DETACH_PATIENCE: Duration = Duration::from_millis(100);
const MAX_REMEMBERED: usize = 4096;

struct ActiveStop {
    process: Arc<StoppedProcess>,
    deadline: Option<Instant>,
    threads: AllStop,
}

pub(super) struct Engine {
    holdings: Holdings,
    patterns: Vec<Pattern>,
    purpose: Purpose,
    report: Box<dyn Fn(Record) + Send>,
    notify: Sender<Notice>,
    namer: Namer,
    stop: Option<ActiveStop>,
    seen: HashSet<Arc<Kernel>>,
    warned_about: HashSet<u32>,
    quitting: bool,
}

impl Engine {
    pub(super) fn new(
        holdings: Holdings,
        patterns: Vec<Pattern>,
        purpose: Purpose,
        report: Box<dyn Fn(Record) + Send>,
        notify: Sender<Notice>,
    ) -> Self {
        let (namer, stop, seen, warned_about) = Default::default();
        Self {
            holdings,
            patterns,
            purpose,
            report,
            notify,
            namer,
            stop,
            seen,
            warned_about,
            quitting: false,
        }
    }

    pub(super) fn run(mut self) {
        let mut last_work = Instant::now();
        loop {
            self.tend();
            if self.quitting {
                return;
            }
            if let Some(pending) = self.next_ready() {
                self.decide(pending);
                last_work = Instant::now();
                self.holdings.wait(Some(Duration::ZERO));
            } else if !self.holdings.steering.is_empty() {
                continue;
            } else if self.holdings.any_running() {
                self.holdings.nap(last_work.elapsed());
            } else {
                self.holdings.run_if_idle();
                self.holdings.wait((!self.holdings.tracees.is_empty()).then_some(STOP_TICK));
                last_work = Instant::now();
            }
        }
    }

    /// The duties that a slow name call must not delay.
    fn tend(&mut self) {
        while let Some(steer) = self.holdings.steering.pop_front() {
            match steer {
                Steer::Resume => self.end_stop(),
                Steer::Limit(limit) => {
                    self.stop.iter_mut().for_each(|stop| stop.deadline = after(limit))
                }
                Steer::Detach { done: _done } => self.detach(),
                Steer::Quit => self.quitting = true,
            }
        }
        self.holdings.settle();
        self.watch_stop();
    }

    /// Launches of the stopped process keep their turn until it is resumed.
    fn next_ready(&mut self) -> Option<Pending> {
        let holdings = &mut self.holdings;
        let index = holdings.pending.iter().position(|Pending { held, .. }| {
            holdings.stopped_pid != Some(held.launch.pid)
                && (holdings.detached || !holdings.is_running(held.launch.tid))
        })?;
        holdings.pending.remove(index)
    }

    fn decide(&mut self, Pending { held, caught }: Pending) {
        let (pid, tid, time_ns) = (held.launch.pid, held.launch.tid, held.launch.time_ns);
        let verdict =
            self.holdings.gate.recall(&held).unwrap_or_else(|| self.judge(&held, caught.clone()));
        let mut launch = held.launch.clone();
        launch.kernel = verdict.kernel;
        if let Err(error @ (AttachError::Held { .. } | AttachError::NotPermitted(_))) = &caught
            && self.warned_about.len() < MAX_REMEMBERED
            && self.warned_about.insert(pid)
        {
            let message = format!("{error}. Until then its launches go on unnamed and unstopped");
            (self.report)(Record::Warning { time_ns, message });
        }
        let is_caught = caught.is_ok()
            && self.holdings.tracees.get(&tid).is_some_and(|tracee| tracee.is_stopped());
        let is_wanted = self.holdings.gate.complete(&held, &mut launch, is_caught);
        let Purpose::Break { max_stop } = self.purpose else {
            if !verdict.matches {
                self.note_unmatched(launch.kernel);
            } else if is_wanted {
                (self.report)(Record::Launch(launch));
            }
            return;
        };
        match launch_match(&self.patterns, &launch) {
            _ if self.holdings.detached => {}
            None => self.note_unmatched(launch.kernel),
            Some(_) if !is_wanted => {}
            Some(_) if self.stop.is_some() => {
                (self.report)(Record::Lost {
                    time_ns,
                    cause: LossCause::PassedDuringStop,
                    count: 1,
                });
            }
            Some(matched) if is_caught => self.begin_stop(launch, matched, max_stop),
            // Holding each of its launches in vain would only slow the process down.
            Some(_) => {
                let ignore =
                    Verdict { kernel: launch.kernel, matches: false, expires: Some(RETRY_AFTER) };
                self.holdings.gate.remember(&held, &ignore);
            }
        }
    }

    fn note_unmatched(&mut self, kernel: Arc<Kernel>) {
        if !self.holdings.detached
            && self.seen.len() < MAX_REMEMBERED
            && self.seen.insert(kernel.clone())
        {
            let _ = self.notify.send(Notice::Seen(kernel));
        }
    }

    fn judge(&mut self, held: &HeldLaunch, caught: Result<(), AttachError>) -> Verdict {
        let tid = held.launch.tid;
        let (kernel, expires) = if self.holdings.detached {
            (Kernel::unnamed("acctrace was detaching"), None)
        } else {
            // Out of the table, the thread is safe from what is done for the others meanwhile.
            let mut tracee = self.holdings.tracees.remove(&tid);
            let thread = caught.and_then(|()| tracee.as_mut().ok_or(AttachError::NoProcess(tid)));
            let mut namer = std::mem::take(&mut self.namer);
            let named = namer.name(held, thread, &mut |waited| {
                self.holdings.nap(waited);
                self.tend();
            });
            self.namer = namer;
            if let Some(tracee) = tracee {
                self.holdings.tracees.entry(tid).or_insert(tracee);
            }
            named
        };
        let matches = self.patterns.is_empty() || first_match(&self.patterns, &kernel).is_some();
        let verdict = Verdict { kernel: Arc::new(kernel), matches, expires };
        self.holdings.gate.remember(held, &verdict);
        verdict
    }

    fn begin_stop(&mut self, launch: Launch, matched: Match, max_stop: Option<Duration>) {
        let deadline = after(max_stop);
        let process = Arc::new(StoppedProcess::new(launch.pid, launch.tid));
        self.set_stopped_pid(Some(launch.pid));
        let mut threads = AllStop::default();
        threads.advance(&mut self.holdings, &process);
        self.stop = Some(ActiveStop { process: process.clone(), deadline, threads });
        let _ =
            self.notify.send(Notice::Stopped(Box::new(LaunchStop { launch, matched, process })));
    }

    fn watch_stop(&mut self) {
        let Some(stop) = &mut self.stop else { return };
        if !self.holdings.tracees.contains_key(&stop.process.launching_thread()) {
            self.end_stop();
            let _ = self.notify.send(Notice::Vanished);
        } else if stop.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.detach();
            let _ = self.notify.send(Notice::Expired);
        } else {
            stop.threads.advance(&mut self.holdings, &stop.process);
        }
    }

    fn end_stop(&mut self) {
        if let Some(stop) = self.stop.take() {
            stop.process.mark_resumed();
            self.set_stopped_pid(None);
            self.holdings.settle();
        }
    }

    fn set_stopped_pid(&mut self, pid: Option<u32>) {
        self.holdings.stopped_pid = pid;
        self.holdings.gate.set_stopped_process(pid);
    }

    fn detach(&mut self) {
        self.holdings.gate.disarm();
        self.holdings.detached = true;
        self.end_stop();
        let started = Instant::now();
        loop {
            self.holdings.settle();
            while let Some(pending) = self.next_ready() {
                self.decide(pending);
            }
            if self.holdings.tracees.is_empty() || started.elapsed() >= DETACH_PATIENCE {
                return;
            }
            self.holdings.nap(started.elapsed());
        }
    }
}

fn after(limit: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(limit?)
}
