//! The stream of records, with a bounded backlog between the kernel's ring and a slow reader.

use std::sync::{
    Arc, Mutex, MutexGuard,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use acctrace_model::{
    kernel::Kernel,
    record::{LossCause, Record},
    sync::lock,
};
use acctrace_tracer::{Doorbell, LaunchRing, monotonic_ns};
use crossbeam_channel::{Receiver, Sender};

use crate::AgentError;

/// About 120 MB, and only while the reader is that far behind.
const MAX_BACKLOG: usize = 512 * 1024;
/// Small enough to stay in the processor's cache on its way to the reader.
const BATCH: usize = 512;

#[non_exhaustive]
pub enum Event {
    Records(Batch),
    /// The first launch of a kernel that does not match.
    Unmatched(Arc<Kernel>),
    /// Nothing more can be seen.
    Failed(AgentError),
}

/// Records that count towards the backlog until this is dropped.
pub struct Batch {
    records: Vec<Record>,
    weight: usize,
    backlog: Arc<AtomicUsize>,
}

impl Batch {
    pub fn records(&self) -> &[Record] {
        &self.records
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.weight, Relaxed);
    }
}

/// The sending end. Clones feed the same stream.
#[derive(Clone)]
pub struct EventQueue(Arc<Mutex<Queue>>);

struct Queue {
    ring: LaunchRing,
    outlet: Outlet,
}

struct Outlet {
    sender: Sender<Event>,
    backlog: Arc<AtomicUsize>,
    dropped_launches: u64,
    dropped_calls: u64,
    /// While set, batches collect here.
    deferred: Option<Vec<Batch>>,
}

impl EventQueue {
    pub fn new(ring: LaunchRing) -> (Self, Receiver<Event>) {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let (backlog, dropped_launches, dropped_calls, deferred) = Default::default();
        let outlet = Outlet { sender, backlog, dropped_launches, dropped_calls, deferred };
        let queue = Queue { ring, outlet };
        (Self(Arc::new(Mutex::new(queue))), receiver)
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        lock(&self.0)
    }

    /// Sends `record` after every launch that the probes have recorded so far.
    pub fn push(&self, record: Record) {
        let mut queue = self.lock();
        queue.flush_ring();
        queue.outlet.offer(vec![record]);
    }

    pub fn warn(&self, message: impl ToString) {
        self.push(Record::Warning { time_ns: monotonic_ns(), message: message.to_string() });
    }

    pub(crate) fn flush(&self) {
        self.lock().flush_ring();
    }

    /// Changes whenever the probes record something.
    pub(crate) fn position(&self) -> u64 {
        self.lock().ring.position()
    }

    pub(crate) fn doze(&self) -> bool {
        self.lock().ring.doze()
    }

    /// How many launches have matched the patterns. They are counted only under a condition.
    pub fn hits(&self) -> u64 {
        self.lock().ring.hits()
    }

    pub(crate) fn take_doorbell(&self) -> Option<Doorbell> {
        self.lock().ring.take_doorbell()
    }

    /// Sends the last records, those of calls that have not returned among them.
    pub(crate) fn finish(&self) {
        let mut queue = self.lock();
        queue.ring.finish();
        queue.flush_ring();
    }

    /// Sends a record for each kind of loss since the last call.
    pub(crate) fn report_losses(&self) {
        let mut queue = self.lock();
        let mut losses = queue.ring.losses();
        let Outlet { dropped_launches, dropped_calls, .. } = &mut queue.outlet;
        losses.push((LossCause::BufferFull, std::mem::take(dropped_launches)));
        losses.push((LossCause::CallsLost, std::mem::take(dropped_calls)));
        losses.retain(|(_, count)| *count > 0);
        for (cause, count) in losses {
            queue.outlet.send(vec![Record::Lost { time_ns: monotonic_ns(), cause, count }]);
        }
    }

    /// Runs `work`, and sends its record ahead of all that arrives meanwhile.
    pub(crate) fn announce<E>(&self, work: impl FnOnce() -> Result<Record, E>) -> Result<(), E> {
        // The lock is not held during the work: placing a probe can wait for a held thread.
        self.lock().outlet.deferred = Some(Vec::new());
        let result = work();
        let mut queue = self.lock();
        let deferred = queue.outlet.deferred.take().unwrap_or_default();
        let result = result.map(|record| queue.outlet.offer(vec![record]));
        deferred.into_iter().for_each(|batch| queue.outlet.deliver(batch));
        result
    }

    pub(crate) fn fail(&self, error: AgentError) {
        let _ = self.lock().outlet.sender.send(Event::Failed(error));
    }
}

impl Queue {
    fn flush_ring(&mut self) {
        self.ring.drain_records(BATCH, |records| self.outlet.offer(records));
        for kernel in self.ring.take_unmatched() {
            let _ = self.outlet.sender.send(Event::Unmatched(kernel));
        }
    }
}

impl Outlet {
    /// Calls give way first, so that the reader still learns of loads, exits and stacks.
    fn offer(&mut self, mut records: Vec<Record>) {
        let backlog = self.backlog.load(Relaxed);
        if backlog >= MAX_BACKLOG {
            records.retain(|record| {
                let is_launch = matches!(record, Record::Launch(_));
                let is_call = is_launch || matches!(record, Record::Operation(_));
                // The reader may be waiting for one of these to end.
                let is_end = matches!(record, Record::Exit { .. } | Record::ContainerExit { .. });
                let is_kept = is_end || (!is_call && backlog < 2 * MAX_BACKLOG);
                let dropped =
                    if is_launch { &mut self.dropped_launches } else { &mut self.dropped_calls };
                *dropped += u64::from(!is_kept);
                is_kept
            });
        }
        if !records.is_empty() {
            self.send(records);
        }
    }

    fn send(&mut self, mut records: Vec<Record>) {
        records.shrink_to_fit();
        let weight = records.iter().map(weight).sum();
        self.backlog.fetch_add(weight, Relaxed);
        self.deliver(Batch { records, weight, backlog: self.backlog.clone() });
    }

    fn deliver(&mut self, batch: Batch) {
        match &mut self.deferred {
            Some(deferred) => deferred.push(batch),
            // A reader that has gone wants no more.
            None => drop(self.sender.send(Event::Records(batch))),
        }
    }
}

/// In records of the smallest size. Replays often share their list, but need not.
fn weight(record: &Record) -> usize {
    match record {
        Record::Launch(launch) => {
            let arguments = launch.arguments.iter().flat_map(|arguments| &arguments.known);
            let held =
                arguments.map(|each| each.size.filter(|_| each.value.is_some()).unwrap_or(0));
            let arguments: usize = held.map(|bytes| 1 + bytes as usize / size_of::<Record>()).sum();
            1 + arguments + launch.graph.as_ref().map_or(0, |graph| graph.kernels.len() / 4)
        }
        Record::Stack(_) => 16,
        _ => 1,
    }
}
