//! The segments of a core, and the pages to read for them, found without touching any.

use std::{fs::File, ops::Range, os::unix::fs::FileExt as _};

use acctrace_symbols::PAGE;
use zerocopy::IntoBytes as _;

use super::regions::{Choice, Region};
use crate::{SavedError, elf::PF_REST_IS_ZERO, sys};

/// Longer runs of zeros end a segment, so that the file stays small where holes are not kept.
const MAX_HOLE_BYTES: u64 = 2 << 20;
/// Beyond it, a mapping gets no more segments than one.
const MAX_SEGMENTS: usize = 1 << 19;
const PAGES_AT_ONCE: u64 = 8192;
/// Without a page map, reading a larger mapping could cost the process too much.
const MAX_BLIND_BYTES: u64 = 1 << 30;

/// The bits of an entry in `/proc/PID/pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const OF_FILE: u64 = 1 << 61;
const GUARD: u64 = 1 << 58;

pub(super) struct Segment {
    pub(super) range: Range<u64>,
    pub(super) flags: u32,
    /// In order. What lies before or between them is zeros.
    pub(super) runs: Vec<Range<u64>>,
}

impl Segment {
    pub(super) fn file_size(&self) -> u64 {
        self.runs.last().map_or(0, |last| last.end - self.range.start)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pages {
    Read,
    Zero,
    Unknown,
}

pub(super) struct Plan<'a> {
    pub(super) segments: Vec<Segment>,
    pagemap: Option<File>,
    keep_going: &'a dyn Fn() -> bool,
}

impl<'a> Plan<'a> {
    pub(super) fn new(pagemap: Option<File>, keep_going: &'a dyn Fn() -> bool) -> Self {
        Self { segments: Vec::new(), pagemap, keep_going }
    }

    pub(super) fn add(&mut self, region: &Region, choice: Choice) -> Result<(), SavedError> {
        let Range { start, end } = region.range;
        let untouched = if choice == Choice::Touched { Pages::Zero } else { Pages::Unknown };
        self.segments.push(Segment { range: start..start, flags: region.flags, runs: Vec::new() });
        match choice {
            Choice::Nothing => {}
            Choice::FirstPage => self.extend(start + PAGE, Pages::Read),
            Choice::Whole => self.extend(end, Pages::Read),
            _ if !region.is_resident && !region.has_swap => self.extend(end, untouched),
            Choice::Touched if self.pagemap.is_none() && end - start <= MAX_BLIND_BYTES => {
                self.extend(end, Pages::Read);
            }
            _ => self.scan(region, choice, untouched)?,
        }
        self.extend(end, Pages::Unknown);
        Ok(())
    }

    fn scan(
        &mut self,
        region: &Region,
        choice: Choice,
        untouched: Pages,
    ) -> Result<(), SavedError> {
        let Range { start: mut at, end } = region.range;
        while at < end && self.segments.len() < MAX_SEGMENTS {
            let Some(pagemap) = &self.pagemap else { break };
            if !(self.keep_going)() {
                return Err(SavedError::Cancelled);
            }
            at = sys::first_used_page(pagemap, at..end).unwrap_or(at).clamp(at, end);
            let mut entries = vec![0u64; PAGES_AT_ONCE.min((end - at) / PAGE) as usize];
            if pagemap.read_exact_at(entries.as_mut_bytes(), at / PAGE * 8).is_err() {
                break;
            }
            self.extend(at, untouched);
            let kind = |entry: u64| match entry & (PRESENT | SWAPPED) {
                0 => untouched,
                _ if choice == Choice::Changed && entry & OF_FILE != 0 => Pages::Unknown,
                // A page that has moved to a device looks swapped, and a read would fetch it back.
                SWAPPED if !region.has_swap || entry & GUARD != 0 => Pages::Unknown,
                _ => Pages::Read,
            };
            let alike = |a: &u64, b: &u64| a == b || kind(*a) == kind(*b);
            for run in entries.chunk_by(alike) {
                at += run.len() as u64 * PAGE;
                self.extend(at, kind(run[0]));
            }
        }
        Ok(())
    }

    /// Takes in the pages from the end of the last segment up to `end`.
    fn extend(&mut self, end: u64, pages: Pages) {
        let Some(last) = self.segments.last_mut().filter(|last| last.range.end < end) else {
            return;
        };
        let start = last.range.end;
        let tail = start - last.range.start - last.file_size();
        let tail_is_zero = last.flags & PF_REST_IS_ZERO != 0;
        let continues = match pages {
            _ if tail == 0 => true,
            Pages::Read => tail_is_zero && tail <= MAX_HOLE_BYTES,
            Pages::Zero => tail_is_zero,
            Pages::Unknown => !tail_is_zero,
        };
        let mark = if pages == Pages::Zero { PF_REST_IS_ZERO } else { 0 };
        let flags = last.flags & !PF_REST_IS_ZERO | mark;
        if !continues {
            self.segments.push(Segment { range: start..start, flags, runs: Vec::new() });
            return self.extend(end, pages);
        }
        (last.range.end, last.flags) = (end, flags);
        match last.runs.last_mut() {
            _ if pages != Pages::Read => {}
            Some(run) if run.end == start => run.end = end,
            _ => last.runs.push(start..end),
        }
    }
}
