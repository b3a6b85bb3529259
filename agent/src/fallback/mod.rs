//! The agent for where there is no BPF: it follows a tree of processes with ptrace.

mod libraries;
mod tree;

use std::{thread::JoinHandle, time::Duration};

use acctrace_model::backend::Backend;
use acctrace_ptrace::{Event, Listener, Owner};
use acctrace_tracer::{TrapProbes, raise_thread_priority};
use crossbeam_channel::{RecvTimeoutError, Sender};

use self::tree::Tree;
use crate::{
    AgentError, EventQueue, Scope,
    workers::{drain_until, spawn},
};

/// How often `/proc` is read for what ptrace does not report.
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// Dropping it takes every trap out and sends the last records.
pub struct TrapAgent {
    events: EventQueue,
    /// `None` ends the worker.
    inbox: Sender<Option<Event>>,
    worker: Option<JoinHandle<()>>,
    _running: Sender<()>,
}

impl TrapAgent {
    /// Returns once `root` and its descendants have their traps, but for those that `scope` excludes.
    pub fn start(
        backends: &'static [&'static Backend],
        (root, scope): (u32, Scope),
        probes: TrapProbes,
        events: EventQueue,
    ) -> Result<Self, AgentError> {
        // It needs no limit of its own, since a thread waits for each event or has ended.
        let (inbox, arrivals) = crossbeam_channel::unbounded();
        let post = inbox.clone();
        probes.warden().listen(Listener::Traps(Owner::Probes), move |event| {
            let _ = post.send(Some(event));
        });
        let mut tree = Tree::start(backends, (root, scope), probes, events.clone())?;
        let (_running, ended) = crossbeam_channel::bounded(0);
        drain_until(ended, &events)?;
        let worker = spawn("traps", move || {
            raise_thread_priority();
            loop {
                match arrivals.recv_timeout(POLL_PERIOD) {
                    Ok(Some(event)) => tree.on_event(event),
                    Err(RecvTimeoutError::Timeout) => {}
                    _ => return,
                }
                tree.poll_if_due();
            }
        })?;
        Ok(Self { events, inbox, worker: Some(worker), _running })
    }
}

impl Drop for TrapAgent {
    fn drop(&mut self) {
        let _ = self.inbox.send(None);
        let _ = self.worker.take().map(JoinHandle::join);
        self.events.finish();
        self.events.report_losses();
    }
}
