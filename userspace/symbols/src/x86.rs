//! Numbers that hold for every process of Linux on x86-64.

pub const PAGE: u64 = 4096;
/// A function that calls no other may keep variables this far below the stack pointer.
pub const RED_ZONE: u64 = 128;
pub const LONGEST_INSTRUCTION: u64 = 15;
/// `int3` and `int1`: those of uprobes and of breakpoints.
pub const TRAPS: [u8; 2] = [0xcc, 0xf1];
