//! An ELF core with the AMDGPU note: the runtime's `gpucore.PID`, or one joined with the host's.

use std::{cell::RefCell, collections::BTreeMap, fs::File, os::unix::fs::FileExt as _};

use acctrace_helper::{Host, Outcome};
use object::{
    LittleEndian as LE, ReadCache,
    elf::{ET_CORE, FileHeader64, PT_LOAD},
    read::elf::{FileHeader as _, ProgramHeader as _},
};

use crate::helper::ffi::Memory;

const NT_AMDGPU_CORE_STATE: u32 = 33;
const MAX_NOTES_BYTES: u64 = 256 << 20;
const NOTE_HEADER_BYTES: u64 = 40;
/// The library marks each wave in its saved state.
const MAX_CHANGED_BYTES: usize = 16 << 20;

struct Segment {
    address: u64,
    offset: u64,
    bytes: u64,
}

fn parse(file: &File) -> Option<(Vec<u8>, Vec<Segment>)> {
    let data = &ReadCache::new(file);
    let header = FileHeader64::<LE>::parse(data).ok().filter(|it| it.e_type(LE) == ET_CORE)?;
    let all = header.program_headers(LE, data).ok()?;
    let mut room = MAX_NOTES_BYTES;
    let note = all.iter().filter(|it| it.p_type(LE) != PT_LOAD).find_map(|segment| {
        room = room.checked_sub(segment.p_filesz(LE))?;
        let mut notes = segment.notes(LE, data).ok()??.map_while(Result::ok);
        notes.find(|it| it.name() == b"AMDGPU" && it.n_type(LE).0 == NT_AMDGPU_CORE_STATE)
    })?;
    let loads = all.iter().filter(|it| it.p_type(LE) == PT_LOAD && it.p_filesz(LE) > 0);
    let segments = loads.map(|it| Segment {
        address: it.p_vaddr(LE),
        offset: it.p_offset(LE),
        bytes: it.p_filesz(LE),
    });
    Some((note.desc().into(), segments.collect()))
}

pub fn is_core(file: &File) -> bool {
    parse(file).is_some()
}

/// The library allocates for the counts in the note before it checks them.
fn check(note: &[u8]) -> Outcome<()> {
    let word = |at: usize| Some(u64::from(u32::from_le_bytes(*note.get(at..)?.first_chunk()?)));
    if let Some(version) = word(0).filter(|version| *version != 1) {
        return Err(format!("the core's AMDGPU note has version {version}, and only 1 is known"));
    }
    let table = |at| Some(word(at)? * word(at + 4)?.max(1));
    let size = || (NOTE_HEADER_BYTES + word(16)?).checked_add(table(24)?)?.checked_add(table(32)?);
    let damaged = "the core's AMDGPU note is damaged: its size is not that of its tables";
    (size() == Some(note.len() as u64)).then_some(()).ok_or_else(|| damaged.into())
}

pub(crate) struct CoreMemory {
    file: File,
    segments: Vec<Segment>,
    changed: RefCell<BTreeMap<u64, u8>>,
    /// It has the host's core, if that was opened too.
    host: Host,
}

impl CoreMemory {
    /// Also gives the note.
    pub(crate) fn open(path: &str, host: Host) -> Outcome<(Vec<u8>, Self)> {
        let file = File::open(path).map_err(|error| format!("cannot open {path}: {error}"))?;
        let (note, mut segments) = parse(&file).ok_or("the file is no core with an AMDGPU note")?;
        check(&note)?;
        segments.sort_by_key(|segment| segment.address);
        Ok((note, Self { file, segments, changed: RefCell::default(), host }))
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        let size = self.file.metadata().map_or(0, |metadata| metadata.len());
        self.segments.iter().any(|segment| segment.offset.saturating_add(segment.bytes) > size)
    }

    fn read_some(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let before = &self.segments[..self.segments.partition_point(|it| it.address <= address)];
        let Some(segment) = before.iter().rfind(|it| address - it.address < it.bytes) else {
            let bytes = self.host.read(address, buffer.len() as u64).ok()?;
            buffer.get_mut(..bytes.len())?.copy_from_slice(&bytes);
            return Some(bytes.len());
        };
        let skipped = address - segment.address;
        let length = (segment.bytes - skipped).min(buffer.len() as u64) as usize;
        self.file.read_at(&mut buffer[..length], segment.offset.checked_add(skipped)?).ok()
    }
}

impl Memory for CoreMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        while done < buffer.len()
            && let Some(at) = address.checked_add(done as u64)
            && let Some(count @ 1..) = self.read_some(at, &mut buffer[done..])
        {
            done += count;
        }
        for (at, byte) in self.changed.borrow().range(address..address.saturating_add(done as u64))
        {
            buffer[(at - address) as usize] = *byte;
        }
        done
    }

    fn write(&self, address: u64, bytes: &[u8]) -> usize {
        let mut changed = self.changed.borrow_mut();
        if changed.len() + bytes.len() > MAX_CHANGED_BYTES {
            return 0;
        }
        changed.extend((address..=u64::MAX).zip(bytes.iter().copied()));
        bytes.len()
    }
}
