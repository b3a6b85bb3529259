//! The agent's threads.

use std::{
    os::fd::AsFd as _,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use acctrace_model::backend::Backend;
use acctrace_tracer::{
    Attachment, Doorbell, LoaderRing, Probes, TracerError, raise_thread_priority,
    raise_thread_share,
};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};
use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::eventfd::{EfdFlags, EventFd},
};

use crate::{
    AgentError, EventQueue, PauseThread, Scope,
    discovery::{Discovery, waiting_failed},
    governor::{Government, Pace},
    runtimes::Runtimes,
};

const DRAIN_PERIOD: Duration = Duration::from_millis(10);
/// With no guest. At 10 ms, waking up is a fifth of what recording costs.
const UNWATCHED_DRAIN_PERIOD: Duration = Duration::from_millis(25);
pub(crate) const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
const IDLE_PERIOD: Duration = Duration::from_secs(10);
const LOSS_REPORT_PERIOD: Duration = Duration::from_secs(1);
const REMOVAL_PERIOD: Duration = Duration::from_secs(1);
const MAX_PENDING_REMOVALS: usize = 256;

/// Dropping the agent removes every probe and sends the last records.
pub struct Agent {
    probes: Arc<Probes>,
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
        Self::start_under(None, backends, scope, (probes.into(), loader_ring), events, pause)
    }

    pub(crate) fn start_under(
        government: Option<Government>,
        backends: &'static [&'static Backend],
        scope: Scope,
        (probes, loader_ring): (Arc<Probes>, LoaderRing),
        events: EventQueue,
        pause: Option<PauseThread>,
    ) -> Result<Self, AgentError> {
        let (_running, ended) = crossbeam_channel::bounded(0);
        let pace = government.as_ref().map(|government| government.errands.pace.clone());
        if let Some(doorbell) = events.take_doorbell() {
            let (events, ended, pace) = (events.clone(), ended.clone(), pace.clone());
            spawn("answer", move || answer(doorbell, pace.as_deref(), &events, &ended))?;
        }
        match pace {
            Some(pace) => drain_lazily(ended, &events, pace)?,
            None => {
                beat_until(ended.clone(), probes.clone())?;
                drain_until(ended, &events)?
            }
        };
        let (remove, to_remove) = crossbeam_channel::bounded(MAX_PENDING_REMOVALS);
        let removals = spawn("removal", {
            let probes = probes.clone();
            move || remove_retired(&to_remove, &probes)
        })?;
        let mut runtimes = Runtimes::new(backends, probes.clone(), events.clone(), scope, remove);
        runtimes.government = government;
        let discovery =
            Discovery::start(scope, probes.clone(), events.clone(), runtimes, loader_ring, pause)?;
        let quit = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC).map_err(waiting_failed)?);
        let discovery = spawn("discovery", {
            let quit = quit.clone();
            move || {
                raise_thread_priority();
                discovery.run(&quit);
            }
        })?;
        Ok(Self {
            probes,
            events,
            quit,
            discovery: Some(discovery),
            removals: Some(removals),
            _running,
        })
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.quit.write(1);
        // What is in the ring must be read while its callers still count as probed.
        self.events.flush();
        Attachment::remove_all(self.probes.take_retired(true));
        for thread in [self.discovery.take(), self.removals.take()].into_iter().flatten() {
            let _ = thread.join();
        }
        self.events.finish();
        self.events.report_losses();
    }
}

/// Sends records and losses on, on a thread of its own.
pub(crate) fn drain_until(
    ended: Receiver<()>,
    events: &EventQueue,
) -> Result<JoinHandle<()>, TracerError> {
    every(DRAIN_PERIOD, "drain", raise_thread_share, ended, {
        let (events, mut reported) = (events.clone(), Instant::now());
        move || {
            events.flush();
            if reported.elapsed() >= LOSS_REPORT_PERIOD {
                events.report_losses();
                reported = Instant::now();
            }
        }
    })
}

/// As `drain_until`, but it sleeps while nothing happens.
fn drain_lazily(
    ended: Receiver<()>,
    events: &EventQueue,
    pace: Arc<Pace>,
) -> Result<JoinHandle<()>, TracerError> {
    let events = events.clone();
    spawn("drain", move || {
        raise_thread_share();
        let (mut position, mut moved, mut reported) = (0, Instant::now(), Instant::now());
        while ended.try_recv() == Err(TryRecvError::Empty) {
            let is_quiet = moved.elapsed() > LOSS_REPORT_PERIOD;
            let period = if pace.is_eager() { DRAIN_PERIOD } else { UNWATCHED_DRAIN_PERIOD };
            let is_roused =
                pace.sleep(if is_quiet && events.doze() { IDLE_PERIOD } else { period });
            let now = events.position();
            if std::mem::replace(&mut position, now) != now || is_roused {
                moved = Instant::now();
            }
            events.flush();
            if reported.elapsed() >= LOSS_REPORT_PERIOD {
                events.report_losses();
                reported = Instant::now();
            }
        }
    })
}

/// Threads wait in a probe only for as long as this goes on.
pub(crate) fn beat_until(
    ended: Receiver<()>,
    probes: Arc<Probes>,
) -> Result<JoinHandle<()>, TracerError> {
    probes.heartbeat();
    every(HEARTBEAT_PERIOD, "heartbeat", raise_thread_priority, ended, move || probes.heartbeat())
}

/// Reads the ring whenever a thread waits for that.
fn answer(mut doorbell: Doorbell, pace: Option<&Pace>, events: &EventQueue, ended: &Receiver<()>) {
    raise_thread_priority();
    while ended.try_recv() == Err(TryRecvError::Empty) {
        let timeout = pace.map_or(HEARTBEAT_PERIOD, |_| IDLE_PERIOD).as_millis() as u16;
        if poll(&mut [PollFd::new(doorbell.as_fd(), PollFlags::POLLIN)], timeout) == Ok(1) {
            doorbell.silence();
            events.flush();
            pace.inspect(|pace| pace.rouse());
        }
    }
}

fn remove_retired(retired: &Receiver<Attachment>, probes: &Probes) {
    loop {
        let first = retired.recv_timeout(REMOVAL_PERIOD);
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
        let others = retired.try_iter().chain(probes.take_retired(false));
        Attachment::remove_all(first.into_iter().chain(others));
    }
}

pub(crate) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>, TracerError> {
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
