//! The section tables of cubins and cores. Both may be huge, so nothing is read until it is needed.

use std::{borrow::Cow, fs::File, ops::Range, os::unix::fs::FileExt as _, rc::Rc};

use crate::image::cubin::MACHINE;

pub(super) const HEADER_BYTES: u64 = 64;
pub(super) const SECTION_BYTES: u64 = 64;
pub(super) const SHT_SYMTAB: u32 = 2;
pub(super) const SHT_STRTAB: u32 = 3;
const SHN_XINDEX: u64 = 0xffff;
const MAX_READ_BYTES: u64 = 1 << 30;

pub(crate) enum Source {
    Copied(Vec<u8>),
    InFile(Rc<File>, Range<u64>),
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Section {
    pub(super) name: u32,
    pub(super) kind: u32,
    pub(super) flags: u64,
    pub(super) address: u64,
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) link: u32,
    pub(super) info: u32,
    pub(super) row_bytes: u64,
}

pub(super) struct Header {
    pub(super) kind: u64,
    pub(super) abi_version: u64,
    pub(super) flags: u64,
    pub(super) sections_offset: u64,
    pub(super) section_count: u64,
    /// The index of the section with the others' names.
    pub(super) names: u64,
}

impl Source {
    pub(super) fn len(&self) -> u64 {
        match self {
            Self::Copied(bytes) => bytes.len() as u64,
            Self::InFile(_, range) => range.end - range.start,
        }
    }

    pub(super) fn holds(&self, offset: u64, length: u64) -> bool {
        offset.checked_add(length).is_some_and(|end| end <= self.len())
    }

    pub(super) fn read(&self, offset: u64, length: u64) -> Option<Cow<'_, [u8]>> {
        (self.holds(offset, length) && length <= MAX_READ_BYTES).then_some(())?;
        Some(match self {
            Self::Copied(bytes) => bytes[offset as usize..][..length as usize].into(),
            Self::InFile(file, range) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, range.start + offset).ok()?;
                bytes.into()
            }
        })
    }

    pub(super) fn contents(&self, section: &Section) -> Option<Cow<'_, [u8]>> {
        self.read(section.offset, section.size)
    }

    /// `None` for anything but a 64-bit ELF file of NVIDIA's.
    pub(super) fn header(&self) -> Option<Header> {
        let bytes = self.read(0, HEADER_BYTES)?;
        let field = |at, size| word(&bytes, at, size);
        (bytes.starts_with(b"\x7fELF\x02\x01") && field(18, 2) == u64::from(MACHINE))
            .then_some(())?;
        let (sections_offset, count, names) = (field(40, 8), field(60, 2), field(62, 2));
        // With extended numbering, the first section has what does not fit into the header.
        let first = self.read(sections_offset, SECTION_BYTES).map(|bytes| Section::of(&bytes));
        let first = first.unwrap_or_default();
        Some(Header {
            kind: field(16, 2),
            abi_version: field(8, 1),
            flags: field(48, 4),
            sections_offset,
            section_count: if count == 0 { first.size } else { count },
            names: if names == SHN_XINDEX { first.link.into() } else { names },
        })
    }

    /// The headers of these sections.
    pub(super) fn table(&self, header: &Header, indices: Range<u64>) -> Option<Cow<'_, [u8]>> {
        let start =
            indices.start.checked_mul(SECTION_BYTES)?.checked_add(header.sections_offset)?;
        self.read(start, indices.end.checked_sub(indices.start)?.checked_mul(SECTION_BYTES)?)
    }
}

impl Section {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let field = |at, size| word(bytes, at, size);
        Self {
            name: field(0, 4) as u32,
            kind: field(4, 4) as u32,
            flags: field(8, 8),
            address: field(16, 8),
            offset: field(24, 8),
            size: field(32, 8),
            link: field(40, 4) as u32,
            info: field(44, 4) as u32,
            row_bytes: field(56, 8),
        }
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

/// A little-endian number. One beyond the end is 0, as are the fields that an older row lacks.
pub(super) fn word(bytes: &[u8], at: usize, size: usize) -> u64 {
    let mut number = [0; 8];
    if let Some(field) = bytes.get(at..at.saturating_add(size)) {
        number[..size].copy_from_slice(field);
    }
    u64::from_le_bytes(number)
}

/// An entry of a string table.
pub(super) fn string_at(table: &[u8], at: u64) -> &[u8] {
    const MAX_BYTES: usize = 64 << 10;
    let rest = table.get(at as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_BYTES)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
