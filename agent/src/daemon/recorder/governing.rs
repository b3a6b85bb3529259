//! The recorder's say in which processes have probes.

use std::sync::{Mutex, MutexGuard};

use acctrace_model::{history::Level, record::RuntimeLoad, sync::lock};
use acctrace_symbols::Process;
use acctrace_tracer::{Removal, monotonic_ns};

use super::{Recorder, watched::Watched};
use crate::{
    daemon::{access::Handle, fleet},
    governor::{Coverage, Errand, Governor, has_debugger},
};

/// A request that a debugger has frozen is repeated after this long.
const RETRY_NS: u64 = 1_000_000_000;
const MAX_PROCESSES: usize = 4096;

pub(in crate::daemon) struct SharedRecorder(pub(in crate::daemon) Mutex<Recorder>);

impl SharedRecorder {
    pub(in crate::daemon) fn lock(&self) -> MutexGuard<'_, Recorder> {
        lock(&self.0)
    }
}

impl Recorder {
    fn wanted_coverage(&self, process: &Watched) -> Coverage {
        let asked = self.visitors.iter().map(|visitor| visitor.coverage_of(process.handle.pid));
        if self.has_concluded {
            Coverage::None
        } else {
            asked.fold(process.own_coverage(), Coverage::max)
        }
    }

    /// Though the config excludes it.
    fn must_keep(&self, pid: u32) -> bool {
        self.visitors.iter().any(|visitor| visitor.has_named(pid))
            || self.processes.get(&pid).is_some_and(|it| it.has_probes() && has_debugger(pid))
    }

    pub(super) fn ask_for_coverage(&mut self, pid: u32, now_ns: u64) {
        let Some(wanted) = self.processes.get(&pid).map(|it| self.wanted_coverage(it)) else {
            return;
        };
        let is_due = |it: &&mut Watched| {
            it.coverage != wanted && now_ns.saturating_sub(it.asked_ns) > RETRY_NS
        };
        if let Some(process) = self.processes.get_mut(&pid).filter(is_due) {
            process.asked_ns = now_ns;
            self.equipment.errands.send(Errand::Cover(pid));
        }
    }

    /// Comes after each batch of records. What a guest has asked for is not the budget's to pay.
    pub(in crate::daemon) fn charge_costs(&mut self) {
        let now_ns = monotonic_ns();
        for (pid, cost_ns) in self.equipment.probes.take_costs(self.equipment.costs) {
            self.counters.probe_seconds += cost_ns / 1e9;
            if let Some(process) = self.processes.get_mut(&pid) {
                let is_asked = process.coverage >= Coverage::Asked;
                process.budget.charge(if is_asked { 0.0 } else { cost_ns }, now_ns);
                if process.is_urgent {
                    process.save(&self.equipment.store);
                }
                self.ask_for_coverage(pid, now_ns);
            }
        }
    }
}

impl Governor for SharedRecorder {
    fn excludes(&self, pid: u32) -> bool {
        let config = self.lock().config.clone();
        config.excludes_some()
            && config.treatment(Process(pid)).0 == Level::Off
            && !self.lock().must_keep(pid)
    }

    fn on_excluded(&self, pid: u32) {
        let recorder = &mut *self.lock();
        recorder.visitors.iter_mut().for_each(|visitor| visitor.on_excluded(pid));
        if let Some(mut process) = recorder.processes.remove(&pid) {
            process.save(&recorder.equipment.store);
        }
    }

    fn on_fork(&self, pid: u32, parent: u32) {
        self.lock().visitors.iter_mut().for_each(|visitor| visitor.on_fork(pid, parent));
    }

    fn on_load(&self, load: &RuntimeLoad, is_fresh: bool) {
        let recorder = &mut *self.lock();
        // The pid may have been another process's.
        recorder.end_if_exited(load.pid, load.time_ns);
        let Recorder { processes, equipment, config, visitors, counters, .. } = recorder;
        let is_new = !processes.contains_key(&load.pid);
        if is_new {
            let Some(handle) =
                Handle::open(load.pid).ok().filter(|_| processes.len() < MAX_PROCESSES)
            else {
                return counters.add(fleet::MISSED, &[], 1.0);
            };
            processes.insert(load.pid, Watched::new(handle, is_fresh, &equipment.store));
        }
        let Some(process) = processes.get_mut(&load.pid) else { return };
        process.add_load(load);
        process.apply(config, is_new);
        visitors.iter_mut().for_each(|visitor| visitor.offer(&process.handle, load));
    }

    fn on_missed(&self) {
        self.lock().counters.add(fleet::MISSED, &[], 1.0);
    }

    fn coverage(&self, pid: u32) -> Coverage {
        let recorder = self.lock();
        recorder.processes.get(&pid).map_or(Coverage::None, |it| recorder.wanted_coverage(it))
    }

    fn on_slow_removal(&self, pid: u32, removal: Removal) {
        if let Some(process) = self.lock().processes.get_mut(&pid) {
            process.removal = Some(removal);
        }
    }

    fn on_covered(&self, pid: u32, wanted: Coverage, coverage: Coverage) {
        let (recorder, now_ns) = (&mut *self.lock(), monotonic_ns());
        let Some(process) = recorder.processes.get_mut(&pid) else { return };
        let had_probes = process.has_probes();
        (process.coverage, process.asked_ns) =
            (coverage, if coverage == wanted { 0 } else { now_ns });
        match (had_probes, process.has_probes()) {
            (true, false) => {
                process.track.begin_gap(now_ns);
                process.is_dirty = true;
            }
            (false, true) => process.track.end_gap(now_ns),
            (false, false) => process.track.history.missed_start |= !process.track.is_in_gap(),
            (true, true) => {}
        }
        if coverage < wanted && !process.handle.has_exited() {
            recorder.visitors.iter_mut().for_each(|visitor| visitor.on_unprobed(pid));
        }
    }
}
