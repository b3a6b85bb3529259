//! All that `why` knows of one process, as it is saved and read again.

use acctrace_model::{history::History, origin::Origin};
use acctrace_ptrace::unix_time_ns;
use acctrace_symbols::Process;
use serde::{Deserialize, Serialize};

use super::threads::{self, Thread};

pub(super) const VERSION: u32 = 1;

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
    pub(super) fn of_history(history: History) -> Self {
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
