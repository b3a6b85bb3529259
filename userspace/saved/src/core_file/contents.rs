//! The segments of a core, read only when they are asked for.

use std::{
    fs::File,
    io::{self, Read, Seek as _, SeekFrom},
    os::unix::fs::FileExt as _,
    path::Path,
};

use zerocopy::{FromZeros as _, IntoBytes as _};

use crate::{
    SavedError,
    elf::{self, FileHeader, ProgramHeader, SectionHeader},
};

/// The highest `vm.max_map_count` that distributions set, and a few for notes.
const MAX_SEGMENTS: u64 = (1 << 20) + 16;
const SEGMENTS_AT_ONCE: u64 = 4096;
const SEGMENT_BYTES: u64 = size_of::<ProgramHeader>() as u64;

pub(super) struct Contents {
    file: File,
    /// In order of address, and apart.
    pub(super) loads: Vec<ProgramHeader>,
    pub(super) notes: Vec<ProgramHeader>,
}

impl Contents {
    pub(super) fn new(
        file: File,
        path: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<Self, SavedError> {
        let length = file.metadata().map_err(|cause| SavedError::read(path, cause))?.len();
        let source = |at, buffer: &mut [u8]| file.read_exact_at(buffer, at).is_ok();
        let header: FileHeader = elf::record(&source, 0)
            .ok_or_else(|| SavedError::damaged(path, "it ends within its header"))?;
        if let Some(reason) = why_unsuitable(&header) {
            return Err(SavedError::unsuitable(path, reason));
        }
        let fitting = length.saturating_sub(header.segments_at) / SEGMENT_BYTES;
        let count = match header.segments {
            // The kernel writes the count last, so a truncated core lacks it. The notes come
            // straight after the table.
            elf::PN_XNUM => (elf::record::<SectionHeader>(&source, header.sections_at))
                .map(|section| section.info.into())
                .or_else(|| {
                    let first: ProgramHeader = elf::record(&source, header.segments_at)?;
                    Some(first.offset.checked_sub(header.segments_at)? / SEGMENT_BYTES)
                })
                .unwrap_or(0),
            count => count.into(),
        };
        if count.min(fitting) > MAX_SEGMENTS {
            warnings.push(format!("only the first {MAX_SEGMENTS} segments of the core are read"));
        }
        let count = count.min(fitting).min(MAX_SEGMENTS);
        let (mut loads, mut notes, mut needed) = (Vec::new(), Vec::new(), 0);
        for first in (0..count).step_by(SEGMENTS_AT_ONCE as usize) {
            let mut some =
                vec![ProgramHeader::new_zeroed(); SEGMENTS_AT_ONCE.min(count - first) as usize];
            (file.read_exact_at(some.as_mut_bytes(), header.segments_at + first * SEGMENT_BYTES))
                .map_err(|cause| SavedError::read(path, cause))?;
            for mut segment in some {
                if segment.file_size > 0 {
                    needed = segment.offset.saturating_add(segment.file_size).max(needed);
                }
                if segment.file_size > length.saturating_sub(segment.offset) {
                    segment.file_size = length.saturating_sub(segment.offset);
                    segment.flags &= !elf::PF_REST_IS_ZERO;
                }
                match segment.kind {
                    elf::PT_LOAD => loads.push(segment),
                    elf::PT_NOTE => notes.push(segment),
                    _ => {}
                }
            }
        }
        if needed > length {
            warnings.push(format!(
                "the core is truncated, to {length} of {needed} bytes, so some memory is missing; \
                 check 'ulimit -c' and the free space where it was written"
            ));
        }
        loads.retain(|load| load.memory_size > 0);
        loads.retain(|load| load.address.checked_add(load.memory_size).is_some());
        loads.sort_by_key(|load| load.address);
        loads.dedup_by(|later, earlier| later.address < earlier.address + earlier.memory_size);
        Ok(Self { file, loads, notes })
    }

    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> bool {
        self.file.read_exact_at(buffer, offset).is_ok()
    }

    /// The `size` bytes at `offset`, as a stream.
    pub(super) fn part(&self, offset: u64, size: u64) -> io::Result<impl Read> {
        (&self.file).seek(SeekFrom::Start(offset)).map(|_| (&self.file).take(size))
    }

    pub(super) fn load_at(&self, address: u64) -> Option<&ProgramHeader> {
        let after = self.loads.partition_point(|load| load.address <= address);
        self.loads[..after].last().filter(|load| address - load.address < load.memory_size)
    }

    /// Fills the start of `buffer` with saved memory, and returns how much.
    pub(super) fn read_some(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let load = self.load_at(address)?;
        let distance = address - load.address;
        let left = load.file_size.min(load.memory_size).checked_sub(distance)?;
        let length = buffer.len().min(left as usize);
        (length > 0 && self.read_at(load.offset + distance, &mut buffer[..length]))
            .then_some(length)
    }

    /// As `read_some`, for memory that the process never touched.
    pub(super) fn read_zeros(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let load = self.load_at(address).filter(|load| load.flags & elf::PF_REST_IS_ZERO != 0)?;
        let distance = Some(address - load.address).filter(|at| *at >= load.file_size)?;
        let length = buffer.len().min((load.memory_size - distance) as usize);
        buffer[..length].fill(0);
        Some(length)
    }
}

fn why_unsuitable(header: &FileHeader) -> Option<String> {
    let is_big_endian = header.identity[5] == 2;
    let native = |value: u16| if is_big_endian { value.swap_bytes() } else { value };
    if !header.identity.starts_with(&elf::MAGIC[..4]) {
        return Some("it is not a core".into());
    }
    if native(header.kind) != elf::ET_CORE {
        let cure = "name the core, and a program that has moved with --program FILE";
        return Some(format!("it is a program or a library, not a core; {cure}"));
    }
    if header.identity.starts_with(elf::MAGIC) && header.machine == elf::EM_X86_64 {
        return None;
    }
    let processor = match native(header.machine) {
        3 | elf::EM_X86_64 => "32-bit x86".into(),
        20 | 21 => "PowerPC".into(),
        22 => "IBM Z".into(),
        40 => "32-bit Arm".into(),
        183 => "AArch64".into(),
        243 => "RISC-V".into(),
        other => format!("ELF machine {other}"),
    };
    Some(format!(
        "it is a core for {processor}, and acctrace reads only x86-64; use a debugger for that \
         processor"
    ))
}
