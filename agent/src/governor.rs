//! How the daemon decides, process by process, what the agent does.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use acctrace_model::{record::RuntimeLoad, sync::lock};
use acctrace_symbols::Process;
use acctrace_tracer::Removal;
use crossbeam_channel::{Receiver, Sender};
use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::{AgentError, discovery::waiting_failed};

/// That thread reads processes' mappings, and a hung process can keep it waiting.
const PATIENCE: Duration = Duration::from_secs(8);

/// The probes that a process is to have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    #[default]
    None,
    Recorded,
    /// The same, for a guest.
    Asked,
    /// Those of the calls that set arguments too.
    AskedWithArguments,
}

/// A debugger takes a probe for the program's own byte, and a probe does the same with a
/// breakpoint. So under a debugger the probes stay as they are.
pub(crate) fn has_debugger(pid: u32) -> bool {
    Process(pid).live_thread().status().is_ok_and(|status| status.tracer().is_some())
}

pub(crate) trait Governor: Send + Sync {
    fn excludes(&self, pid: u32) -> bool;
    fn on_excluded(&self, pid: u32);
    fn on_fork(&self, pid: u32, parent: u32);
    /// Comes before the load has probes. One that `is_fresh` was seen to happen.
    fn on_load(&self, load: &RuntimeLoad, is_fresh: bool);
    /// A runtime came and went before it could be probed.
    fn on_missed(&self);
    fn coverage(&self, pid: u32) -> Coverage;
    fn on_covered(&self, pid: u32, wanted: Coverage, coverage: Coverage);
    /// The process's silenced probes go on costing it their traps until then.
    fn on_slow_removal(&self, pid: u32, removal: Removal);
}

/// Work for the thread that places the probes.
pub(crate) enum Errand {
    /// The governor has changed its mind about this process's coverage.
    Cover(u32),
    /// It has changed its mind about who is excluded.
    Rescan,
    /// Has a process wait in its dynamic loader until what it loads has probes, or no longer.
    HoldLoader(u32, bool),
    /// The daemon is about to end. Only the probes under a debugger stay, for their keeper.
    Leave,
    /// Dropped when the errands before it are done.
    Mark(#[expect(dead_code, reason = "only its end counts")] Sender<()>),
}

/// Clones are the same queue.
#[derive(Clone)]
pub(crate) struct Errands {
    ends: (Sender<Errand>, Receiver<Errand>),
    pub(crate) bell: Arc<EventFd>,
    pub(crate) pace: Arc<Pace>,
}

impl Errands {
    pub(crate) fn new() -> Result<Self, AgentError> {
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        Ok(Self {
            ends: crossbeam_channel::unbounded(),
            bell: bell.map_err(waiting_failed)?.into(),
            pace: Pace { is_eager: false.into(), bell: Default::default() }.into(),
        })
    }

    pub(crate) fn send(&self, errand: Errand) {
        let _ = self.ends.0.send(errand);
        let _ = self.bell.write(1);
    }

    /// Returns whether they were done in time.
    pub(crate) fn await_done(&self) -> bool {
        let (mark, done) = crossbeam_channel::bounded(0);
        self.send(Errand::Mark(mark));
        done.recv_timeout(PATIENCE).is_err_and(|error| error.is_disconnected())
    }

    pub(crate) fn take(&self) -> Vec<Errand> {
        let _ = self.bell.read();
        self.ends.1.try_iter().collect()
    }
}

/// Keeps the thread that reads the ring awake.
pub(crate) struct Pace {
    is_eager: AtomicBool,
    /// Not a channel, whose wait begins by yielding the processor ten times.
    bell: (Mutex<bool>, Condvar),
}

impl Pace {
    pub(crate) fn rouse(&self) {
        *lock(&self.bell.0) = true;
        self.bell.1.notify_one();
    }

    /// Guests are looked after at each reading, even of an empty ring.
    pub(crate) fn set_eager(&self, is_eager: bool) {
        self.is_eager.store(is_eager, Relaxed);
        self.rouse();
    }

    /// Returns whether there is a reason to stay awake.
    pub(crate) fn sleep(&self, time: Duration) -> bool {
        let woken = self.bell.1.wait_timeout_while(lock(&self.bell.0), time, |has_rung| !*has_rung);
        std::mem::take(&mut *woken.unwrap_or_else(PoisonError::into_inner).0) || self.is_eager()
    }

    pub(crate) fn is_eager(&self) -> bool {
        self.is_eager.load(Relaxed)
    }
}

/// Both halves of the daemon's say in an agent.
#[derive(Clone)]
pub(crate) struct Government {
    pub(crate) governor: Arc<dyn Governor>,
    pub(crate) errands: Errands,
}
