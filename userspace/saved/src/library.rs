//! What the headers of a program or library say: which build it is, and how it is loaded.

use std::{fs::File, ops::Range, os::unix::fs::FileExt as _};

use acctrace_symbols::PAGE;
use serde::{Deserialize, Serialize};
use zerocopy::{FromZeros as _, IntoBytes as _};

use crate::elf::{self, FileHeader, ProgramHeader, Source};

const MAX_SEGMENTS: u16 = 64;
const MAX_NOTES: usize = 32;
const MAX_BUILD_ID_BYTES: u64 = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Headers {
    /// In hexadecimal.
    pub(crate) build_id: Option<String>,
    pub(crate) loads: Vec<Load>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) flags: u32,
    pub(crate) offset: u64,
    pub(crate) address: u64,
    pub(crate) file_size: u64,
}

impl Headers {
    pub(crate) fn of_file(file: &File) -> Option<Self> {
        Self::read(&|at, buffer| file.read_exact_at(buffer, at).is_ok(), &|_, _| false)
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Option<Self> {
        let source = |at: u64, buffer: &mut [u8]| {
            let found = bytes.get(at as usize..).and_then(|rest| rest.get(..buffer.len()));
            found.map(|found| buffer.copy_from_slice(found)).is_some()
        };
        Self::read(&source, &|_, _| false)
    }

    pub(crate) fn in_memory(memory: Source, first_mapping: &Range<u64>) -> Option<Self> {
        let start = first_mapping.start;
        let by_offset = |offset: u64, buffer: &mut [u8]| {
            offset.saturating_add(buffer.len() as u64) <= first_mapping.end - start
                && memory(start + offset, buffer)
        };
        Self::read(&by_offset, &|distance, buffer| memory(start.wrapping_add(distance), buffer))
    }

    /// `by_distance` reads at a distance from the start of the loaded file: patchelf moves notes
    /// to a segment of their own.
    fn read(by_offset: Source, by_distance: Source) -> Option<Self> {
        let header: FileHeader = elf::record(by_offset, 0)?;
        if !header.identity.starts_with(elf::MAGIC) || header.segments > MAX_SEGMENTS {
            return None;
        }
        let mut segments = vec![ProgramHeader::new_zeroed(); header.segments.into()];
        by_offset(header.segments_at, segments.as_mut_bytes()).then_some(())?;
        let of_kind = |kind| segments.iter().filter(move |segment| segment.kind == kind);
        let base = of_kind(elf::PT_LOAD).next()?.address / PAGE * PAGE;
        let build_id = of_kind(elf::PT_NOTE).find_map(|notes| {
            build_id(by_offset, notes.offset, notes.file_size).or_else(|| {
                build_id(by_distance, notes.address.wrapping_sub(base), notes.file_size)
            })
        });
        let load = |&ProgramHeader { flags, offset, address, file_size, .. }| Load {
            flags,
            offset,
            address,
            file_size,
        };
        Some(Self { build_id, loads: of_kind(elf::PT_LOAD).map(load).collect() })
    }

    pub(crate) fn code(&self) -> impl Iterator<Item = &Load> {
        self.loads.iter().filter(|load| load.flags & elf::PF_X != 0)
    }

    /// The segment that puts the file's page at `offset` at the unrelocated `address`.
    pub(crate) fn segment(&self, address: u64, offset: u64) -> Option<&Load> {
        self.loads.iter().rfind(|load| {
            pages_of(load).contains(&address)
                && load.address.wrapping_sub(load.offset) == address.wrapping_sub(offset)
        })
    }
}

/// The unrelocated addresses of the pages that a segment maps from its file.
pub(crate) fn pages_of(load: &Load) -> Range<u64> {
    let end = load.address.saturating_add(load.file_size).saturating_add(PAGE - 1);
    load.address / PAGE * PAGE..end / PAGE * PAGE
}

fn build_id(source: Source, at: u64, size: u64) -> Option<String> {
    let note = (elf::notes(source, at, size).take(MAX_NOTES))
        .find(|note| note.owner() == b"GNU" && note.kind == elf::NT_GNU_BUILD_ID)
        .filter(|note| (1..=MAX_BUILD_ID_BYTES).contains(&note.size))?;
    Some(elf::bytes(source, note.at, note.size)?.iter().map(|byte| format!("{byte:02x}")).collect())
}
