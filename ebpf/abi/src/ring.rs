//! The launch ring: an array that the probes fill and user space maps.
//!
//! The kernel's own ring buffer takes five function calls and a lock for each record. With return
//! mitigations that is a tenth of the whole trap; an array is reached with no call at all.

use crate::Call;

pub const RING_SLOTS: u64 = 1 << 17;
/// Left free, since every thread that has found room goes on to take a slot.
pub const RING_SLACK: u64 = 1 << 14;

shared! {
    pub struct RingSlot {
        /// One more than the record's position. It is written last.
        pub sequence: u64,
        pub call: Call,
    }
}

shared! {
    /// Each on a cache line of its own.
    pub struct RingPositions {
        pub taken: u64,
        pub padding: [u64; 7],
        pub read: u64,
    }
}
