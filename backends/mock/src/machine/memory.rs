//! Global memory, and what a generic address means to one lane.

use std::collections::BTreeMap;

use crate::{
    isa::Space,
    port::{Answer, Code, Failure},
};

/// Code is loaded between these two; allocations follow.
pub(super) const CODE_START: u64 = 1 << 32;
pub(super) const HEAP_START: u64 = 1 << 40;
const MAX_BYTES: u64 = 1 << 30;
/// Of an allocation, and the least gap after it.
const ALIGNMENT: u64 = 4096;

/// No address is given out twice, so a stale pointer faults.
#[derive(Default)]
pub(super) struct Global {
    allocations: BTreeMap<u64, Vec<u8>>,
    used_addresses: u64,
}

impl Global {
    pub(super) fn allocate(&mut self, bytes: u64) -> Answer<u64> {
        let spans = self.allocations.values().map(|each| ALIGNMENT.max(each.len() as u64));
        let (taken, address) = (spans.sum::<u64>(), HEAP_START + self.used_addresses);
        if taken.saturating_add(bytes) > MAX_BYTES || address + MAX_BYTES > Space::Shared.base() {
            return Err(Failure(Code::OutOfMemory, format!("the device has {MAX_BYTES} bytes")));
        }
        self.used_addresses += bytes.next_multiple_of(ALIGNMENT) + ALIGNMENT;
        self.allocations.insert(address, vec![0; bytes as usize]);
        Ok(address)
    }

    pub(super) fn free(&mut self, address: u64) -> Answer<()> {
        let freed = self.allocations.remove(&address).map(drop);
        freed.ok_or_else(|| format!("no allocation begins at {address:#x}").into())
    }

    /// From there to the end of the allocation.
    pub(super) fn from(&mut self, address: u64) -> Option<&mut [u8]> {
        let (start, bytes) = self.allocations.range_mut(..=address).next_back()?;
        bytes.get_mut((address - start) as usize..).filter(|rest| !rest.is_empty())
    }

    pub(super) fn exactly(&mut self, address: u64, length: u64) -> Answer<&mut [u8]> {
        let bytes = self.from(address).and_then(|rest| rest.get_mut(..length as usize));
        bytes.ok_or_else(|| format!("no allocation has {length} bytes at {address:#x}").into())
    }
}

pub(super) struct View<'a> {
    pub(super) global: &'a mut Global,
    /// The other spaces, in their order.
    pub(super) windows: [&'a mut [u8]; 4],
}

impl<'a> View<'a> {
    /// From there to the end of what is mapped.
    pub(super) fn from(self, address: u64) -> Option<&'a mut [u8]> {
        match Space::of(address)? {
            Space::Global => self.global.from(address),
            space => (self.windows.into_iter().nth(space as usize - 1)?)
                .get_mut((address - space.base()) as usize..),
        }
    }
}
