//! Writes to the launch ring. Nobody is woken: the reader comes on a timer.

use acctrace_abi::{Call, RING_SLACK, RING_SLOTS};

use crate::maps::{self, LAUNCHES, POSITIONS};

/// `None` when the ring is full.
#[inline(always)]
pub(crate) fn record(call: &Call) -> Option<()> {
    let positions = POSITIONS.get_ptr_mut(0)?;
    // SAFETY: all pointers are to map values, or to `call`. Volatile keeps the accesses in order,
    // which x86 then keeps too, and keeps the copy from becoming a memcpy by bytes.
    unsafe {
        let read = (&raw const (*positions).read).read_volatile();
        let taken = &raw mut (*positions).taken;
        if taken.read_volatile() - read >= RING_SLOTS - RING_SLACK {
            return None;
        }
        let position = maps::add(taken.cast(), 1) as u64;
        let slot = LAUNCHES.get_ptr_mut((position % RING_SLOTS) as u32)?;
        let (from, to) = ((&raw const *call).cast::<u64>(), (&raw mut (*slot).call).cast::<u64>());
        for word in 0..size_of::<Call>() / 8 {
            to.add(word).write_volatile(from.add(word).read());
        }
        (&raw mut (*slot).sequence).write_volatile(position + 1);
    }
    Some(())
}
