//! The probes on a target's runtimes.

use acctrace_agent::{Agent, Event, EventQueue, PauseThread, Scope};
use acctrace_debugger::Remote;
use acctrace_tracer::{LinkKind, Mode, Probes, Settings};
use crossbeam_channel::Receiver;

use crate::{
    backends::{APIS, BACKENDS},
    printer::status,
};

/// Dropping it removes them, which waits for the threads inside: those must be let go first.
pub(crate) struct ActiveProbes {
    _agent: Agent,
    /// For its counts; the records come through the receiver.
    pub(crate) queue: EventQueue,
}

impl ActiveProbes {
    pub(crate) fn place(
        scope: Scope,
        mut settings: Settings,
        remote: &Remote,
    ) -> anyhow::Result<(Self, Receiver<Event>)> {
        settings.per_process = scope.has_links_per_process();
        let (mode, patterns) = (settings.mode, settings.selection.patterns.clone());
        let may_miss =
            settings.selection.recorded.iter().any(|group| settings.optional.contains(group));
        let (probes, launch_ring, loader_ring, gate) = Probes::load_with(&APIS, settings)?;
        if may_miss && probes.link_kind() == LinkKind::PerfEvent {
            status!(
                "this kernel takes long to remove probes, so allocations, copies and waits are \
                 left out; --with memory,copies,syncs adds them"
            );
        }
        let (queue, events) = EventQueue::new(launch_ring);
        let report = {
            let queue = queue.clone();
            Box::new(move |record| queue.push(record))
        };
        remote.arm(Box::new(gate), patterns, report);
        let pause = (mode != Mode::RecordUnnamed).then(|| -> PauseThread {
            let remote = remote.clone();
            Box::new(move |pid, tid| Box::new(remote.pause(pid, tid)))
        });
        let _agent = Agent::start(&BACKENDS, scope, probes, loader_ring, queue.clone(), pause)?;
        Ok((Self { _agent, queue }, events))
    }
}
