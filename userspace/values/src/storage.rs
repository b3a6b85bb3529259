//! Where a value is kept, and the bits that were read from there.

use std::{ops::Range, sync::Arc};

use acctrace_symbols::xsave::{X87, XMM};

use crate::dwarf::Die;

#[derive(Clone)]
pub(crate) enum Home {
    /// The value was calculated.
    Nowhere,
    Memory(u64),
    Buffer(InBuffer),
    /// From the lowest bits up. What they do not reach has been optimised out.
    Pieces(Vec<Piece>),
}

/// A place in what a kernel's argument points to.
#[derive(Clone, Copy)]
pub(crate) struct InBuffer {
    /// The argument's value.
    pub(crate) origin: u64,
    pub(crate) offset: i64,
}

impl InBuffer {
    pub(crate) fn after(self, bytes: u64) -> Self {
        Self { offset: self.offset.saturating_add_unsigned(bytes), ..self }
    }

    pub(crate) fn address(self) -> u64 {
        self.origin.wrapping_add_signed(self.offset)
    }
}

#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) source: Source,
    pub(crate) from_bit: u64,
    pub(crate) bits: u64,
}

#[derive(Clone)]
pub(crate) enum Source {
    Memory(u64),
    Buffer(InBuffer),
    /// A register that a callee has pushed.
    Saved(u64),
    /// A register that the thread has now, and what the stack says that it holds.
    Register(&'static str, u64),
    /// An offset in the state of the vector and x87 registers.
    Vector(usize),
    Constant(Arc<[u8]>),
    /// The address, which does not exist, of a variable plus an offset.
    PointerTo(Arc<Die>, i64),
    Missing,
}

impl Source {
    pub(crate) fn is_x87(&self) -> bool {
        matches!(self, Self::Vector(offset) if (X87..XMM).contains(offset))
    }
}

impl Piece {
    pub(crate) fn new(source: Source, bits: u64) -> Self {
        Self { source, from_bit: 0, bits }
    }

    pub(crate) fn constant(bytes: impl AsRef<[u8]>) -> Self {
        Self::new(Source::Constant(bytes.as_ref().into()), bytes.as_ref().len() as u64 * 8)
    }
}

impl Home {
    /// Exactly `bits` bits, from `from_bit` on.
    pub(crate) fn pieces(&self, mut from_bit: u64, mut bits: u64) -> Vec<Piece> {
        let all = match self {
            Self::Nowhere => &[][..],
            Self::Memory(address) => &[Piece::new(Source::Memory(*address), u64::MAX)],
            Self::Buffer(place) => &[Piece::new(Source::Buffer(*place), u64::MAX)],
            Self::Pieces(pieces) => pieces,
        };
        let mut found = Vec::new();
        for piece in all {
            let skipped = from_bit.min(piece.bits);
            let taken = bits.min(piece.bits - skipped);
            if taken > 0 {
                let from_bit = piece.from_bit.saturating_add(skipped);
                found.push(Piece { source: piece.source.clone(), from_bit, bits: taken });
            }
            (from_bit, bits) = (from_bit - skipped, bits - taken);
        }
        found.extend((bits > 0).then(|| Piece::new(Source::Missing, bits)));
        found
    }

    /// Its addresses, which are those of an address space, as generic ones.
    pub(crate) fn in_window(mut self, window: u64) -> Self {
        match &mut self {
            Self::Memory(address) => *address = address.wrapping_add(window),
            Self::Pieces(pieces) => pieces.iter_mut().for_each(|piece| {
                if let Source::Memory(address) = &mut piece.source {
                    *address = address.wrapping_add(window);
                }
            }),
            _ => {}
        }
        self
    }

    /// Pieces that are plain memory after all have an address.
    pub(crate) fn simplified(pieces: Vec<Piece>) -> Self {
        match pieces[..] {
            [Piece { source: Source::Memory(address), from_bit, .. }] if from_bit % 8 == 0 => {
                Self::Memory(address.wrapping_add(from_bit / 8))
            }
            _ => Self::Pieces(pieces),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Bits {
    pub(crate) bytes: Vec<u8>,
    /// The bits that have been optimised out, which `bytes` has as zeros.
    pub(crate) missing: Vec<Range<u64>>,
}

impl Bits {
    /// `None` if they are not all here.
    pub(crate) fn slice(&self, from_bit: u64, bits: u64) -> Option<Self> {
        let end =
            from_bit.checked_add(bits).filter(|end| end.div_ceil(8) <= self.bytes.len() as u64)?;
        let mut bytes = vec![0; bits.div_ceil(8) as usize];
        copy_bits(&self.bytes, from_bit, &mut bytes, 0, bits);
        let within = |bit: u64| bit.clamp(from_bit, end) - from_bit;
        let missing = self.missing.iter().map(|gap| within(gap.start)..within(gap.end));
        Some(Self { bytes, missing: missing.filter(|gap| !gap.is_empty()).collect() })
    }

    pub(crate) fn is_all_missing(&self) -> bool {
        let missing: u64 = self.missing.iter().map(|gap| gap.end - gap.start).sum();
        missing > 0 && missing == self.bytes.len() as u64 * 8
    }
}

/// Both slices must hold their ranges.
pub(crate) fn copy_bits(source: &[u8], from: u64, target: &mut [u8], to: u64, bits: u64) {
    let (from, to, bits) = (from as usize, to as usize, bits as usize);
    let whole = if (from | to) % 8 == 0 { bits / 8 } else { 0 };
    target[to / 8..][..whole].copy_from_slice(&source[from / 8..][..whole]);
    for index in whole * 8..bits {
        let (from, to) = (from + index, to + index);
        let bit = source[from / 8] >> (from % 8) & 1;
        target[to / 8] = target[to / 8] & !(1 << (to % 8)) | bit << (to % 8);
    }
}
