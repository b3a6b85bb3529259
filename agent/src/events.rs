//! The stream of records, with a bounded backlog between the kernel's ring and a slow reader.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use acctrace_model::record::{LossCause, Record};
use acctrace_tracer::{LaunchRing, monotonic_ns};
use crossbeam_channel::{Receiver, Sender};

use crate::AgentError;

/// About 100 MB, and only while the reader is that far behind.
const MAX_BACKLOG: usize = 512 * 1024;
/// Small enough to stay in the processor's cache on its way to the reader.
const BATCH: usize = 512;
/// More than the kernel's ring holds, so one flush sees all that came before it, and ends.
const MAX_BATCHES_PER_FLUSH: usize = 256;

#[non_exhaustive]
pub enum Event {
    Records(Batch),
    /// Nothing more can be seen.
    Failed(AgentError),
}

/// Records that count towards the backlog until this is dropped.
pub struct Batch {
    records: Vec<Record>,
    backlog: Arc<AtomicUsize>,
}

impl Batch {
    pub fn records(&self) -> &[Record] {
        &self.records
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.records.len(), Relaxed);
    }
}

/// The sending end. Clones feed the same stream.
#[derive(Clone)]
pub struct EventQueue(Arc<Mutex<Queue>>);

struct Queue {
    ring: LaunchRing,
    sender: Sender<Event>,
    backlog: Arc<AtomicUsize>,
    dropped: u64,
    /// While set, batches collect here.
    deferred: Option<Vec<Batch>>,
}

impl EventQueue {
    pub fn new(ring: LaunchRing) -> (Self, Receiver<Event>) {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let queue = Queue { ring, sender, backlog: Arc::default(), dropped: 0, deferred: None };
        (Self(Arc::new(Mutex::new(queue))), receiver)
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends `record` after every launch that the probes have recorded so far.
    pub fn push(&self, record: Record) {
        let mut queue = self.lock();
        queue.flush_ring();
        queue.offer(vec![record]);
    }

    pub fn warn(&self, message: impl ToString) {
        self.push(Record::Warning { time_ns: monotonic_ns(), message: message.to_string() });
    }

    pub(crate) fn flush(&self) {
        self.lock().flush_ring();
    }

    /// Sends a record for each kind of loss since the last call.
    pub(crate) fn report_losses(&self) {
        let mut queue = self.lock();
        let mut losses = queue.ring.losses();
        if queue.dropped > 0 {
            losses.push((LossCause::BufferFull, std::mem::take(&mut queue.dropped)));
        }
        for (cause, count) in losses {
            queue.send(vec![Record::Lost { time_ns: monotonic_ns(), cause, count }]);
        }
    }

    /// Runs `work`, and sends its record ahead of all that arrives meanwhile.
    pub(crate) fn announce<E>(&self, work: impl FnOnce() -> Result<Record, E>) -> Result<(), E> {
        // The lock is not held during the work: placing a probe can wait for a held thread.
        self.lock().deferred = Some(Vec::new());
        let result = work();
        let mut queue = self.lock();
        let deferred = queue.deferred.take().unwrap_or_default();
        let result = result.map(|record| queue.offer(vec![record]));
        deferred.into_iter().for_each(|batch| queue.deliver(batch));
        result
    }

    pub(crate) fn fail(&self, error: AgentError) {
        let _ = self.lock().sender.send(Event::Failed(error));
    }
}

impl Queue {
    fn flush_ring(&mut self) {
        for _ in 0..MAX_BATCHES_PER_FLUSH {
            let mut records = Vec::new();
            let drained = self.ring.drain(BATCH, |launch| records.push(Record::Launch(launch)));
            if drained > 0 {
                self.offer(records);
            }
            if drained < BATCH {
                return;
            }
        }
    }

    /// Launches give way first, so that the reader still learns of loads and exits.
    fn offer(&mut self, records: Vec<Record>) {
        let are_launches = matches!(records.first(), Some(Record::Launch(_)));
        let limit = if are_launches { MAX_BACKLOG } else { MAX_BACKLOG + MAX_BACKLOG / 8 };
        match self.backlog.load(Relaxed) < limit {
            true => self.send(records),
            false => self.dropped += records.len() as u64,
        }
    }

    fn send(&mut self, mut records: Vec<Record>) {
        records.shrink_to_fit();
        self.backlog.fetch_add(records.len(), Relaxed);
        self.deliver(Batch { records, backlog: self.backlog.clone() });
    }

    fn deliver(&mut self, batch: Batch) {
        match &mut self.deferred {
            Some(deferred) => deferred.push(batch),
            // A reader that has gone wants no more.
            None => drop(self.sender.send(Event::Records(batch))),
        }
    }
}
