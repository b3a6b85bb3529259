//! A value in memory, watched with debug registers.

use std::ops::Range;

use acctrace_ptrace::Watch;
use acctrace_symbols::{RED_ZONE, Stack};
use acctrace_values::{Expression, Value};

use super::Return;

const REGISTERS: usize = 4;

pub(crate) struct Watchpoint {
    pub(crate) expression: Expression,
    /// As it was last seen.
    pub(super) value: Value,
    pub(super) watches: Vec<Watch>,
    /// For a value in a stack frame: where that frame returns to.
    pub(super) scope: Option<Return>,
}

impl Watchpoint {
    /// `None` when the place takes more registers than there are.
    pub(crate) fn new(
        expression: Expression,
        (value, place): (Value, Range<u64>),
        reads: bool,
        (tid, stack): (u32, &Stack),
    ) -> Option<Self> {
        let frames: Vec<_> = stack.entries.iter().filter_map(|entry| entry.activation).collect();
        let owner = frames.iter().find(|frame| {
            let extent = frame.stack_pointer().zip(frame.cfa);
            let below = if frame.level == 0 { RED_ZONE } else { 0 };
            let holds =
                |(low, high): (u64, u64)| (low.saturating_sub(below)..high).contains(&place.start);
            !frame.is_signal_frame && extent.is_some_and(holds)
        });
        let caller = owner.and_then(|owner| frames.iter().find(|frame| frame.level > owner.level));
        let scope = caller.and_then(|caller| Return::to(tid, caller));
        Some(Self { expression, value, watches: cover(place, reads)?, scope })
    }
}

/// The fewest aligned pieces that make up `place`.
fn cover(Range { mut start, end }: Range<u64>, reads: bool) -> Option<Vec<Watch>> {
    let mut watches = Vec::new();
    while start < end && watches.len() < REGISTERS {
        let fits = |bytes: &u64| start.is_multiple_of(*bytes) && end - start >= *bytes;
        let bytes = [8, 4, 2, 1].into_iter().find(fits)?;
        watches.push(Watch { address: start, bytes: bytes as u8, reads });
        start += bytes;
    }
    (start >= end && !watches.is_empty()).then_some(watches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_covered_exactly() {
        let pieces = |place| {
            Some(cover(place, false)?.iter().map(|each| (each.address, each.bytes)).collect())
        };
        assert_eq!(pieces(16..20), Some(vec![(16, 4)]));
        assert_eq!(pieces(7..19), Some(vec![(7, 1), (8, 8), (16, 2), (18, 1)]));
        assert_eq!(pieces(0..33), None);
        assert_eq!(pieces(8..8), None);
    }
}
