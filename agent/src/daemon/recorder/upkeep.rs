//! What the recorder does by the clock, at a process's end, and on a new config.

use std::sync::Arc;

use acctrace_model::history::{End, Level};
use acctrace_symbols::signal_name;
use acctrace_tracer::monotonic_ns;
use nix::poll::{PollTimeout, poll};

use super::{LEAST_WAIT_NS, Recorder, alarms::CRASH_SIGNALS, rules::Rules};
use crate::{
    daemon::{
        Config,
        config::Trigger,
        fleet::{self, Counters},
    },
    governor::Errand,
};

const MAX_WAITS_SHOWN: usize = 32;

impl Recorder {
    /// Once a second.
    pub(in crate::daemon) fn tend(&mut self) {
        let now_ns = monotonic_ns();
        self.tended_ns = now_ns;
        self.charge_costs();
        self.tend_alarms();
        self.sweep(now_ns);
        self.warn_of_rivals();
        for pid in Vec::from_iter(self.processes.keys().copied()) {
            self.tend_process(pid, now_ns);
            self.ask_for_coverage(pid, now_ns);
        }
    }

    fn tend_process(&mut self, pid: u32, now_ns: u64) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        match process.removal.is_some() && !process.budget.is_open() {
            true => process.budget.charge_as_before(now_ns),
            false => process.budget.charge(0.0, now_ns),
        }
        process.removal.take_if(|removal| removal.is_over());
        process.track.mark_if_due(now_ns);
        process.is_dirty |= process.track.waits.check(pid, now_ns.saturating_sub(LEAST_WAIT_NS));
        for (index, rule) in
            self.config.rules.iter().enumerate().filter(|it| it.1.on == Trigger::Wait)
        {
            let waits = process.track.waits.confirmed();
            let due = process.waits_told[index] + 1..now_ns.saturating_sub(rule.longer_than_ns);
            if let Some(wait) =
                waits.filter(|it| due.contains(&it.time_ns)).max_by_key(|it| it.time_ns).cloned()
            {
                process.waits_told[index] = wait.time_ns;
                let seconds = (now_ns - wait.time_ns) / 1_000_000_000;
                let what = || {
                    format!(
                        "has waited {seconds} s in {}, in thread {}",
                        wait.api, wait.question.tid
                    )
                };
                self.rules.fire(process, (Trigger::Wait, 1 << index), now_ns, what);
            }
        }
        let age_ns = now_ns.saturating_sub(process.saved_ns);
        // The file of a process that hangs for a week must not go for its age.
        let is_fading =
            process.saved_ns > 0 && age_ns > self.config.history.max_age.nanoseconds() / 2;
        let is_due = process.is_dirty && age_ns >= self.config.history.save_every.nanoseconds();
        if process.is_urgent || is_due || is_fading {
            process.save(&self.equipment.store);
        }
    }

    /// Nobody reports the exit of a process that has dropped its runtime. One that is reported
    /// has a second for its last calls to arrive.
    fn sweep(&mut self, now_ns: u64) {
        let mut polls = Vec::from_iter(self.processes.values().map(|it| it.handle.exit_poll()));
        let _ = poll(&mut polls, PollTimeout::ZERO);
        let exited = self.processes.keys().zip(&polls).filter(|(_, poll)| poll.any() == Some(true));
        for pid in Vec::from_iter(exited.map(|(pid, _)| *pid)) {
            if self
                .processes
                .get_mut(&pid)
                .is_some_and(|it| std::mem::replace(&mut it.is_gone, true))
            {
                self.end_if_exited(pid, now_ns);
            }
        }
    }

    pub(super) fn end_if_exited(&mut self, pid: u32, time_ns: u64) {
        if !self.processes.get(&pid).is_some_and(|process| process.handle.has_exited()) {
            return;
        }
        self.read_alarms();
        let Some(mut process) = self.processes.remove(&pid) else { return };
        self.visitors.iter().for_each(|visitor| visitor.on_exit(pid, time_ns));
        let status = process.handle.exit_status();
        let signal = process.fatal_signal.or(status.map(|it| it & 0x7f).filter(|it| *it != 0));
        let mut end = End::default();
        (end.time_ns, end.signal) = (Some(time_ns), signal.map(signal_name));
        end.status = status.filter(|_| signal.is_none()).map(|it| it >> 8 & 0xff);
        end.crashed = CRASH_SIGNALS.iter().any(|it| Some(*it as i32) == signal);
        process.track.waits.conclude();
        process.track.history.end = Some(end.clone());
        if let Some(signal) = end.signal.filter(|_| end.crashed) {
            self.counters.add(fleet::CRASHES, &[("signal", &signal)], 1.0);
            let what = || format!("has crashed with {signal}");
            self.rules.fire(&mut process, (Trigger::Crash, u64::MAX), time_ns, what);
        }
        process.save(&self.equipment.store);
    }

    pub(in crate::daemon) fn reconfigure(&mut self, config: Config) {
        // Nothing is saved of a process once it is excluded.
        let changed = self.processes.values_mut().filter(|process| process.is_dirty);
        changed.for_each(|process| process.save(&self.equipment.store));
        self.config = Arc::new(config);
        self.rules = Rules::new(self.config.clone(), self.equipment.outlet.clone());
        self.equipment.store.set_limits(self.config.history);
        self.processes.values_mut().for_each(|process| process.apply(&self.config, true));
        self.equipment.errands.send(Errand::Rescan);
    }

    /// Saves all that is new, and returns the processes that have probes.
    pub(in crate::daemon) fn conclude(&mut self) -> Vec<u32> {
        self.has_concluded = true;
        let changed = self.processes.values_mut().filter(|it| it.is_dirty || it.saved_ns > 0);
        changed.for_each(|process| process.save(&self.equipment.store));
        self.processes.iter().filter(|(_, it)| it.has_probes()).map(|(pid, _)| *pid).collect()
    }

    /// The counters, with the gauges of this moment.
    pub(in crate::daemon) fn measure(&self) -> Counters {
        let (mut all, now_ns) = (self.counters.settled(self.equipment.apis), monotonic_ns());
        let mut waits = Vec::new();
        for process in self.processes.values() {
            let history = &process.track.history;
            for load in &process.loads {
                all.add(
                    fleet::PROCESSES,
                    &[("backend", load.backend), ("watch", history.watch.name())],
                    1.0,
                );
            }
            let is_sampled = history.watch == Level::Budget
                && history
                    .last_gap
                    .is_some_and(|gap| gap.to_ns.is_none_or(|to| now_ns - to < 10_000_000_000));
            all.add(fleet::SAMPLED, &[], f64::from(u8::from(is_sampled)));
            let longest = process.track.waits.confirmed().min_by_key(|it| it.time_ns);
            waits.extend(longest.map(|wait| (wait, history)));
        }
        waits.sort_by_key(|(wait, _)| wait.time_ns);
        for (wait, history) in waits.into_iter().take(MAX_WAITS_SHOWN) {
            let (pid, pod) =
                (history.pid.to_string(), history.origin.pod.as_deref().unwrap_or_default());
            let rank = history.origin.rank.map(|rank| rank.to_string()).unwrap_or_default();
            let labels = [
                ("api", &*wait.api),
                ("pid", &pid),
                ("pod", pod),
                ("process", &history.process),
                ("rank", &rank),
            ];
            all.add(fleet::WAITS, &labels, now_ns.saturating_sub(wait.time_ns) as f64 / 1e9);
        }
        for (rule, tally) in self.config.rules.iter().zip(&self.rules.tallies) {
            for (outcome, count) in [("fired", tally.fired), ("suppressed", tally.suppressed)] {
                all.add(fleet::RULES, &[("outcome", outcome), ("rule", &rule.name)], count as f64);
            }
        }
        self.alarms.open().for_each(|event| all.add(fleet::TRACEPOINTS, &[("event", event)], 1.0));
        all.add(fleet::GUESTS, &[], self.visitors.len() as f64);
        all
    }
}
