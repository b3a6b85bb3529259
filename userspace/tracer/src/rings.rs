//! Readers of the launch ring and the loader ring.

use std::{
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
};

use acctrace_abi::{Call, Counter, Ticket};
use acctrace_model::{launch::Launch, record::LossCause};
use aya::maps::{Array, MapData, RingBuf};
use zerocopy::FromBytes as _;

use crate::{
    TracerError, decode,
    maps::{Shared, lock},
    program::BpfObject,
};

const LOSSES: [(Counter, LossCause); 4] = [
    (Counter::RingFull, LossCause::BufferFull),
    (Counter::Unanswered, LossCause::NotAnswered),
    (Counter::PassedDuringStop, LossCause::PassedDuringStop),
    (Counter::ListTooLong, LossCause::ListTooLong),
];

pub struct LaunchRing {
    ring: RingBuf<MapData>,
    counters: Array<MapData, u64>,
    reported: [u64; LOSSES.len()],
    shared: Arc<Shared>,
}

impl LaunchRing {
    pub(crate) fn take(object: &mut BpfObject, shared: Arc<Shared>) -> Result<Self, TracerError> {
        let (ring, counters) = (object.take_map("LAUNCHES")?, object.take_map("COUNTERS")?);
        Ok(Self { ring, counters, reported: Default::default(), shared })
    }

    /// Hands over up to `limit` recorded launches, and returns how many.
    pub fn drain(&mut self, limit: usize, mut deliver: impl FnMut(Launch)) -> usize {
        let kernels = lock(&self.shared.kernels);
        for drained in 0..limit {
            let Some(item) = self.ring.next() else { return drained };
            if let Ok(call) = Call::read_from_bytes(&item)
                && let Some(site) = self.shared.sites.get(call.site)
                && let Some(function) = site.launch()
            {
                deliver(decode::launch(&call, site, function, kernels.get(call.name_id)));
            }
        }
        limit
    }

    /// What the probes have lost or skipped since the last call.
    pub fn losses(&mut self) -> Vec<(LossCause, u64)> {
        let mut losses = Vec::new();
        for ((counter, cause), reported) in LOSSES.into_iter().zip(&mut self.reported) {
            let total = self.counters.get(&(counter as u32), 0).unwrap_or(*reported);
            if total > *reported {
                losses.push((cause, total - *reported));
            }
            *reported = total;
        }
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
