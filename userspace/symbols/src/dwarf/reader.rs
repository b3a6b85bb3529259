//! gimli's view of a section.

use std::{borrow::Cow, fmt, sync::Arc};

use gimli::{Error, LittleEndian, Reader, ReaderOffsetId, Result};

use crate::section::Section;

const MAX_STRING_BYTES: usize = 256 << 10;

/// A part of a section, which it keeps alive. A compressed section is unpacked by the first read.
#[derive(Clone, Default)]
pub struct DwarfReader {
    section: Option<Arc<Section>>,
    start: usize,
    end: usize,
}

impl DwarfReader {
    pub(crate) fn new(section: Option<&Arc<Section>>) -> Self {
        Self { section: section.cloned(), start: 0, end: section.map_or(0, |each| each.len()) }
    }

    /// What is left to read.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let Some(section) = self.section.as_ref().filter(|_| self.start < self.end) else {
            return &[];
        };
        let all = section.bytes();
        all.get(self.start..self.end.min(all.len())).unwrap_or_default()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    /// As `Bytes::sweep`.
    pub(crate) fn sweep(&self, overlap: usize, visit: impl FnMut(usize, &[u8]) -> bool) {
        if let Some(section) = &self.section {
            section.file.sweep(self.bytes(), overlap, visit);
        }
    }

    pub(crate) fn release(&self) {
        if let Some(section) = &self.section {
            section.file.release();
        }
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.section.as_ref().is_some_and(|section| section.is_packed())
    }

    #[inline]
    fn after(&self, length: usize) -> Result<usize> {
        if length <= self.end - self.start { Ok(self.start + length) } else { Err(self.ended()) }
    }

    fn ended(&self) -> Error {
        Error::UnexpectedEof(self.offset_id())
    }
}

impl fmt::Debug for DwarfReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "DwarfReader({:#x}..{:#x})", self.start, self.end)
    }
}

impl Reader for DwarfReader {
    type Endian = LittleEndian;
    type Offset = usize;

    #[inline]
    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.end - self.start
    }

    fn empty(&mut self) {
        self.start = self.end;
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.after(length).map(|end| self.end = end)
    }

    #[inline]
    fn offset_from(&self, base: &Self) -> usize {
        self.start.saturating_sub(base.start)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    /// An id does not tell its section.
    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let bytes = self.bytes();
        memchr::memchr(byte, &bytes[..bytes.len().min(MAX_STRING_BYTES)])
            .ok_or_else(|| self.ended())
    }

    #[inline]
    fn skip(&mut self, length: usize) -> Result<()> {
        self.start = self.after(length)?;
        Ok(())
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        let head = Self { end: self.after(length)?, ..self.clone() };
        self.start = head.end;
        Ok(head)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        let bytes = self.bytes();
        if bytes.len() == self.len() { Ok(bytes.into()) } else { Err(self.ended()) }
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        str::from_utf8(self.bytes()).map(Cow::from).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(self.bytes()))
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(self.bytes().get(..buffer.len()).ok_or_else(|| self.ended())?);
        self.start += buffer.len();
        Ok(())
    }

    #[inline]
    fn read_u8(&mut self) -> Result<u8> {
        let Some(&byte) = self.bytes().first() else { return Err(self.ended()) };
        self.start += 1;
        Ok(byte)
    }
}
