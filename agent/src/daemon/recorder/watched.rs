//! One process that the daemon watches.

use std::sync::{Arc, LazyLock};

use acctrace_model::{
    history::{HISTORY_VERSION, History, Level},
    record::RuntimeLoad,
};
use acctrace_ptrace::unix_time_ns;
use acctrace_symbols::Process;
use acctrace_tracer::{Removal, monotonic_ns};

use super::track::Track;
use crate::{
    daemon::{Config, access::Handle, budget::Budget, protocol::WatchedProcess, store::Store},
    governor::Coverage,
};

const MAX_COMMAND_WORDS: usize = 32;
const MAX_WORD_CHARACTERS: usize = 200;

pub(in crate::daemon) static BOOT_ID: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
});

/// Has it describe this moment.
pub(in crate::daemon) fn stamp(history: &mut History) {
    (history.time_ns, history.unix_time_ns) = (monotonic_ns(), unix_time_ns());
}

pub(super) struct Watched {
    pub(super) handle: Arc<Handle>,
    pub(super) track: Track,
    /// The latest of each runtime file.
    pub(super) loads: Vec<RuntimeLoad>,
    pub(super) budget: Budget,
    pub(super) coverage: Coverage,
    /// Of the probes that it has lost last.
    pub(super) removal: Option<Removal>,
    /// When its coverage was last asked to change.
    pub(super) asked_ns: u64,
    /// A bit for each rule that applies to it, and when each may next fire.
    pub(super) rules: u64,
    pub(super) pauses: Vec<u64>,
    /// For each rule, the start of the latest wait that it has fired for.
    pub(super) waits_told: Vec<u64>,
    pub(super) is_dirty: bool,
    /// It is to be saved now.
    pub(super) is_urgent: bool,
    pub(super) has_failed: bool,
    pub(super) saved_ns: u64,
    /// An upkeep has found it gone.
    pub(super) is_gone: bool,
    /// The signal that is killing it.
    pub(super) fatal_signal: Option<i32>,
}

impl Watched {
    /// `is_fresh` says that it has only just got its runtime.
    pub(super) fn new(handle: Handle, is_fresh: bool, store: &Store) -> Self {
        let (now_ns, mut history) = (monotonic_ns(), History::default());
        history.missed_start = !is_fresh;
        history.version = HISTORY_VERSION;
        history.host = crate::host_name();
        (history.boot_id, history.since_ns) = (BOOT_ID.clone(), now_ns);
        (history.pid, history.start_ticks) = (handle.pid, handle.start_ticks);
        history.reader = handle.rights().and_then(|rights| rights.reader);
        let track = match store.earlier(&history) {
            Some(earlier) => Track::resume(earlier, now_ns),
            None => Track::new(history, now_ns),
        };
        Self {
            handle: handle.into(),
            has_failed: track.history.last_error.is_some(),
            track,
            loads: Vec::new(),
            budget: Budget::new(0.0, now_ns),
            coverage: Coverage::None,
            removal: None,
            asked_ns: 0,
            rules: 0,
            pauses: Vec::new(),
            waits_told: Vec::new(),
            is_dirty: false,
            is_urgent: false,
            saved_ns: 0,
            is_gone: false,
            fatal_signal: None,
        }
    }

    /// It may have executed another program.
    pub(super) fn add_load(&mut self, load: &RuntimeLoad) {
        self.loads.retain(|earlier| earlier.backend != load.backend);
        self.loads.push(load.clone());
        let (thread, history) = (Process(load.pid).live_thread(), &mut self.track.history);
        let words = thread.command().into_iter().take(MAX_COMMAND_WORDS);
        history.command =
            words.map(|word| word.chars().take(MAX_WORD_CHARACTERS).collect()).collect();
        (history.process, history.origin) = (load.process.clone(), thread.origin());
        history.backends = self.loads.iter().map(|load| load.backend.into()).collect();
        self.check_rights();
    }

    /// Unless the config `is_new`, its budget and the pauses of its rules go on.
    pub(super) fn apply(&mut self, config: &Config, is_new: bool) {
        let process = Process(self.handle.pid);
        let (level, share) = config.treatment(process);
        if is_new || level != self.track.history.watch {
            (self.track.history.watch, self.budget) = (level, Budget::new(share, monotonic_ns()));
            self.pauses = vec![0; config.rules.len()];
            self.waits_told.clone_from(&self.pauses);
        }
        self.track.recent_limit = config.history.launches.0;
        self.track.forget_rules();
        let applying =
            config.rules.iter().map(|rule| level != Level::Off && rule.applies_to(process));
        self.rules =
            applying.enumerate().fold(0, |all, (rule, does)| all | u64::from(does) << rule);
    }

    /// What a process has done with privileges is not for the user that it becomes, and so once
    /// the reader has changed there is none.
    pub(super) fn check_rights(&mut self) {
        let history = &mut self.track.history;
        if let Some(rights) = self.handle.rights().filter(|rights| rights.reader != history.reader)
        {
            // A service may load the runtime first, and give up its privileges then.
            let is_blank = history.launches == 0 && history.last_error.is_none();
            history.reader = rights.reader.filter(|_| is_blank);
        }
    }

    /// By its own treatment, whatever guests want.
    pub(super) fn own_coverage(&self) -> Coverage {
        match self.track.history.watch {
            Level::Full => Coverage::Recorded,
            Level::Budget if self.budget.is_open() => Coverage::Recorded,
            _ => Coverage::None,
        }
    }

    pub(super) fn has_probes(&self) -> bool {
        self.coverage > Coverage::None
    }

    pub(super) fn document(&self) -> History {
        let mut history = self.track.document(monotonic_ns());
        stamp(&mut history);
        history
    }

    /// One that has only loaded a runtime, and has not crashed, is not worth a file.
    pub(super) fn save(&mut self, store: &Store) {
        self.check_rights();
        (self.is_dirty, self.is_urgent, self.saved_ns) = (false, false, monotonic_ns());
        let History { launches, watch, fault, .. } = &self.track.history;
        let has_story =
            *launches > 0 || self.has_failed || self.track.waits.confirmed().next().is_some();
        if *watch != Level::Off
            && (has_story || fault.is_some() || self.track.history.has_crashed())
        {
            store.put(self.document());
        }
    }

    pub(super) fn summary(&self) -> WatchedProcess {
        let history = self.document();
        WatchedProcess {
            pid: history.pid,
            watch: history.watch,
            has_probes: self.has_probes(),
            launches: history.launches,
            estimated_launches: history.estimated_launches,
            last_kernel: history.last_launch().map(|last| last.kernel.to_string()),
            waiting_ns: history
                .waits
                .first()
                .map(|wait| history.time_ns.saturating_sub(wait.time_ns)),
        }
    }
}
