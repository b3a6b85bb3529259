//! All that `why` knows of one process, as it is saved and read again.

use std::{fs::File, io::Read as _, path::Path};

use acctrace_model::{
    history::{HISTORY_VERSION, History},
    origin::Origin,
};
use acctrace_ptrace::unix_time_ns;
use acctrace_symbols::Process;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::threads::{self, Thread};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, tag = "type", rename = "why")]
pub(super) struct Report {
    version: u32,
    pub(super) host: String,
    pub(super) pid: u32,
    pub(super) process: String,
    #[serde(flatten)]
    pub(super) origin: Origin,
    pub(super) unix_time_ns: u64,
    pub(super) history: Option<History>,
    /// Why there is none.
    pub(super) no_history: Option<String>,
    pub(super) threads: Vec<Thread>,
    pub(super) no_stacks: Option<String>,
}

impl Report {
    fn of_history(history: History) -> Self {
        let History { host, pid, process, origin, unix_time_ns, .. } = history.clone();
        let history = Some(history);
        Self {
            version: VERSION,
            host,
            pid,
            process,
            origin,
            unix_time_ns,
            history,
            ..Self::default()
        }
    }

    pub(super) fn of_process(
        pid: u32,
        history: Result<History, String>,
        no_stop: bool,
    ) -> Result<Self, String> {
        let mut report = history.map(Self::of_history).unwrap_or_else(|reason| Self {
            version: VERSION,
            host: acctrace_agent::host_name(),
            pid,
            process: Process(pid).name(),
            origin: Process(pid).live_thread().origin(),
            unix_time_ns: unix_time_ns(),
            no_history: Some(reason),
            ..Self::default()
        });
        if report.history.as_ref().is_some_and(|history| history.end.is_some()) {
            return Ok(report);
        }
        let threads =
            if no_stop { Err("--no-stop leaves them out".into()) } else { threads::of(pid) };
        match (threads, &report.no_history) {
            (Ok(threads), _) => report.threads = threads,
            (Err(reason), None) => report.no_stacks = Some(reason),
            (Err(reason), Some(other)) => {
                return Err(format!("{other}. There are no stacks either: {reason}"));
            }
        }
        Ok(report)
    }

    /// Takes JSON Lines, and what jq has made of them. Other records are passed over.
    pub(super) fn read_all(path: &Path) -> Result<Vec<Self>, String> {
        const CURE: &str = "give a pid, or what 'acctrace why --json' has written; 'acctrace open' reads snapshots";
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = File::open(path).and_then(|it| it.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| format!("cannot read {name}: {error}; {CURE}"))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged = |error| format!("{name} is damaged or no report: {error}; {CURE}");
        let mut reports = Vec::new();
        for value in serde_json::Deserializer::from_slice(bytes).into_iter::<Value>() {
            let records = match value.map_err(damaged)? {
                Value::Array(records) => records,
                record => vec![record],
            };
            for record in records {
                let (known, read): (_, fn(Value) -> _) = match record["type"].as_str() {
                    Some("why") => (VERSION, serde_json::from_value),
                    Some("history") => {
                        (HISTORY_VERSION, |it| serde_json::from_value(it).map(Self::of_history))
                    }
                    _ => continue,
                };
                if record["version"].as_u64() > Some(known.into()) {
                    return Err(format!("{name} is of a later format; upgrade acctrace"));
                }
                reports.push(read(record).map_err(damaged)?);
            }
        }
        if reports.is_empty() { Err(format!("{name} has no report; {CURE}")) } else { Ok(reports) }
    }

    /// The threads that wait for the device, each with its call, the longest wait first.
    pub(super) fn waiting(&self) -> Vec<(u32, &str)> {
        let recorded = self.history.iter().flat_map(|it| &it.waits).map(|it| (it.tid, &*it.api));
        let mut all = Vec::from_iter(recorded);
        for thread in &self.threads {
            let is_new = all.iter().all(|(tid, _)| *tid != thread.tid);
            all.extend(thread.call.as_deref().filter(|_| is_new).map(|call| (thread.tid, call)));
        }
        all
    }

    /// The one that waits longest, or else that of the last launch, or else the main one.
    pub(super) fn chief_thread(&self) -> Option<&Thread> {
        let launcher = self.history.as_ref().and_then(History::last_launch).map(|last| last.tid);
        let mut tids =
            self.waiting().first().map(|it| it.0).into_iter().chain(launcher).chain([self.pid]);
        tids.find_map(|tid| self.threads.iter().find(|it| it.tid == tid)).or(self.threads.first())
    }

    pub(super) fn last_kernel(&self) -> Option<&str> {
        Some(&self.history.as_ref()?.last_launch()?.kernel)
    }
}
