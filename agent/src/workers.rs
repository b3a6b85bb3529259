//! The agent's threads.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use acctrace_model::backend::Backend;
use acctrace_tracer::{
    Attachment, LoaderRing, Probes, TracerError, raise_thread_priority, raise_thread_share,
};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::{
    AgentError, EventQueue, PauseThread, Scope,
    discovery::{Discovery, waiting_failed},
    runtimes::Runtimes,
};

const DRAIN_PERIOD: Duration = Duration::from_millis(10);
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
const LOSS_REPORT_PERIOD: Duration = Duration::from_secs(1);
const MAX_PENDING_REMOVALS: usize = 256;

/// Dropping the agent removes every probe and sends the last records.
pub struct Agent {
    events: EventQueue,
    quit: Arc<EventFd>,
    discovery: Option<JoinHandle<()>>,
    removals: Option<JoinHandle<()>>,
    /// The periodic threads end when this is dropped.
    _running: Sender<()>,
}

impl Agent {
    /// Returns once the processes that are running have their probes.
    ///
    /// With `pause`, a thread that loads a runtime is stopped while the probes are placed.
    pub fn start(
        backends: &'static [&'static Backend],
        scope: Scope,
        probes: Probes,
        loader_ring: LoaderRing,
        events: EventQueue,
        pause: Option<PauseThread>,
    ) -> Result<Self, AgentError> {
        let probes = Arc::new(probes);
        let (_running, ended) = crossbeam_channel::bounded(0);
        every(HEARTBEAT_PERIOD, "heartbeat", raise_thread_priority, ended.clone(), {
            let probes = probes.clone();
            move || probes.heartbeat()
        })?;
        every(DRAIN_PERIOD, "drain", raise_thread_share, ended, {
            let (events, mut reported) = (events.clone(), Instant::now());
            move || {
                events.flush();
                if reported.elapsed() >= LOSS_REPORT_PERIOD {
                    events.report_losses();
                    reported = Instant::now();
                }
            }
        })?;

        let (remove, to_remove) = crossbeam_channel::bounded(MAX_PENDING_REMOVALS);
        let removals = spawn("removal", move || {
            while let Ok(first) = to_remove.recv() {
                Attachment::remove_all([first].into_iter().chain(to_remove.try_iter()));
            }
        })?;
        let runtimes = Runtimes::new(backends, probes.clone(), events.clone(), scope, remove);
        let discovery =
            Discovery::start(scope, probes, events.clone(), runtimes, loader_ring, pause)?;
        let quit = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC).map_err(waiting_failed)?);
        let discovery = spawn("discovery", {
            let quit = quit.clone();
            move || {
                raise_thread_priority();
                discovery.run(&quit);
            }
        })?;
        Ok(Self { events, quit, discovery: Some(discovery), removals: Some(removals), _running })
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.quit.write(1);
        for thread in [self.discovery.take(), self.removals.take()].into_iter().flatten() {
            let _ = thread.join();
        }
        self.events.flush();
        self.events.report_losses();
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, TracerError> {
    thread::Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(TracerError::during("start a thread"))
}

fn every(
    period: Duration,
    name: &str,
    prepare_thread: fn(),
    ended: Receiver<()>,
    mut work: impl FnMut() + Send + 'static,
) -> Result<JoinHandle<()>, TracerError> {
    spawn(name, move || {
        prepare_thread();
        while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
            work();
        }
    })
}
