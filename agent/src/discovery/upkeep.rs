//! What no event tells of: processors that come online, and links that have lost their process.

use std::time::{Duration, Instant};

use acctrace_symbols::Process;
use acctrace_tracer::{LinkKind, LoadWatcher};

use super::{Discovery, WAKE, listen};
use crate::{AgentError, look::Looks};

const PROCESSOR_PERIOD: Duration = Duration::from_secs(10);
/// By then an exit or an exec that has ended the main thread has ended the others too.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub(super) struct Upkeep {
    processors_listed: Instant,
    lost_main_thread: Vec<(u32, Instant)>,
}

impl Default for Upkeep {
    fn default() -> Self {
        Self { processors_listed: Instant::now(), lost_main_thread: Vec::new() }
    }
}

impl Discovery {
    /// A perf event takes its probes out of a process whose main thread has no memory any more.
    pub(super) fn on_main_thread_exit(&mut self, pid: u32) {
        self.without_main_thread.insert(pid);
        let has_links = self.runtimes.is_user(pid) || self.root == Some(pid);
        if has_links && self.probes.link_kind() == LinkKind::PerfEvent {
            self.upkeep.lost_main_thread.push((pid, Instant::now()));
        }
    }

    /// Returns when it is due again.
    pub(super) fn tend(&mut self) -> Result<Duration, AgentError> {
        let is_due = |(_, since): &mut (u32, Instant)| since.elapsed() >= SETTLING_TIME;
        for (pid, _) in Vec::from_iter(self.upkeep.lost_main_thread.extract_if(.., is_due)) {
            if self.members.contains(pid) && Process(pid).live_thread() != Process(pid) {
                let mut looks = Looks::default();
                self.relink(pid, looks.at(pid));
                self.catch_up(looks)?;
            }
        }
        if self.upkeep.processors_listed.elapsed() >= PROCESSOR_PERIOD {
            self.upkeep.processors_listed = Instant::now();
            self.follow_processors()?;
        }
        Ok(if self.upkeep.lost_main_thread.is_empty() { PROCESSOR_PERIOD } else { SETTLING_TIME })
    }

    fn follow_processors(&mut self) -> Result<(), AgentError> {
        // A failure may be that of a processor that has just gone. It is tried again.
        let Some(Ok(watcher)) = self.watcher.is_outdated().then(LoadWatcher::open) else {
            return Ok(());
        };
        watcher.descriptors().try_for_each(|each| listen(&self.epoll, each, WAKE))?;
        self.catch_up(Looks::default())?;
        self.watcher = watcher;
        let mut looks = Looks::default();
        self.scan(&mut looks)?;
        self.catch_up(looks)
    }
}
