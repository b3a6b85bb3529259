//! Every map. The tracer finds them by these names.

use acctrace_abi::{
    self as abi, Config, Counter, HandleKey, Layout, ProcessState, RingPositions, Site, Test,
    Ticket, Verdict,
};
use aya_ebpf::{
    bindings::BPF_F_MMAPABLE,
    macros::map,
    maps::{Array, HashMap, LruHashMap, RingBuf},
};
use core::intrinsics::{AtomicOrdering, atomic_xadd};

use crate::{
    returns::{Frame, Pending},
    ring::RING_BYTES,
};

#[map]
pub(crate) static CONFIG: Array<Config> = Array::with_max_entries(1, 0);
/// The thread at which `Config::stopped_pid` is stopped. Its calls are the debugger's.
#[map]
pub(crate) static STOPPED_THREAD: Array<u32> = Array::with_max_entries(1, 0);
#[map]
pub(crate) static SITES: Array<Site> = Array::with_max_entries(abi::MAX_SITES, 0);
#[map]
pub(crate) static TESTS: Array<Test> = Array::with_max_entries(abi::MAX_TESTS, 0);
#[map]
pub(crate) static AUDIENCES: Array<u32> = Array::with_max_entries(abi::MAX_LINKS, 0);
#[map]
pub(crate) static PULSE: Array<u64> = Array::with_max_entries(2, 0);
#[map]
static COUNTERS: Array<i64> = Array::with_max_entries(abi::COUNTERS, 0);

#[map]
pub(crate) static PROCESSES: Array<ProcessState> =
    Array::with_max_entries(abi::PROCESS_SLOTS, BPF_F_MMAPABLE);
#[map]
pub(crate) static RELEASES: Array<u64> =
    Array::with_max_entries(abi::RELEASE_SLOTS, BPF_F_MMAPABLE);
#[map]
pub(crate) static VERDICTS: LruHashMap<HandleKey, Verdict> = LruHashMap::with_max_entries(65536, 0);
#[map]
pub(crate) static SHORTCUTS: Array<u64> = Array::with_max_entries(SHORTCUT_SLOTS, 0);
pub(crate) const SHORTCUT_SLOTS: u32 = 4096;
#[map]
pub(crate) static LAYOUTS: Array<Layout> = Array::with_max_entries(1 << abi::LAYOUT_BITS, 0);

#[map]
pub(crate) static PENDING: LruHashMap<Frame, Pending> = LruHashMap::with_max_entries(16384, 0);
#[map]
pub(crate) static TAIL_CALLS: LruHashMap<Frame, u8> = LruHashMap::with_max_entries(1024, 0);

#[map]
pub(crate) static RING: Array<[u8; (RING_BYTES + abi::RING_TAIL_BYTES) as usize]> =
    Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub(crate) static POSITIONS: Array<RingPositions> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// Wakes user space when a record in the ring has a thread waiting.
#[map]
pub(crate) static DOORBELL: RingBuf = RingBuf::with_byte_size(1 << 16, 0);
#[map]
pub(crate) static LOADER_HOLDS: RingBuf = RingBuf::with_byte_size(1 << 14, 0);
#[map]
pub(crate) static TICKETS: HashMap<Ticket, u8> = HashMap::with_max_entries(4096, 0);

#[inline(always)]
pub(crate) fn count(counter: Counter, amount: i64) {
    if let Some(slot) = COUNTERS.get_ptr_mut(counter as u32) {
        add(slot, amount);
    }
}

/// Adds atomically to a map value and returns what it held. `core` has no such call for BPF.
#[inline(always)]
pub(crate) fn add(slot: *mut i64, amount: i64) -> i64 {
    // SAFETY: the verifier proves that `slot` is an aligned map value.
    unsafe { atomic_xadd::<i64, i64, { AtomicOrdering::SeqCst }>(slot, amount) }
}
