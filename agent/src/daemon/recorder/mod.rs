//! All that the daemon knows of the host's processes. It never waits for a client or the disk.

mod alarms;
mod governing;
mod peeking;
mod rules;
mod track;
mod upkeep;
mod visitors;
mod waits;
mod watched;

use std::sync::Arc;

use acctrace_model::{
    api::Api,
    history::History,
    launch::Launch,
    operation::Operation,
    record::{LossCause, Record},
    selection::launch_match,
};
use acctrace_tracer::{Probes, TrapCosts, monotonic_ns};
use foldhash::HashMap;

use self::{alarms::Alarms, rules::Rules, watched::Watched};
pub(super) use self::{
    governing::SharedRecorder,
    visitors::{Visit, Visitor},
    watched::{BOOT_ID, stamp},
};
use super::{
    Config, access::Peer, config::Trigger, fleet::Counters, outlet::Outlet,
    protocol::WatchedProcess, store::Store,
};
use crate::governor::Errands;

/// The upkeep does not look at younger calls.
const LEAST_WAIT_NS: u64 = 500_000_000;

/// What the recorder works with.
pub(super) struct Equipment {
    pub(super) apis: &'static [&'static Api],
    pub(super) probes: Arc<Probes>,
    pub(super) costs: TrapCosts,
    pub(super) errands: Errands,
    pub(super) store: Arc<Store>,
    pub(super) outlet: Outlet,
}

pub(super) struct Recorder {
    pub(super) equipment: Equipment,
    pub(super) config: Arc<Config>,
    pub(super) counters: Counters,
    /// When it last did its upkeep.
    pub(super) tended_ns: u64,
    processes: HashMap<u32, Watched>,
    visitors: Vec<Visitor>,
    rules: Rules,
    alarms: Alarms,
    /// Keeps the heartbeat going, while a guest may have threads wait.
    heartbeat: Option<crossbeam_channel::Sender<()>>,
    has_concluded: bool,
}

impl Recorder {
    pub(super) fn new(equipment: Equipment, config: Config) -> Self {
        let (counters, processes, visitors, alarms, heartbeat) = Default::default();
        let (config, tended_ns) = (Arc::new(config), monotonic_ns());
        let rules = Rules::new(config.clone(), equipment.outlet.clone());
        Self {
            equipment,
            config,
            counters,
            tended_ns,
            processes,
            visitors,
            rules,
            alarms,
            heartbeat,
            has_concluded: false,
        }
    }

    pub(super) fn add(&mut self, records: &[Record]) {
        let pid_of = |record: &Record| {
            if let Record::Launch(it) = record { Some((it.pid, it.backend)) } else { None }
        };
        for run in records.chunk_by(|a, b| pid_of(a).is_some() && pid_of(a) == pid_of(b)) {
            match &run[0] {
                Record::Launch(first) => self.add_launches(first, run),
                Record::Entry(entry) => {
                    self.processes.entry(entry.pid).and_modify(|it| it.track.waits.begin(entry));
                }
                Record::Return { pid, frame } => {
                    self.processes.entry(*pid).and_modify(|it| it.track.waits.end_at(*frame));
                }
                Record::Operation(operation) => self.add_operation(operation),
                Record::RuntimeLoad(_) => self.tend_alarms(),
                Record::Exit { pid, time_ns, .. } => self.end_if_exited(*pid, *time_ns),
                Record::Lost { cause, count, .. } => self.add_loss(*cause, *count),
                Record::Warning { message, .. } => self.equipment.outlet.warn(message.clone()),
                _ => {}
            }
        }
    }

    /// All of `run` are of the same process and back end as `first`.
    fn add_launches(&mut self, first: &Launch, run: &[Record]) {
        self.counters.add_launches(first.backend, run.len() as u64);
        let Some(process) = self.processes.get_mut(&first.pid) else { return };
        process.is_dirty = true;
        for record in run {
            let Record::Launch(launch @ Launch { captured: false, .. }) = record else { continue };
            let matching = || {
                let patterns = self.config.rules.iter().map(|rule| rule.kernel.as_slice());
                let matches = patterns.map(|pattern| launch_match(pattern, launch).is_some());
                matches.enumerate().fold(0, |all, (rule, does)| all | u64::from(does) << rule)
            };
            let rules = process.track.add_launch(launch, matching);
            if rules != 0 {
                let what = || format!("launched {}", launch.title());
                self.rules.fire(process, (Trigger::Launch, rules), launch.time_ns, what);
            }
        }
    }

    fn add_operation(&mut self, operation: &Operation) {
        let Some(process) = self.processes.get_mut(&operation.pid) else { return };
        let mut device_syncs = self.equipment.apis.iter().flat_map(|api| api.device_syncs);
        process.track.add_operation(operation, device_syncs.any(|name| *name == operation.api));
        process.is_dirty = true;
        let failed = process.track.history.last_error.clone();
        if let Some(call) = failed.filter(|_| operation.result.is_some_and(|code| code != 0)) {
            let labels =
                [("backend", operation.backend), ("error", operation.error.unwrap_or("other"))];
            self.counters.add(super::fleet::ERRORS, &labels, 1.0);
            // The first error may be the last thing that it does.
            process.is_urgent |= !std::mem::replace(&mut process.has_failed, true);
            let what = || format!("{} returned {}", call.api, call.failure());
            self.rules.fire(process, (Trigger::Error, u64::MAX), call.time_ns, what);
        }
    }

    fn add_loss(&mut self, cause: LossCause, count: u64) {
        let name = serde_json::to_value(cause).unwrap_or_default();
        self.counters.add(
            super::fleet::LOST,
            &[("cause", name.as_str().unwrap_or_default())],
            count as f64,
        );
        if matches!(cause, LossCause::BufferFull | LossCause::CallsLost) {
            let probed = self.processes.values_mut().filter(|it| it.has_probes());
            probed.for_each(|it| it.track.history.lost_on_host += count);
        }
    }

    /// `None` if no such process is watched now, or it is not the peer's to see.
    pub(super) fn history(&mut self, pid: u32, peer: Peer) -> Option<History> {
        let process = self.processes.get_mut(&pid)?;
        process.check_rights();
        process.is_dirty |= process.track.waits.check(pid, monotonic_ns() - LEAST_WAIT_NS / 10);
        peer.may_read(process.track.history.reader).then(|| process.document())
    }

    pub(super) fn processes(&mut self, peer: Peer) -> Vec<WatchedProcess> {
        let is_visible = |process: &mut Watched| {
            process.check_rights();
            peer.may_read(process.track.history.reader).then(|| process.summary())
        };
        let mut all = Vec::from_iter(self.processes.values_mut().filter_map(is_visible));
        all.sort_by_key(|process| process.pid);
        all
    }
}
