//! Readers of the launch ring and the loader ring.

use std::{
    os::fd::{AsFd, BorrowedFd},
    sync::{Arc, Mutex},
};

use acctrace_abi::{Counter, Ticket};
use acctrace_model::{
    kernel::Kernel,
    launch::Launch,
    record::{LossCause, Record},
    sync::lock,
};
use aya::maps::{Array, MapData, RingBuf};
use zerocopy::FromBytes as _;

use crate::{
    TracerError, maps::Shared, program::BpfObject, sharing::Uplink, stream::Stream, traps::Standing,
};

const LOSSES: [(Counter, LossCause); 5] = [
    (Counter::RingFull, LossCause::BufferFull),
    (Counter::Unanswered, LossCause::NotAnswered),
    (Counter::PassedDuringStop, LossCause::PassedDuringStop),
    (Counter::ListTooLong, LossCause::ListTooLong),
    (Counter::CallLost, LossCause::CallsLost),
];

/// Reading it also answers the threads that wait in a probe.
pub struct LaunchRing {
    stream: Arc<Mutex<Stream>>,
    doorbell: Option<Doorbell>,
    counters: Counters,
    reported: [u64; LOSSES.len()],
}

enum Counters {
    Probes(Array<MapData, u64>),
    Traps(Arc<Standing>),
    Daemon(Arc<Uplink>),
}

/// Readable when a thread waits for the launch ring to be read.
pub struct Doorbell(RingBuf<MapData>);

impl Doorbell {
    pub fn silence(&mut self) {
        while self.0.next().is_some() {}
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl LaunchRing {
    pub(crate) fn take(
        object: &mut BpfObject,
        stream: Arc<Mutex<Stream>>,
    ) -> Result<Self, TracerError> {
        let (doorbell, counters) = (object.take_map("DOORBELL")?, object.take_map("COUNTERS")?);
        Ok(Self {
            stream,
            doorbell: Some(Doorbell(doorbell)),
            counters: Counters::Probes(counters),
            reported: Default::default(),
        })
    }

    pub(crate) fn of_traps(stream: Arc<Mutex<Stream>>, standing: Arc<Standing>) -> Self {
        let counters = Counters::Traps(standing);
        Self { stream, doorbell: None, counters, reported: Default::default() }
    }

    pub(crate) fn of_daemon(stream: Arc<Mutex<Stream>>, uplink: Arc<Uplink>) -> Self {
        let counters = Counters::Daemon(uplink);
        Self { stream, doorbell: None, counters, reported: Default::default() }
    }

    /// There is only one.
    pub fn take_doorbell(&mut self) -> Option<Doorbell> {
        self.doorbell.take()
    }

    /// Hands over up to `limit` recorded launches, and returns how many. Other records are dropped.
    pub fn drain(&mut self, limit: usize, mut deliver: impl FnMut(Launch)) -> usize {
        let stream = &mut *lock(&self.stream);
        stream.pump(stream.end(), limit);
        let records = stream.outbox.drain(..limit.min(stream.outbox.len()));
        let launches = records.filter_map(|record| {
            if let Record::Launch(launch) = record { Some(launch) } else { None }
        });
        launches.map(&mut deliver).count()
    }

    /// Hands over all that the probes have recorded so far, in batches of about `batch` records.
    pub fn drain_records(&mut self, batch: usize, mut deliver: impl FnMut(Vec<Record>)) {
        let end = lock(&self.stream).end();
        loop {
            // The lock is let go between batches, for the gate's sake.
            let mut stream = lock(&self.stream);
            stream.pump(end, batch);
            let is_last = stream.outbox.len() < batch;
            if is_last {
                stream.sweep_if_due();
                stream.tend_guests();
            }
            let records = std::mem::take(&mut stream.outbox);
            drop(stream);
            if !records.is_empty() {
                deliver(records);
            }
            if is_last {
                return;
            }
        }
    }

    /// Changes whenever the probes record something.
    pub fn position(&self) -> u64 {
        lock(&self.stream).end()
    }

    /// Has the next probe ring the doorbell. Returns whether none has run since the last call, so
    /// that the ring can be left alone until then.
    pub fn doze(&self) -> bool {
        lock(&self.stream).ring.as_ref().is_some_and(|ring| ring.reader.doze())
    }

    /// How many launches have matched the patterns. They are counted only under a condition.
    pub fn hits(&self) -> u64 {
        lock(&self.stream).hits()
    }

    /// Makes records of the calls that have not returned.
    pub fn finish(&mut self) {
        lock(&self.stream).finish();
    }

    /// Kernels that were launched and do not match, each once.
    pub fn take_unmatched(&mut self) -> Vec<Arc<Kernel>> {
        lock(&self.stream).ledger.take_unmatched()
    }

    /// What the probes have lost or skipped since the last call.
    pub fn losses(&mut self) -> Vec<(LossCause, u64)> {
        let mut losses = Vec::new();
        for ((counter, cause), reported) in LOSSES.into_iter().zip(&mut self.reported) {
            let total = match &self.counters {
                Counters::Probes(map) => map.get(&(counter as u32), 0).unwrap_or(*reported),
                Counters::Traps(standing) => standing.counted(counter),
                Counters::Daemon(uplink) => uplink.counted(cause),
            };
            if total > *reported {
                losses.push((cause, total - *reported));
            }
            *reported = total;
        }
        lock(&self.stream).guests.iter_mut().for_each(|guests| guests.note_losses(&losses));
        losses
    }
}

/// Threads that wait in the dynamic loader. Readable when there is one.
pub struct LoaderRing {
    ring: RingBuf<MapData>,
    shared: Arc<Shared>,
}

/// A thread in the dynamic loader. It goes on when this is dropped.
pub struct LoaderWait {
    ticket: Ticket,
    shared: Arc<Shared>,
}

impl LoaderRing {
    pub(crate) fn take(object: &mut BpfObject, shared: Arc<Shared>) -> Result<Self, TracerError> {
        Ok(Self { ring: object.take_map("LOADER_HOLDS")?, shared })
    }

    pub fn waiting(&mut self) -> Vec<LoaderWait> {
        std::iter::from_fn(|| Ticket::read_from_bytes(&self.ring.next()?).ok())
            .map(|ticket| LoaderWait { ticket, shared: self.shared.clone() })
            .collect()
    }
}

impl AsFd for LoaderRing {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}

impl Drop for LoaderWait {
    fn drop(&mut self) {
        self.shared.end_wait(self.ticket);
    }
}
