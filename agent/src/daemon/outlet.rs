//! Carries out what rules ask for, on threads that may be slow.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use acctrace_model::{history::History, origin::Origin};
use acctrace_tracer::TracerError;
use crossbeam_channel::{Receiver, Sender};
use serde::Serialize;

use super::{
    access::Handle,
    config::{Action, Rule, Trigger},
    store::Store,
};
use crate::workers::spawn;

const MAX_NEWS: usize = 1024;
const MAX_WAITING_SNAPSHOTS: usize = 16;

/// What the daemon has to say. Its text may come from a target.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum News {
    Status(String),
    Warning(String),
    Rule(Box<Firing>),
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename = "rule")]
#[non_exhaustive]
pub struct Firing {
    pub rule: String,
    on: Trigger,
    pub time_ns: u64,
    pub unix_time_ns: u64,
    pub pid: u32,
    pub process: String,
    #[serde(flatten)]
    pub origin: Origin,
    /// It completes "the process".
    pub what: String,
    pub last_kernel: Option<String>,
    pub snapshot: Option<PathBuf>,
    /// Why there is none, though the rule asks for one.
    pub snapshot_error: Option<String>,
}

impl Firing {
    pub(super) fn new(rule: &Rule, what: String, history: &History) -> Self {
        Self {
            rule: rule.name.clone(),
            on: rule.on,
            time_ns: history.time_ns,
            unix_time_ns: history.unix_time_ns,
            pid: history.pid,
            process: history.process.clone(),
            origin: history.origin.clone(),
            what,
            last_kernel: history.last_launch().map(|last| last.kernel.to_string()),
            snapshot: None,
            snapshot_error: None,
        }
    }
}

/// Stops a process briefly, and saves it to that file.
pub type TakeSnapshot = Box<dyn Fn(u32, &Path) -> Result<(), String> + Send>;

/// Clones are the same outlet. None of its calls waits.
#[derive(Clone)]
pub(super) struct Outlet {
    news: Sender<News>,
    /// For the exporter, if there is one. It has only the latest.
    pub(super) exports: (Sender<Firing>, Receiver<Firing>),
    snapshots: Sender<(Firing, Arc<Handle>)>,
    dropped: Arc<AtomicU64>,
}

impl Outlet {
    pub(super) fn start(
        tell: Box<dyn Fn(News) + Send>,
        take_snapshot: TakeSnapshot,
        store: Arc<Store>,
    ) -> Result<Self, TracerError> {
        let (news, to_tell) = crossbeam_channel::bounded(MAX_NEWS);
        let (snapshots, to_take) = crossbeam_channel::bounded(MAX_WAITING_SNAPSHOTS);
        let exports = crossbeam_channel::bounded(MAX_NEWS);
        let outlet = Self { news, exports, snapshots, dropped: Arc::default() };
        spawn("log", move || to_tell.into_iter().for_each(tell))?;
        let own = outlet.clone();
        spawn("snapshots", move || {
            for (mut firing, process) in to_take {
                let name = format!(
                    "{}-{}-{}.snapshot",
                    firing.rule,
                    firing.pid,
                    firing.unix_time_ns / 1_000_000_000
                );
                let taken = store.add_snapshot(&name, |path| match process.has_exited() {
                    true => Err("the process has exited".into()),
                    false => take_snapshot(process.pid, path),
                });
                (firing.snapshot, firing.snapshot_error) = (taken.clone().ok(), taken.err());
                own.log(firing);
            }
        })?;
        Ok(outlet)
    }

    pub(super) fn tell(&self, news: News) {
        self.dropped.fetch_add(self.news.try_send(news).is_err().into(), Relaxed);
    }

    pub(super) fn warn(&self, message: String) {
        self.tell(News::Warning(message));
    }

    fn log(&self, firing: Firing) {
        if self.exports.0.is_full() {
            let _ = self.exports.1.try_recv();
        }
        let _ = self.exports.0.try_send(firing.clone());
        self.tell(News::Rule(firing.into()));
    }

    pub(super) fn carry_out(&self, action: Action, firing: Firing, process: Arc<Handle>) {
        if action == Action::Log {
            self.log(firing);
        } else if let Err(refused) = self.snapshots.try_send((firing, process)) {
            let snapshot_error = Some("too many others are waiting to be taken".into());
            self.log(Firing { snapshot_error, ..refused.into_inner().0 });
        }
    }

    /// How much the log was too slow for.
    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub(super) fn is_drained(&self) -> bool {
        self.news.is_empty()
    }
}
