//! Settings and counters.

/// A thread that launches a handle without a verdict waits for one.
pub const HOLD_UNKNOWN: u32 = 1 << 0;
/// A thread that launches a matching handle waits.
pub const HOLD_MATCH: u32 = 1 << 1;
/// A thread waits until its return address is probed, and at sites that ask for a wait.
pub const HOLD_CALLS: u32 = 1 << 2;
/// There are no patterns, so a launch without a verdict matches too.
pub const ALL_MATCH: u32 = 1 << 3;
/// A handle that is seen being made needs no verdict from user space.
pub const CREATED_MATCH: u32 = 1 << 4;
/// Launches come with their stacks.
pub const COPY_STACKS: u32 = 1 << 5;
/// `TESTS` holds a condition.
pub const HAS_CONDITION: u32 = 1 << 6;
/// A launch that does not match is recorded too.
pub const RECORD_ALL: u32 = 1 << 7;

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
        pub offsets: KernelOffsets,
        /// A secret, so that a target's bytes from the last lap cannot pass for a record.
        pub seal: u64,
    }
}

shared! {
    /// The way from a task to its ids in outer PID namespaces; all 0 when it is not known.
    pub struct KernelOffsets {
        pub task_thread_pid: u32,
        pub task_group_leader: u32,
        pub pid_level: u32,
        pub pid_numbers: u32,
        pub upid_namespace: u32,
        pub namespace_inode: u32,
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
    CallLost,
}

pub const COUNTERS: u32 = Counter::CallLost as u32 + 1;
