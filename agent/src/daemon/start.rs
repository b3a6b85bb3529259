//! Puts the daemon together, and takes it apart.

use std::{
    net::TcpListener,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use acctrace_ptrace::{BlockedCall, Warden};
use acctrace_tracer::{
    Probes, Settings, TracerError, TrapCosts, build_fingerprint, keep_little_free_memory,
    raise_thread_share, return_free_memory,
};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use tokio::sync::mpsc;

use super::{
    Core, DaemonError, News, Options, control, fleet,
    outlet::Outlet,
    recorder::{Equipment, Recorder, SharedRecorder},
    service::{self, Sockets},
    store::Store,
};
use crate::{
    Agent, AgentError, Event, EventQueue, PauseThread, Scope,
    governor::{Errand, Errands, Government},
    workers::spawn,
};

const UPKEEP_PERIOD: Duration = Duration::from_secs(1);
/// Those of a slow virtual machine.
const ASSUMED_COSTS: TrapCosts = TrapCosts { emulated_ns: 3000.0, stepped_ns: 10_000.0 };
/// With an exclusion, even an empty one, each process has probes of its own.
const SCOPE: Scope = Scope::Except(&Scope::Host, &[]);
/// In batches, of some 100 KB each.
const LONG_BACKLOG: usize = 16;
const LOG_PATIENCE: Duration = Duration::from_secs(1);

/// Returns after SIGTERM or SIGINT, with the probes removed and the histories saved. Some of its
/// threads stay, so the program is to end then.
pub fn run(options: Options) -> Result<(), DaemonError> {
    let Options { apis, backends, socket, state_folder, read_config, metrics, tell, .. } = options;
    keep_little_free_memory();
    let config = read_config()?;
    let (listener, _claimed) = control::claim(&socket, &state_folder)?;
    let bind = |address| {
        TcpListener::bind(address).map_err(|cause| DaemonError::Metrics { address, cause })
    };
    let metrics = metrics.map(bind).transpose()?;
    let store =
        Store::open(&state_folder, config.history).map_err(DaemonError::at(&state_folder))?;
    let store = Arc::new(store);
    let outlet = Outlet::start(tell, options.take_snapshot, store.clone())?;
    let sockets =
        Sockets::new(listener, metrics).map_err(TracerError::during("wait for events"))?;

    let (probes, ring, loader_ring, _) = Probes::load_with(apis, Settings::of_daemon())?;
    let (probes, errands) = (Arc::new(probes), Errands::new()?);
    let equipment = Equipment {
        apis,
        costs: probes.measure_costs().unwrap_or(ASSUMED_COSTS),
        probes: probes.clone(),
        errands: errands.clone(),
        store: store.clone(),
        outlet: outlet.clone(),
    };
    let recorder = Arc::new(SharedRecorder(Recorder::new(equipment, config).into()));
    let government = Government { governor: recorder.clone(), errands: errands.clone() };
    let (build, has_bad_config) = (build_fingerprint(apis), false.into());
    let core = Arc::new(Core {
        recorder,
        probes,
        errands,
        store,
        outlet,
        build,
        has_bad_config,
        warden: OnceLock::new(),
        start_warden: options.start_warden,
    });

    let ((queue, events), (fail, failures)) = (EventQueue::new(ring), mpsc::channel(1));
    let (for_recorder, for_saver, for_exporter) = (core.clone(), core.clone(), core.clone());
    let last_events = events.clone();
    spawn("recorder", move || record(&for_recorder, &events, &fail))?;
    spawn("saver", move || for_saver.store.keep_saving(|it| for_saver.outlet.warn(it)))?;
    spawn("exporter", move || fleet::otlp::keep_exporting(&for_exporter))?;
    let (rings, pause) = ((core.probes.clone(), loader_ring), pause_for_guests(core.clone()));
    let agent =
        Agent::start_under(Some(government), backends, SCOPE, rings, queue.clone(), Some(pause))?;

    core.outlet.tell(News::Status(format!(
        "the daemon is ready at {}{}",
        socket.display(),
        sockets.describe()
    )));
    let outcome = service::serve(sockets, &core, failures, &*read_config);

    queue.flush();
    wait_for(|| last_events.is_empty());
    let probed = core.recorder.lock().conclude();
    core.store
        .save()
        .unwrap_or_else(|error| core.outlet.warn(format!("cannot save the histories: {error}")));
    core.errands.send(Errand::Leave);
    core.errands.await_done();
    (options.before_leaving)(probed);
    drop(agent);
    wait_for(|| core.outlet.is_drained());
    outcome
}

fn wait_for(is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() && started.elapsed() < LOG_PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
}

fn record(core: &Core, events: &Receiver<Event>, fail: &mpsc::Sender<AgentError>) {
    raise_thread_share();
    let mut due = Instant::now() + UPKEEP_PERIOD;
    let mut was_behind = false;
    loop {
        was_behind |= events.len() >= LONG_BACKLOG;
        match events.recv_deadline(due) {
            Ok(Event::Records(batch)) => {
                let recorder = &mut *core.recorder.lock();
                recorder.add(batch.records());
                recorder.charge_costs();
            }
            Ok(Event::Failed(error)) => _ = fail.try_send(error),
            Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if Instant::now() >= due {
            core.recorder.lock().tend();
            if events.is_empty() && std::mem::take(&mut was_behind) {
                return_free_memory();
            }
            due = Instant::now() + UPKEEP_PERIOD;
        }
    }
}

/// A thread that loads a runtime waits for its probes only if a guest needs its first launch.
fn pause_for_guests(core: Arc<Core>) -> PauseThread {
    struct Paused(Warden, u32);
    impl Drop for Paused {
        fn drop(&mut self) {
            self.0.release(self.1);
            self.0.settle();
        }
    }
    Box::new(move |pid, tid| {
        let is_wanted = core.recorder.lock().is_awaited(pid) && BlockedCall::of(tid).is_none();
        let warden = is_wanted.then(|| core.warden().cloned()).flatten();
        Box::new(warden.filter(|it| it.hold(pid, tid).is_ok()).map(|it| Paused(it, tid)))
    })
}
