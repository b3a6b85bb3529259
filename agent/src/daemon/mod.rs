//! The always-on daemon: a flight recorder for every accelerator process of the host.
//!
//! It stops no process unless a rule or a guest asks. A thread keeps the recorder, others wait for
//! the disk, the log and the collector, and tokio serves the sockets.

mod access;
mod budget;
mod client;
mod config;
mod control;
mod fleet;
mod outlet;
mod protocol;
mod recorder;
mod service;
mod start;
mod store;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use acctrace_model::{api::Api, backend::Backend};
use acctrace_ptrace::Warden;
use acctrace_tracer::{Probes, TracerError, monotonic_ns, raise_thread_priority};

#[doc(hidden)]
pub use self::control::rewrite_request;
pub use self::{
    client::{Client, ClientError},
    config::{Config, ConfigError},
    outlet::{Firing, News, TakeSnapshot},
    protocol::{Status, WatchedProcess},
    start::run,
};
use self::{outlet::Outlet, recorder::SharedRecorder, store::Store};
use crate::{AgentError, governor::Errands};

/// The recorder does its upkeep every second.
const STALL_NS: u64 = 10_000_000_000;

#[non_exhaustive]
pub struct Options {
    pub apis: &'static [&'static Api],
    pub backends: &'static [&'static Backend],
    pub socket: PathBuf,
    pub state_folder: PathBuf,
    /// Reads the config: at the start, and on SIGHUP.
    pub read_config: Box<dyn Fn() -> Result<Config, ConfigError>>,
    pub metrics: Option<SocketAddr>,
    /// It may be slow.
    pub tell: Box<dyn Fn(News) + Send>,
    pub take_snapshot: TakeSnapshot,
    /// Gets the processes that have probes, just before those are removed.
    pub before_leaving: Box<dyn FnOnce(Vec<u32>)>,
    /// Called for the first guest. Only a process lets a thread go while the daemon is frozen.
    pub start_warden: fn() -> Option<Warden>,
}

impl Options {
    /// With the default config, no metrics, no log and no snapshots.
    pub fn new(
        (apis, backends): (&'static [&'static Api], &'static [&'static Backend]),
        socket: PathBuf,
        state_folder: PathBuf,
    ) -> Self {
        Self {
            apis,
            backends,
            socket,
            state_folder,
            read_config: Box::new(|| Ok(Config::default())),
            metrics: None,
            tell: Box::new(drop),
            take_snapshot: Box::new(|_, _| Err("this program takes none".into())),
            before_leaving: Box::new(drop),
            start_warden: || Warden::in_thread(raise_thread_priority).ok(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DaemonError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Agent(#[from] AgentError),
    #[error(transparent)]
    Tracer(#[from] TracerError),
    #[error("another daemon uses {}; stop that one, or give this one its own --socket and --state-dir", .0.display())]
    Running(PathBuf),
    #[error("cannot use {}: {cause}; run the daemon as root, or choose another --socket or --state-dir", path.display())]
    Place { path: PathBuf, cause: io::Error },
    #[error("cannot serve metrics at {address}: {cause}; choose another address with --metrics")]
    Metrics { address: SocketAddr, cause: io::Error },
}

impl DaemonError {
    fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Place { path: path.into(), cause }
    }
}

/// What the daemon's threads share.
struct Core {
    recorder: Arc<SharedRecorder>,
    probes: Arc<Probes>,
    errands: Errands,
    store: Arc<Store>,
    outlet: Outlet,
    build: String,
    has_bad_config: AtomicBool,
    warden: OnceLock<Option<Warden>>,
    start_warden: fn() -> Option<Warden>,
}

impl Core {
    fn warden(&self) -> Option<&Warden> {
        self.warden.get_or_init(|| (self.start_warden)().inspect(Warden::limit_holds)).as_ref()
    }

    fn is_healthy(&self) -> bool {
        monotonic_ns().saturating_sub(self.recorder.lock().tended_ns) < STALL_NS
    }

    fn has_good_config(&self) -> bool {
        !self.has_bad_config.load(Relaxed)
    }
}
