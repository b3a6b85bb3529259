//! Programs repeat their launches, and then only the time differs: such a line is parsed once.

use std::hash::BuildHasher as _;

use acctrace_model::record::LAUNCH_LINE_START;
use foldhash::fast::RandomState;

use crate::{event::Launch, table::Table};

const RECENT_HASHES: usize = 1 << 16;
/// Looking costs a fifth of parsing. After a trial in which few lines repeat, it rests for a while.
const TRIAL_LINES: u32 = 1 << 15;
const REST_LINES: u32 = 15 * TRIAL_LINES;

/// The time of a launch as acctrace writes it, and the text after that.
pub(super) fn split(line: &[u8]) -> Option<(u64, &[u8])> {
    let rest = line.strip_prefix(LAUNCH_LINE_START)?;
    // Nineteen digits cannot overflow.
    let length = rest.iter().take(20).position(|byte| !byte.is_ascii_digit())?;
    let (digits, tail) = rest.split_at(length);
    let time_ns = digits.iter().fold(0, |time, digit| time * 10 + u64::from(digit - b'0'));
    (length > 0 && tail[0] == b',').then_some((time_ns, tail))
}

pub(super) struct Repeats {
    /// `None` is a launch that the filter leaves out.
    launches: Table<Box<[u8]>, Option<Launch<'static>>, 8192>,
    /// Only a line that comes twice is worth keeping.
    recent: Vec<u32>,
    hasher: RandomState,
    tried: u32,
    found: u32,
    resting: u32,
}

impl Default for Repeats {
    fn default() -> Self {
        let recent = vec![0; RECENT_HASHES];
        let (launches, hasher, tried, found, resting) = Default::default();
        Self { launches, recent, hasher, tried, found, resting }
    }
}

impl Repeats {
    pub(super) fn find(&mut self, tail: &[u8]) -> Option<&mut Option<Launch<'static>>> {
        if self.resting > 0 {
            self.resting -= 1;
            return None;
        }
        let number = self.launches.find(tail);
        (self.tried, self.found) = (self.tried + 1, self.found + u32::from(number.is_some()));
        if self.tried == TRIAL_LINES {
            self.resting = if self.found < TRIAL_LINES / 8 { REST_LINES } else { 0 };
            (self.tried, self.found) = (0, 0);
        }
        number.map(|number| self.launches.value_mut(number))
    }

    pub(super) fn offer(&mut self, tail: &[u8], launch: Option<&Launch<'_>>) {
        if self.resting > 0 {
            return;
        }
        let hash = self.hasher.hash_one(tail);
        let (slot, mark) = (hash as usize % RECENT_HASHES, (hash >> 32) as u32);
        if std::mem::replace(&mut self.recent[slot], mark) != mark {
            return;
        }
        let make = || (tail.into(), launch.map(Launch::owned));
        if self.launches.number(tail, 2 * tail.len(), make).is_none() {
            // Forgetting the hashes too keeps a cycle that does not fit from being copied forever.
            self.launches.clear();
            self.recent.fill(0);
        }
    }
}
