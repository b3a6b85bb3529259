//! The ring: one large map value that the probes fill with records and user space maps.
//!
//! The kernel's own ring buffer takes five function calls and a lock for each record. With return
//! mitigations that is a tenth of the whole trap; an array is reached with no call at all.

pub const RING_BYTES: u64 = 16 << 20;
/// Before Linux 6.0 a value must be under 4 MiB.
pub const SMALL_RING_BYTES: u64 = 2 << 20;
/// A record never wraps: the last one of a lap runs on into this many bytes behind the ring.
pub const RING_TAIL_BYTES: u64 = 8 << 10;
/// How full the ring may be for calls that change what is known. The rest is left free, since
/// every thread that has found room goes on to take it.
pub const ESSENTIAL_FILL: u64 = RING_BYTES - (1 << 20);
/// How full it may be for all else.
pub const ORDINARY_FILL: u64 = ESSENTIAL_FILL - (1 << 20);

pub const CALL_RECORD: u32 = 1;
pub const RETURN_RECORD: u32 = 2;
pub const PIECE_RECORD: u32 = 3;

/// `Piece::tag`s. Those below `MAX_ARGUMENTS` are the arguments of that number.
pub const PACKED_ARGUMENTS: u16 = 0x100;
pub const REGISTERS: u16 = 0x101;
pub const STACK: u16 = 0x102;
/// What a site's `MemoryCopy` asks for.
pub const INPUT: u16 = 0x103;

pub const MAX_STACK_BYTES: u64 = 64 << 10;
/// The most bytes of one argument, and of all when they are packed.
pub const MAX_ARGUMENT_BYTES: u64 = 32 << 10;
pub const MAX_TEXT_BYTES: u64 = (64 << 10) + 1;

shared! {
    pub struct RecordHead {
        /// The record's position, plus `Config::seal`. It is written last.
        pub seal: u64,
        /// Of the whole record; a multiple of 8.
        pub bytes: u32,
        pub kind: u32,
    }
}

shared! {
    /// Memory that belongs to the thread's next call record. Pieces with one tag are joined.
    pub struct Piece {
        pub time_ns: u64,
        pub tid: u32,
        pub tag: u16,
        pub length: u16,
    }
}

shared! {
    /// Each on a cache line of its own.
    pub struct RingPositions {
        pub taken: u64,
        pub after_taken: [u64; 7],
        pub read: u64,
        /// Set by a reader that has stopped coming on a timer, and cleared by the probe that wakes it.
        pub is_asleep: u64,
        pub after_read: [u64; 6],
        /// Matching launches so far.
        pub hits: u64,
    }
}
