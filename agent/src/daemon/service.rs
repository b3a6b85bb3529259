//! The main thread: the sockets, the signals and systemd's watchdog.

use std::{
    io, net,
    os::unix,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use acctrace_tracer::monotonic_ns;
use tokio::{
    net::{TcpListener, UnixListener},
    runtime::{Builder, Runtime},
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
    time::interval,
};

use super::{
    Config, ConfigError, Core, DaemonError, News, control,
    fleet::{http, systemd},
};
use crate::AgentError;

const MAX_ANSWERING_THREADS: usize = 2;
const NO_WATCHDOG: Duration = Duration::from_secs(24 * 3600);

/// From its making on, signals wait to be served.
pub(super) struct Sockets {
    control: UnixListener,
    metrics: Option<TcpListener>,
    signals: [Signal; 3],
    runtime: Runtime,
}

impl Sockets {
    pub(super) fn new(
        control: unix::net::UnixListener,
        metrics: Option<net::TcpListener>,
    ) -> io::Result<Self> {
        let mut builder = Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(MAX_ANSWERING_THREADS).enable_all().build()?;
        let inside = runtime.enter();
        let metrics =
            metrics.map(|it| it.set_nonblocking(true).and_then(|()| TcpListener::from_std(it)));
        let signals = [
            signal(SignalKind::hangup())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        let (control, metrics) = (UnixListener::from_std(control)?, metrics.transpose()?);
        drop(inside);
        Ok(Self { control, metrics, signals, runtime })
    }

    pub(super) fn describe(&self) -> String {
        let address = self.metrics.as_ref().and_then(|listener| listener.local_addr().ok());
        address.map(|it| format!(", with metrics at http://{it}/metrics")).unwrap_or_default()
    }
}

pub(super) fn serve(
    Sockets { control, metrics, signals, runtime }: Sockets,
    core: &Arc<Core>,
    mut failures: mpsc::Receiver<AgentError>,
    read_config: &dyn Fn() -> Result<Config, ConfigError>,
) -> Result<(), DaemonError> {
    let [mut hangup, mut interrupt, mut terminate] = signals;
    runtime.spawn(control::serve(control, core.clone()));
    metrics.map(|listener| runtime.spawn(http::serve(listener, core.clone())));
    let outcome = runtime.block_on(async {
        let mut watchdog = interval(systemd::watchdog_period().unwrap_or(NO_WATCHDOG));
        systemd::notify("READY=1");
        loop {
            tokio::select! {
                _ = hangup.recv() => reload(core, read_config()),
                _ = watchdog.tick() => if core.is_healthy() {
                    systemd::notify("WATCHDOG=1");
                },
                _ = interrupt.recv() => return Ok(()),
                _ = terminate.recv() => return Ok(()),
                Some(error) = failures.recv() => return Err(error.into()),
            }
        }
    });
    systemd::notify("STOPPING=1");
    runtime.shutdown_background();
    outcome
}

fn reload(core: &Core, config: Result<Config, ConfigError>) {
    systemd::notify(&format!("RELOADING=1\nMONOTONIC_USEC={}", monotonic_ns() / 1000));
    core.has_bad_config.store(config.is_err(), Relaxed);
    match config {
        Ok(config) => {
            core.recorder.lock().reconfigure(config);
            core.errands.await_done();
            core.outlet.tell(News::Status("the new config is in force".into()));
        }
        Err(error) => core.outlet.warn(format!("{error}; the old config stays in force")),
    }
    systemd::notify("READY=1");
}
