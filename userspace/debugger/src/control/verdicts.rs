//! Gives each caught launch its name and its verdict.

use std::sync::Arc;

use acctrace_model::{
    condition::Condition,
    gate::{HeldLaunch, Verdict},
    kernel::Kernel,
    launch::Launch,
    naming::Argument,
    pattern::Match,
    record::{LossCause, Record},
    selection::{launch_match, meets_condition},
};
use acctrace_ptrace::{AttachError, CallError};

use super::{Candidate, LaunchBreakpoint, Notice, Purpose, engine::Engine, holdings::Pending};
use crate::naming::RETRY_AFTER;

const MAX_REMEMBERED: usize = 4096;

impl Engine {
    pub(super) fn select(&mut self, breakpoints: Vec<LaunchBreakpoint>) {
        let patterns: Vec<_> = breakpoints.iter().map(|each| each.pattern.clone()).collect();
        self.holdings.gate.iter_mut().for_each(|gate| gate.select(&patterns));
        let hits =
            |number| self.breakpoints.iter().find(|(old, _)| old.number == number).map(|old| old.1);
        let with_hits = |each: LaunchBreakpoint| (hits(each.number).unwrap_or(0), each);
        self.breakpoints =
            breakpoints.into_iter().map(with_hits).map(|(hits, each)| (each, hits)).collect();
    }

    pub(super) fn decide(&mut self, Pending { held, caught, .. }: Pending) {
        self.settle_launch(&held, &caught);
        if caught.is_ok() {
            self.holdings.warden.release(held.launch.tid);
        }
    }

    fn settle_launch(&mut self, held: &HeldLaunch, caught: &Result<(), AttachError>) -> Option<()> {
        let (pid, tid, time_ns) = (held.launch.pid, held.launch.tid, held.launch.time_ns);
        let known = self.holdings.gate.as_ref()?.recall(held);
        let verdict = known.unwrap_or_else(|| self.judge(held, caught.clone()));
        let mut launch = held.launch.clone();
        launch.kernel = verdict.kernel;
        if let Err(error @ (AttachError::Held { .. } | AttachError::NotPermitted(_))) = caught
            && self.warned_about.len() < MAX_REMEMBERED
            && self.warned_about.insert(pid)
        {
            let message = format!("{error}. Until then its launches go on unnamed and unstopped");
            (self.report)(Record::Warning { time_ns, message });
        }
        let is_caught = caught.is_ok() && !self.holdings.detached;
        let is_wanted = self.holdings.gate.as_mut()?.complete(held, &mut launch, is_caught);
        if let Purpose::Trace = self.purpose {
            if !verdict.matches {
                self.note_unmatched(launch.kernel);
            } else if is_wanted {
                (self.report)(Record::Launch(launch));
            }
            return None;
        }
        let matches = |(each, _): &(LaunchBreakpoint, _)| each.matches(&launch).is_some();
        if self.holdings.detached || !self.breakpoints.iter().any(matches) {
            self.note_unmatched(launch.kernel);
            return None;
        }
        let candidates =
            is_wanted.then(|| self.candidates(&launch)).filter(|all| !all.is_empty())?;
        let is_elsewhere = self
            .focus
            .is_some_and(|focus| focus.pid != pid || focus.tid.is_some_and(|only| only != tid));
        if self.stop.is_some() || is_elsewhere {
            (self.report)(Record::Lost { time_ns, cause: LossCause::PassedDuringStop, count: 1 });
        } else if is_caught {
            self.begin_stop(pid, tid, Some((launch, candidates)));
        } else {
            // Holding each of its launches in vain would only slow the process down.
            let ignore =
                Verdict { kernel: launch.kernel, matches: false, expires: Some(RETRY_AFTER) };
            self.holdings.gate.as_mut()?.remember(held, &ignore);
        }
        None
    }

    /// Up to the first whose condition is sure to hold.
    fn candidates(&mut self, launch: &Launch) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (breakpoint, hits) in &mut self.breakpoints {
            let Some(matched) = breakpoint.matches(launch) else { continue };
            *hits += 1;
            let is_chosen = |kernel: &Kernel| breakpoint.pattern.matches(kernel).is_some();
            let holds = |condition| meets_condition(condition, launch, *hits, is_chosen);
            if breakpoint.condition.as_ref().is_none_or(holds) {
                let hit = launch.hit.unwrap_or(*hits);
                candidates.push(Candidate { number: breakpoint.number, matched, hit });
                if !breakpoint.condition.as_ref().is_some_and(Condition::reads_memory) {
                    break;
                }
            }
        }
        candidates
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
        let (kernel, expires) = if self.holdings.detached {
            (Kernel::unnamed("acctrace was detaching"), None)
        } else {
            let mut namer = std::mem::take(&mut self.namer);
            let named = namer.name(held, caught, &mut |function, arguments, scratch_bytes| {
                self.call(held.launch.tid, function, arguments, scratch_bytes)
            });
            self.namer = namer;
            named
        };
        let matches = (self.breakpoints.is_empty() && matches!(self.purpose, Purpose::Trace))
            || self.breakpoints.iter().any(|(each, _)| each.pattern.matches(&kernel).is_some());
        let verdict = Verdict { kernel: Arc::new(kernel), matches, expires };
        self.holdings.gate.iter_mut().for_each(|gate| gate.remember(held, &verdict));
        verdict
    }

    /// Serves the other threads while it waits.
    fn call(
        &mut self,
        tid: u32,
        function: u64,
        arguments: &[Argument],
        scratch_bytes: u64,
    ) -> Result<(u64, u64), CallError> {
        if self.holdings.detached {
            return Err(CallError::Lost);
        }
        self.holdings.warden.call(tid, function, arguments, scratch_bytes);
        loop {
            self.holdings.wait(None);
            self.tend();
            if let Some(outcome) = self.holdings.returned.take() {
                return outcome;
            }
        }
    }
}

impl LaunchBreakpoint {
    fn matches(&self, launch: &Launch) -> Option<Match> {
        launch_match(std::slice::from_ref(&self.pattern), launch)
    }
}
