//! Writes to the ring. The reader comes on a timer, and is woken only after a long silence.

use acctrace_abi::{CALL_RECORD, Call, READ_WORD, RecordHead, WORDS};

use aya_ebpf::bindings::BPF_RB_FORCE_WAKEUP;

use crate::maps::{self, CONFIG, DOORBELL, POSITIONS, RING};

pub(crate) use size::*;

#[cfg(not(feature = "sleepless"))]
mod size {
    pub(crate) use acctrace_abi::{ESSENTIAL_FILL, ORDINARY_FILL, RING_BYTES};
}

#[cfg(feature = "sleepless")]
mod size {
    pub(crate) const RING_BYTES: u64 = acctrace_abi::SMALL_RING_BYTES;
    pub(crate) const ESSENTIAL_FILL: u64 = RING_BYTES / 8 * 7;
    pub(crate) const ORDINARY_FILL: u64 = RING_BYTES / 8 * 6;
}

/// Room in the ring. The reader waits at it until it is sealed, so nothing may sleep meanwhile.
pub(crate) struct Reserved {
    head: *mut RecordHead,
    seal: u64,
}

impl Reserved {
    /// `None` when the ring holds more than `fill`. `bytes` is a multiple of 8, and a page at most.
    #[inline(always)]
    pub(crate) fn new(kind: u32, bytes: u64, fill: u64) -> Option<Self> {
        let (positions, ring) = (POSITIONS.get_ptr_mut(0)?, RING.get_ptr_mut(0)?);
        let (secret, bytes) = (CONFIG.get(0)?.seal, bytes + size_of::<RecordHead>() as u64);
        // SAFETY: all pointers are to map values, and the ring's tail has room for any record.
        unsafe {
            let read = (&raw const (*positions).read).read_volatile();
            let taken = &raw mut (*positions).taken;
            if taken.read_volatile() - read >= fill {
                return None;
            }
            let position = maps::add(taken.cast(), bytes as i64) as u64;
            let head = ring.byte_add((position & (RING_BYTES - 8)) as usize).cast::<RecordHead>();
            ((*head).bytes, (*head).kind) = (bytes as u32, kind);
            Some(Self { head, seal: position.wrapping_add(secret) })
        }
    }

    #[inline(always)]
    pub(crate) fn body(&self) -> *mut u64 {
        self.head.wrapping_add(1).cast()
    }

    /// Copies some words of `from` to the same words of the body.
    #[inline(always)]
    pub(crate) fn write<T>(&self, from: &T, words: core::ops::Range<usize>) {
        for word in words {
            // SAFETY: callers reserve room for what they write. Volatile keeps the stores in
            // order, which x86 then keeps too, and keeps the copy from becoming a memcpy by bytes.
            unsafe {
                self.body()
                    .add(word)
                    .write_volatile((&raw const *from).cast::<u64>().add(word).read());
            }
        }
    }

    #[inline(always)]
    pub(crate) fn seal(self) {
        // SAFETY: as in `new`.
        unsafe { (&raw mut (*self.head).seal).write_volatile(self.seal) }
    }
}

/// Most calls have no words beyond `READ_WORD[0]`, and leave them out.
#[inline(always)]
pub(crate) fn record(call: &Call, all_words: bool, fill: u64) -> bool {
    const LONG: usize = size_of::<Call>() / 8;
    const SHORT: usize = LONG - WORDS + READ_WORD[0];
    let words = if all_words { LONG } else { SHORT };
    let Some(reserved) = Reserved::new(CALL_RECORD, words as u64 * 8, fill) else { return false };
    reserved.write(call, 0..SHORT);
    if all_words {
        reserved.write(call, SHORT..LONG);
    }
    reserved.seal();
    true
}

#[inline(always)]
pub(crate) fn rouse_reader() {
    // SAFETY: the pointer is to a map value.
    let is_asleep =
        POSITIONS.get_ptr(0).map(|it| unsafe { (&raw const (*it).is_asleep).read_volatile() });
    if is_asleep.is_some_and(|flag| flag != 0) {
        wake_reader();
    }
}

checked_apart! {
    fn wake_reader() -> u64 {
        if let Some(positions) = POSITIONS.get_ptr_mut(0) {
            // SAFETY: the pointer is to a map value.
            unsafe { (&raw mut (*positions).is_asleep).write_volatile(0) };
        }
        DOORBELL.output::<u64>(&0, BPF_RB_FORCE_WAKEUP as u64).is_ok() as u64
    }
}
