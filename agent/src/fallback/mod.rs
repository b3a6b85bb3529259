//! The agent for where there is no BPF: it follows a tree of processes with ptrace.

mod libraries;
mod tree;

use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::JoinHandle,
    time::Duration,
};

use acctrace_model::{backend::Backend, sync::lock};
use acctrace_ptrace::{Event, Listener, Owner};
use acctrace_tracer::{TrapProbes, raise_thread_priority};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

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

struct Desk {
    tree: Mutex<Tree>,
    /// Events that the worker has not finished with, which no other may overtake.
    queued: AtomicUsize,
}

impl Desk {
    fn tree(&self) -> MutexGuard<'_, Tree> {
        lock(&self.tree)
    }

    /// Most traps are served on the thread that hears of them, which saves a wake-up. That thread
    /// also brings the warden's replies, so it must never wait for one.
    fn receive(&self, event: Event, worker: &Sender<Option<Event>>) {
        match self.tree.try_lock() {
            Ok(mut tree) if self.queued.load(SeqCst) == 0 && !tree.needs_warden(&event) => {
                tree.on_event(event)
            }
            _ => {
                self.queued.fetch_add(1, SeqCst);
                let _ = worker.send(Some(event));
            }
        }
    }

    fn work(&self, arrivals: &Receiver<Option<Event>>) {
        raise_thread_priority();
        loop {
            match arrivals.recv_timeout(POLL_PERIOD) {
                Ok(Some(event)) => {
                    self.tree().on_event(event);
                    self.queued.fetch_sub(1, SeqCst);
                }
                Err(RecvTimeoutError::Timeout) => {}
                _ => return,
            }
            self.tree().poll_if_due();
        }
    }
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
        let warden = probes.warden().clone();
        let tree = Mutex::new(Tree::new(backends, scope, probes, events.clone()));
        let desk = Arc::new(Desk { tree, queued: AtomicUsize::new(0) });
        let (listener, post) = (Arc::downgrade(&desk), inbox.clone());
        warden.listen(Listener::Traps(Owner::Probes), move |event| {
            listener.upgrade().inspect(|desk| desk.receive(event, &post));
        });
        desk.tree().start(root)?;
        let (_running, ended) = crossbeam_channel::bounded(0);
        drain_until(ended, &events)?;
        let worker = spawn("traps", move || desk.work(&arrivals))?;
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
