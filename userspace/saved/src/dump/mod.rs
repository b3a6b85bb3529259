//! Writes an ELF core of a process that is held.

mod copier;
mod notes;
mod plan;
mod regions;

use std::fs::File;

use acctrace_symbols::{Machine, PAGE};
use zerocopy::{FromZeros as _, IntoBytes as _};

use self::{copier::Copier, plan::Plan};
use crate::{
    About, Destination, Pending, SavedError,
    elf::{self, FileHeader, ProgramHeader, SectionHeader},
    thread::{SavedThread, held_thread},
};

/// `keep_going` hears how many bytes of memory are done, and of how many; both are 0 until that is
/// known. Once this returns, the process may run on.
pub fn write_core(
    machine: &dyn Machine,
    about: &About,
    destination: Destination,
    keep_going: &dyn Fn(u64, u64) -> bool,
) -> Result<Pending, SavedError> {
    let threads = machine.threads().into_iter().map(|thread| SavedThread::copy(machine, thread));
    let threads = threads.collect::<Result<Vec<_>, _>>()?;
    let process = held_thread(&threads).ok_or(SavedError::NotHeld(about.pid))?;
    let regions = (regions::regions(process))
        .map_err(|cause| SavedError::read(&process.entry("smaps"), cause))?;
    let keep_planning = || keep_going(0, 0);
    let mut plan = Plan::new(File::open(process.entry("pagemap")).ok(), &keep_planning);
    regions.iter().try_for_each(|(region, choice)| plan.add(region, *choice))?;
    let notes = notes::notes(machine, about, process, &threads, regions.iter().map(|it| &it.0));
    let total = plan.segments.iter().flat_map(|it| &it.runs).map(|run| run.end - run.start).sum();

    let mut headers = file_headers(plan.segments.len() + 1);
    let notes_at = (headers.len() + (plan.segments.len() + 1) * size_of::<ProgramHeader>()) as u64;
    let mut length = (notes_at + notes.len() as u64).next_multiple_of(PAGE);
    destination.check_room(length + total)?;
    destination.write_at(notes_at, &notes)?;
    let notes = ProgramHeader {
        kind: elf::PT_NOTE,
        offset: notes_at,
        file_size: notes.len() as u64,
        alignment: 4,
        ..ProgramHeader::new_zeroed()
    };
    headers.extend(notes.as_bytes());
    let mut copier = Copier::new(machine, &destination, keep_going, total);
    for segment in &plan.segments {
        let header = copier.copy(segment, length)?;
        length += header.file_size;
        headers.extend(header.as_bytes());
    }
    destination.write_at(0, &headers)?;
    destination.finish(length, threads.len())
}

/// All that comes before the table of segments.
fn file_headers(segments: usize) -> Vec<u8> {
    let mut header = FileHeader {
        kind: elf::ET_CORE,
        machine: elf::EM_X86_64,
        version: 1,
        segments_at: size_of::<FileHeader>() as u64,
        size: size_of::<FileHeader>() as u16,
        segment_size: size_of::<ProgramHeader>() as u16,
        segments: segments.min(elf::PN_XNUM.into()) as u16,
        ..FileHeader::new_zeroed()
    };
    header.identity[..7].copy_from_slice(&[&elf::MAGIC[..], &[1]].concat());
    if header.segments < elf::PN_XNUM {
        return header.as_bytes().to_vec();
    }
    let mut section = SectionHeader::new_zeroed();
    section.info = segments as u32;
    (header.sections, header.section_size) = (1, size_of::<SectionHeader>() as u16);
    header.sections_at = header.segments_at;
    header.segments_at += u64::from(header.section_size);
    [header.as_bytes(), section.as_bytes()].concat()
}
