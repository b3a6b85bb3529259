//! Settings and counters.

/// Write matching launches to the launch ring.
pub const RECORD: u32 = 1 << 0;
/// Hold a thread that launches an unknown handle.
pub const HOLD_UNKNOWN: u32 = 1 << 1;
/// Hold a thread that launches a matching handle.
pub const HOLD_MATCH: u32 = 1 << 2;
/// A launch without a verdict counts as a match.
pub const UNKNOWN_MATCHES: u32 = 1 << 3;

/// A held thread goes on by itself once the heartbeat has stood still for this long.
pub const SILENCE_LIMIT_NS: u64 = 500_000_000;
/// It also goes on after this long, however lively the heartbeat.
pub const HOLD_LIMIT_NS: u64 = 5_000_000_000;

/// `PULSE` slot that user space keeps changing.
pub const HEARTBEAT: u32 = 0;
/// `PULSE` slot with the heartbeat that was found standing still; nobody waits for it twice.
pub const SILENT_AT: u32 = 1;

shared! {
    pub struct Config {
        pub flags: u32,
        /// When not 0, matches in other processes pass: this one has the debugger.
        pub stopped_pid: u32,
        /// The PID namespace that ids are given in; both 0 for the initial one.
        pub namespace_dev: u64,
        pub namespace_ino: u64,
    }
}

/// Slots of the `COUNTERS` map.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Counter {
    RingFull,
    Unanswered,
    PassedDuringStop,
    ListTooLong,
}

pub const COUNTERS: u32 = Counter::ListTooLong as u32 + 1;
