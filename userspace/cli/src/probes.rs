//! The probes on a target's runtimes: the daemon's, or BPF where it works, and ptrace breakpoints otherwise.

use std::any::Any;

use acctrace_agent::{
    Agent, AgentError, Event, EventQueue, PauseThread, Scope, SharedAgent, TrapAgent,
    daemon::ClientError,
};
use acctrace_debugger::{Controller, Extent, Notice, Purpose, Remote, Warden};
use acctrace_model::pattern::Pattern;
use acctrace_tracer::{
    LaunchRing, LinkKind, Mode, NO_HOLDS, ProbeGate, Probes, Settings, SharedProbes, TrapProbes,
    raise_thread_priority,
};
use crossbeam_channel::Receiver;
use nix::unistd::Uid;

use crate::{
    backends::{self, APIS, BACKENDS},
    fallback::Reason,
    printer::status,
    scope::explain_refusal,
    socket, warden,
};

pub(crate) type Placed = (ActiveProbes, Receiver<Event>);

/// Dropping it removes them, which waits for the threads inside: those must be let go first.
pub(crate) struct ActiveProbes {
    _agent: Box<dyn Any>,
    /// For its counts; the records come through the receiver.
    pub(crate) queue: EventQueue,
    /// Otherwise they are the daemon's.
    pub(crate) are_own: bool,
}

/// Starts the controller, and places the probes if there are settings for them.
pub(crate) fn start(
    scope: Scope,
    settings: Option<Settings>,
    purpose: Purpose,
    extent: Extent,
) -> anyhow::Result<(Controller, Receiver<Notice>, Option<Placed>)> {
    backends::warn_of_skipped_plugins();
    // One that holds no thread has no use for a warden that outlives it.
    let warden = match &settings {
        Some(Settings { mode: Mode::RecordUnnamed, .. }) => {
            Warden::in_thread(raise_thread_priority)?
        }
        _ => warden::start_process()?,
    };
    let (controller, notices) =
        Controller::with_warden(warden, purpose, extent, raise_thread_priority)?;
    let placed = settings.map(|settings| ActiveProbes::place(scope, settings, controller.remote()));
    Ok((controller, notices, placed.transpose()?))
}

impl ActiveProbes {
    /// Unless no thread is ever held, the warden of `remote` must be a process.
    pub(crate) fn place(
        scope: Scope,
        settings: Settings,
        remote: &Remote,
    ) -> anyhow::Result<Placed> {
        if let Some(reason) = Reason::forced() {
            return Self::fall_back(scope, settings, remote, &reason);
        }
        if let Some(placed) = Self::of_daemon(scope, &settings, remote) {
            return Ok(placed?);
        }
        Self::with_bpf(scope, settings.clone(), remote)
            .or_else(|error| Self::fall_back(scope, settings, remote, &Reason::of_agent(error)?))
    }

    /// `None` where there is no daemon, or its probes will not do.
    fn of_daemon(
        scope: Scope,
        settings: &Settings,
        remote: &Remote,
    ) -> Option<Result<Placed, AgentError>> {
        let Settings { mode, selection, .. } = settings;
        // These are the work of a BPF program. The kernel runs two in the same trap.
        let copies = *mode != Mode::Break && (selection.stacks || selection.needs_arguments());
        if copies || (selection.condition.is_some() && Uid::effective().is_root()) {
            return None;
        }
        let shared = socket::daemon_if_any()?.share(&APIS, scope, (*mode).into());
        if matches!(mode, Mode::Record { .. }) && matches!(shared, Err(ClientError::CannotHold)) {
            let mut settings = settings.clone();
            settings.mode = Mode::RecordUnnamed;
            let placed = Self::of_daemon(scope, &settings, remote);
            placed.iter().flatten().for_each(|(probes, _)| warn_of_late_names(&probes.queue));
            return placed;
        }
        let (socket, feed) =
            shared.inspect_err(|error| status!("not using the daemon: {error}")).ok()?;
        let start = || {
            let (probes, launch_ring, gate) = SharedProbes::new(&APIS, settings.clone(), socket)?;
            let (queue, events) = arm(remote, launch_ring, gate, selection.patterns.clone());
            let agent = SharedAgent::start(scope, probes, feed, queue.clone())?;
            status!("using the daemon's probes");
            Ok((Self { _agent: Box::new(agent), queue, are_own: false }, events))
        };
        Some(start())
    }

    fn with_bpf(
        scope: Scope,
        mut settings: Settings,
        remote: &Remote,
    ) -> Result<Placed, AgentError> {
        settings.per_process = scope.has_links_per_process();
        let (mode, patterns) = (settings.mode, settings.selection.patterns.clone());
        let may_miss =
            settings.selection.recorded.iter().any(|group| settings.optional.contains(group));
        let (probes, launch_ring, loader_ring, gate) = Probes::load_with(&APIS, settings)?;
        let misses = may_miss && probes.link_kind() == LinkKind::PerfEvent;
        let (queue, events) = arm(remote, launch_ring, gate, patterns);
        if !probes.can_hold() && mode != Mode::RecordUnnamed {
            warn_of_late_names(&queue);
        }
        let pause = (mode != Mode::RecordUnnamed).then(|| -> PauseThread {
            let remote = remote.clone();
            Box::new(move |pid, tid| Box::new(remote.pause(pid, tid)))
        });
        let agent = Agent::start(&BACKENDS, scope, probes, loader_ring, queue.clone(), pause)?;
        if misses {
            status!(
                "this kernel takes long to remove probes, so allocations, copies and waits are \
                 left out; --with memory,copies,syncs adds them"
            );
        }
        Ok((Self { _agent: Box::new(agent), queue, are_own: true }, events))
    }

    fn fall_back(
        scope: Scope,
        settings: Settings,
        remote: &Remote,
        reason: &Reason,
    ) -> anyhow::Result<Placed> {
        let (root, patterns) =
            (reason.root_of(scope, settings.mode)?, settings.selection.patterns.clone());
        let (probes, launch_ring, gate) =
            TrapProbes::new(&APIS, settings, remote.warden().clone())?;
        let (queue, events) = arm(remote, launch_ring, gate, patterns);
        queue.warn(reason.notice());
        match TrapAgent::start(&BACKENDS, (root, scope), probes, queue.clone()) {
            Ok(agent) => Ok((Self { _agent: Box::new(agent), queue, are_own: true }, events)),
            Err(AgentError::Attach(error)) => Err(explain_refusal(error)),
            Err(error) => Err(error.into()),
        }
    }
}

fn arm(
    remote: &Remote,
    ring: LaunchRing,
    gate: ProbeGate,
    patterns: Vec<Pattern>,
) -> (EventQueue, Receiver<Event>) {
    let (queue, events) = EventQueue::new(ring);
    let reports = queue.clone();
    remote.arm(Box::new(gate), patterns, Box::new(move |record| reports.push(record)));
    (queue, events)
}

fn warn_of_late_names(queue: &EventQueue) {
    queue.warn(format_args!(
        "{NO_HOLDS}, so names are read afterwards, as with --no-stop; Linux 6.0 or later mends that"
    ));
}
