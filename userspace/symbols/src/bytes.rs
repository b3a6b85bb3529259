//! The contents of a file, mapped or copied.

use std::{fs::File, io, ops::Deref};

use crate::sys::GuardedMap;

pub(crate) enum Bytes {
    Mapped(GuardedMap),
    Copied(Vec<u8>),
}

/// A file with holes can claim any size.
const MAX_FILE_BYTES: u64 = 32 << 30;
/// A long search gives its pages back after this many bytes.
const SEARCH_STEP: usize = 4 << 20;

impl Bytes {
    pub(crate) fn map(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        GuardedMap::new(file).map(Self::Mapped)
    }

    /// Takes the pages out of this process's memory. They come back when they are read.
    pub(crate) fn release(&self) {
        if let Self::Mapped(map) = self {
            map.release();
        }
    }

    /// Shows `part` in pieces that overlap by `overlap`, with their offsets, while `visit` is true.
    pub(crate) fn sweep(
        &self,
        part: &[u8],
        overlap: usize,
        mut visit: impl FnMut(usize, &[u8]) -> bool,
    ) {
        for start in (0..part.len()).step_by(SEARCH_STEP) {
            let goes_on = visit(start, &part[start..part.len().min(start + SEARCH_STEP + overlap)]);
            if part.len() > SEARCH_STEP {
                self.release();
            }
            if !goes_on {
                break;
            }
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map.bytes(),
            Self::Copied(bytes) => bytes,
        }
    }
}
