//! Takes records out of the ring, and joins each call with the pieces that belong to it.

use std::{
    mem::offset_of,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use acctrace_abi::{self as abi, Call, Piece, RING_TAIL_BYTES, RecordHead, Return, RingPositions};
use foldhash::HashMap;
use zerocopy::{FromBytes, IntoBytes};

use crate::{TracerError, program::BpfObject, sys::SharedWords};

const HEAD_WORDS: usize = size_of::<RecordHead>() / 8;
/// Pieces wait for their call, which a full ring may have lost. With this many, old ones go.
const MAX_THREADS_WITH_PIECES: usize = 1024;
const ORPHAN_AGE_NS: u64 = 10_000_000_000;

pub(crate) enum Entry {
    Call(Call, Pieces),
    Return(Return),
}

/// Copied memory, by tag.
#[derive(Default)]
pub(crate) struct Pieces(pub(crate) Vec<(u16, Vec<u8>)>);

impl Pieces {
    pub(crate) fn get(&self, tag: u16) -> Option<&[u8]> {
        self.0.iter().find(|(own, _)| *own == tag).map(|(_, bytes)| &bytes[..])
    }

    pub(crate) fn take(&mut self, tag: u16) -> Option<Vec<u8>> {
        self.0.iter_mut().find(|(own, _)| *own == tag).map(|(_, bytes)| std::mem::take(bytes))
    }

    pub(crate) fn take_arguments(&mut self) -> Vec<Vec<u8>> {
        let tags =
            self.0.iter().map(|(tag, _)| *tag).filter(|tag| usize::from(*tag) < abi::MAX_ARGUMENTS);
        (0..tags.max().map_or(0, |last| last + 1))
            .map(|tag| self.take(tag).unwrap_or_default())
            .collect()
    }
}

pub(crate) struct Reader {
    ring: SharedWords,
    offset_mask: u64,
    positions: SharedWords,
    seal: u64,
    position: u64,
    /// By thread, each with the time of its call.
    pieces: HashMap<u32, (u64, Pieces)>,
}

impl Reader {
    pub(crate) fn take(object: &mut BpfObject, seal: u64) -> Result<Self, TracerError> {
        let bytes = if object.can_sleep { abi::RING_BYTES } else { abi::SMALL_RING_BYTES };
        Ok(Self {
            ring: object.take_memory("RING", (bytes + RING_TAIL_BYTES) as usize)?,
            offset_mask: bytes - 1,
            positions: object.take_memory("POSITIONS", size_of::<RingPositions>())?,
            seal,
            position: 0,
            pieces: HashMap::default(),
        })
    }

    fn counter(&self, offset: usize) -> &AtomicU64 {
        &self.positions.words()[offset / 8]
    }

    /// Where the probes are now.
    pub(crate) fn end(&self) -> u64 {
        self.counter(offset_of!(RingPositions, taken)).load(Relaxed)
    }

    pub(crate) fn is_before(&self, position: u64) -> bool {
        self.position < position
    }

    pub(crate) fn hits(&self) -> u64 {
        self.counter(offset_of!(RingPositions, hits)).load(Relaxed)
    }

    /// Counts a matching launch that the probe could not, and gives its number.
    pub(crate) fn count_hit(&self) -> u64 {
        self.counter(offset_of!(RingPositions, hits)).fetch_add(1, Relaxed) + 1
    }

    /// Has the next probe ring the doorbell. Returns whether none has run since the last call.
    pub(crate) fn doze(&self) -> bool {
        let was_asleep = self.counter(offset_of!(RingPositions, is_asleep)).swap(1, Relaxed) != 0;
        if !was_asleep {
            self.ring.unmap_pages();
        }
        was_asleep
    }

    /// Lets the probes use what has been read.
    pub(crate) fn free(&self) {
        self.counter(offset_of!(RingPositions, read)).store(self.position, Release);
    }

    /// `None` at `end`, or at a record that a probe has not finished writing.
    pub(crate) fn next(&mut self, end: u64) -> Option<Entry> {
        while self.position < end {
            let words = &self.ring.words()[(self.position & self.offset_mask) as usize / 8..];
            if words[0].load(Acquire) != self.position.wrapping_add(self.seal) {
                return None;
            }
            let head: RecordHead = read(words);
            let body = words.get(HEAD_WORDS..head.bytes as usize / 8)?;
            self.position += u64::from(head.bytes);
            match head.kind {
                abi::CALL_RECORD => {
                    let call: Call = read(body);
                    let pieces =
                        (!self.pieces.is_empty()).then(|| self.pieces.remove(&call.tid)).flatten();
                    let pieces =
                        pieces.filter(|(time_ns, _)| *time_ns == call.time_ns).unwrap_or_default();
                    return Some(Entry::Call(call, pieces.1));
                }
                abi::RETURN_RECORD => return Some(Entry::Return(read(body))),
                _ => add_piece(&mut self.pieces, body),
            }
        }
        None
    }
}

fn add_piece(all: &mut HashMap<u32, (u64, Pieces)>, body: &[AtomicU64]) {
    let piece: Piece = read(body);
    if all.len() > MAX_THREADS_WITH_PIECES {
        all.retain(|_, (time_ns, _)| piece.time_ns.saturating_sub(*time_ns) < ORPHAN_AGE_NS);
    }
    let (time_ns, Pieces(pieces)) = all.entry(piece.tid).or_default();
    if std::mem::replace(time_ns, piece.time_ns) != piece.time_ns {
        pieces.clear();
    }
    if pieces.last().is_none_or(|(tag, _)| *tag != piece.tag) {
        pieces.push((piece.tag, Vec::new()));
    }
    let (Some((_, bytes)), Some(data)) = (pieces.last_mut(), body.get(size_of::<Piece>() / 8..))
    else {
        return;
    };
    let (start, length) = (bytes.len(), usize::from(piece.length).min(data.len() * 8));
    bytes.resize(start + length.next_multiple_of(8), 0);
    fill(&mut bytes[start..], data);
    bytes.truncate(start + length);
}

/// What `words` does not reach is 0.
fn read<T: FromBytes + IntoBytes + Default>(words: &[AtomicU64]) -> T {
    let mut value = T::default();
    fill(value.as_mut_bytes(), words);
    value
}

fn fill(bytes: &mut [u8], words: &[AtomicU64]) {
    for (to, from) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *to = from.load(Relaxed).to_ne_bytes();
    }
}
