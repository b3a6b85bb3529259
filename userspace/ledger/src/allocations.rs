//! The live allocations of one process.

use std::collections::BTreeMap;

use acctrace_model::{
    api::{Api, ExtentQuery, Group},
    argument::Allocation,
};
use foldhash::HashSet;

use crate::{Call, Common, book::Mappings, queries::Queries};

/// Beyond this the table starts afresh, and sizes are unknown until they are asked for.
const MAX_ALLOCATIONS: usize = 1 << 20;
const MAX_MISSES: usize = 4096;
/// An integer below this is not worth asking about.
const LOWEST_ADDRESS: u64 = 1 << 16;

struct Live {
    bytes: Option<u64>,
    /// References beyond the first.
    retained: u32,
}

#[derive(Default)]
pub(crate) struct Allocations {
    live: BTreeMap<u64, Live>,
    /// Addresses that the runtime did not know.
    misses: HashSet<u64>,
}

impl Allocations {
    pub(crate) fn insert(&mut self, api: &Api, address: u64, bytes: Option<u64>) {
        if self.live.len() >= MAX_ALLOCATIONS {
            self.live.clear();
        }
        if !are_handles(api) {
            // What it overlaps was freed in a way that was not seen.
            let end = address.saturating_add(bytes.unwrap_or(0));
            self.live.extract_if(address..end, |_, _| true).for_each(drop);
        }
        self.live.insert(address, Live { bytes, retained: 0 });
    }

    pub(crate) fn add_reference(&mut self, address: u64) {
        if self.live.len() < MAX_ALLOCATIONS {
            let live = self.live.entry(address).or_insert(Live { bytes: None, retained: 0 });
            live.retained = live.retained.saturating_add(1);
        }
    }

    /// `None` while other references remain; else the size, if it is known.
    pub(crate) fn drop_reference(&mut self, address: u64) -> Option<Option<u64>> {
        if let Some(Live { retained: retained @ 1.., .. }) = self.live.get_mut(&address) {
            *retained -= 1;
            return None;
        }
        Some(self.live.remove(&address).and_then(|live| live.bytes))
    }

    fn find(&self, api: &Api, pointer: u64) -> Option<Allocation> {
        let (&address, live) = self.live.range(..=pointer).next_back()?;
        let (bytes, offset) = (live.bytes?, pointer - address);
        (offset == 0 || (offset < bytes && !are_handles(api)))
            .then(|| Allocation::new(address, bytes, offset))
    }

    /// The allocation that `pointer` falls in. The runtime is asked about older ones.
    pub(crate) fn locate(
        &mut self,
        call: &Call<'_>,
        mappings: &mut Mappings,
        common: &Common,
        pointer: u64,
    ) -> Option<Allocation> {
        let known = self.find(call.api, pointer);
        // Unless frees are seen, no answer stays true.
        let sees_frees = common.selection.groups.contains(&Group::Memory);
        if known.is_some()
            || !sees_frees
            || pointer < LOWEST_ADDRESS
            || self.misses.contains(&pointer)
        {
            return known;
        }
        let space = mappings.with(call.probe_address, call, &common.files)?;
        let extent = Queries::new(call, space).extent(call.api.extent?, pointer);
        // One without an end is a runtime's answer for memory that is not its own.
        let is_real = |&(address, bytes): &(u64, u64)| {
            address <= pointer && address.checked_add(bytes).is_some()
        };
        let Some((address, bytes)) = extent.filter(is_real) else {
            if self.misses.len() >= MAX_MISSES {
                self.misses.clear();
            }
            self.misses.insert(pointer);
            return None;
        };
        if call.history.freed_since(call) || self.live.len() >= MAX_ALLOCATIONS {
            return None;
        }
        self.live.entry(address).or_insert(Live { bytes: None, retained: 0 }).bytes = Some(bytes);
        self.find(call.api, pointer)
    }
}

/// A buffer's handle says nothing about the addresses that follow it.
fn are_handles(api: &Api) -> bool {
    matches!(api.extent, Some(ExtentQuery::ByHandle { .. }))
}
