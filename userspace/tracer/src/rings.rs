//! Readers of the launch ring and the loader ring.

use std::{
    mem::offset_of,
    os::fd::{AsFd, BorrowedFd},
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Relaxed, Release},
    },
};

use acctrace_abi::{Call, Counter, RING_SLOTS, RingPositions, RingSlot, Ticket};
use acctrace_model::{launch::Launch, record::LossCause};
use aya::maps::{Array, MapData, RingBuf};
use zerocopy::{FromBytes as _, transmute};

use crate::{
    TracerError, decode,
    maps::{Shared, lock},
    program::BpfObject,
    sys::SharedWords,
};

const LOSSES: [(Counter, LossCause); 4] = [
    (Counter::RingFull, LossCause::BufferFull),
    (Counter::Unanswered, LossCause::NotAnswered),
    (Counter::PassedDuringStop, LossCause::PassedDuringStop),
    (Counter::ListTooLong, LossCause::ListTooLong),
];

const SLOT_WORDS: usize = size_of::<RingSlot>() / 8;
const READ_POSITION_WORD: usize = offset_of!(RingPositions, read) / 8;

pub struct LaunchRing {
    slots: SharedWords,
    positions: SharedWords,
    counters: Array<MapData, u64>,
    reported: [u64; LOSSES.len()],
    shared: Arc<Shared>,
}

impl LaunchRing {
    pub(crate) fn take(
        object: &mut BpfObject,
        slots: u32,
        shared: Arc<Shared>,
    ) -> Result<Self, TracerError> {
        Ok(Self {
            slots: object.take_memory("LAUNCHES", slots as usize * size_of::<RingSlot>())?,
            positions: object.take_memory("POSITIONS", size_of::<RingPositions>())?,
            counters: object.take_map("COUNTERS")?,
            reported: Default::default(),
            shared,
        })
    }

    /// Hands over up to `limit` recorded launches, and returns how many.
    pub fn drain(&mut self, limit: usize, mut deliver: impl FnMut(Launch)) -> usize {
        let kernels = lock(&self.shared.kernels);
        let read = &self.positions.words()[READ_POSITION_WORD];
        let mut drained = 0;
        for call in (read.load(Relaxed)..).take(limit).map_while(|position| self.call_at(position))
        {
            drained += 1;
            if let Some(site) = self.shared.sites.get(call.site)
                && let Some(function) = site.launch()
            {
                deliver(decode::launch(&call, site, function, kernels.get(call.name_id)));
            }
        }
        read.fetch_add(drained as u64, Release);
        drained
    }

    /// `None` until a probe has finished writing that record.
    fn call_at(&self, position: u64) -> Option<Call> {
        let slots = self.slots.words().as_chunks::<SLOT_WORDS>().0;
        let [sequence, call @ ..] = slots.get((position % RING_SLOTS) as usize)?;
        (sequence.load(Acquire) == position + 1)
            .then(|| transmute!(call.each_ref().map(|word| word.load(Relaxed))))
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
