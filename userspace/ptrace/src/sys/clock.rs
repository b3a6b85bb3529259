//! The time.

use std::time::{SystemTime, UNIX_EPOCH};

/// The clock of the probes' time stamps.
pub fn monotonic_ns() -> u64 {
    let now = nix::time::ClockId::CLOCK_MONOTONIC.now().map(std::time::Duration::from);
    now.unwrap_or_default().as_nanos() as u64
}

pub fn unix_time_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
