//! The notes of a core: those that gdb reads, and our own.

use std::fs;

use acctrace_symbols::{Machine, PAGE, Process};
use zerocopy::{FromZeros as _, IntoBytes as _};

use super::regions::Region;
use crate::{
    About,
    elf::{self, NoteHeader, ProcessInfo, STATUS_REGISTERS, ThreadStatus},
    format::{Record, ThreadRecord, opening_records},
    memory::fill_start,
    thread::SavedThread,
};

const FXSAVE_BYTES: usize = 512;

/// `process` is a held thread.
pub(super) fn notes<'a>(
    machine: &dyn Machine,
    about: &About,
    process: Process,
    threads: &[SavedThread],
    regions: impl Iterator<Item = &'a Region>,
) -> Vec<u8> {
    // gdb's thread library matches these ids with those in the process's memory.
    let is_nested = inner_id(process.0).is_some();
    let id = |tid| is_nested.then(|| inner_id(tid)).flatten().unwrap_or(tid);
    let mut notes = Vec::new();
    append(&mut notes, b"CORE", elf::NT_PRPSINFO, process_info(about, id(about.pid)).as_bytes());
    let mut records = Vec::new();
    opening_records(about).for_each(|record| record.append_to(&mut records));
    let mut stopped = Vec::new();
    for saved in threads {
        let mut record = ThreadRecord::new(saved);
        record.core_tid = saved.thread.running.is_none().then(|| id(saved.thread.tid));
        stopped.extend(record.core_tid.map(|core_tid| (saved, core_tid)));
        Record::Thread(record).append_to(&mut records);
    }
    Record::End.append_to(&mut records);
    stopped.sort_by_key(|(saved, _)| saved.thread.tid != about.tid);
    for (saved, core_tid) in stopped {
        append_thread(&mut notes, saved, core_tid, machine.vector_registers(saved.thread.tid));
    }
    if let Ok(auxiliary) = fs::read(process.entry("auxv")) {
        append(&mut notes, b"CORE", elf::NT_AUXV, &auxiliary);
    }
    append(&mut notes, b"CORE", elf::NT_FILE, &mapped_files(regions));
    append(&mut notes, elf::OWNER, elf::NT_RECORDS, &records);
    notes
}

/// A thread's id in its own PID namespace, if that is not ours.
fn inner_id(tid: u32) -> Option<u32> {
    Process(tid).status().ok()?.field("NSpid")?.split_whitespace().skip(1).last()?.parse().ok()
}

fn append(notes: &mut Vec<u8>, owner: &[u8], kind: u32, contents: &[u8]) {
    let name = [owner, b"\0"].concat();
    let header = NoteHeader { name_size: name.len() as u32, size: contents.len() as u32, kind };
    for part in [header.as_bytes(), &name, contents] {
        notes.extend_from_slice(part);
        notes.resize(notes.len().next_multiple_of(4), 0);
    }
}

fn process_info(about: &About, pid: u32) -> ProcessInfo {
    let mut info = ProcessInfo::new_zeroed();
    info.pid = pid;
    fill_start(&mut info.name[..15], about.name.as_bytes());
    fill_start(&mut info.command[..79], about.command.join(" ").as_bytes());
    info
}

fn append_thread(notes: &mut Vec<u8>, saved: &SavedThread, tid: u32, vectors: Option<Vec<u8>>) {
    let vectors = vectors.filter(|state| state.len() >= FXSAVE_BYTES);
    let mut status = ThreadStatus::new_zeroed();
    status.tid = tid;
    // Only `orig_rax` is lacking, and this says that no system call is to be restarted.
    status.registers = STATUS_REGISTERS.map(|name| saved.register(name).unwrap_or(u64::MAX));
    status.has_floating_point = vectors.is_some().into();
    append(notes, b"CORE", elf::NT_PRSTATUS, status.as_bytes());
    let Some(state) = vectors else { return };
    append(notes, b"CORE", elf::NT_FPREGSET, &state[..FXSAVE_BYTES]);
    if state.len() > FXSAVE_BYTES {
        append(notes, b"LINUX", elf::NT_X86_XSTATE, &in_usual_layout(state));
    }
}

/// Some processors leave no room for MPX's registers. gdb before 14 cannot read their layout.
fn in_usual_layout(mut state: Vec<u8>) -> Vec<u8> {
    // With AVX-512, and with protection keys too.
    const SIZES_WITHOUT_ROOM: [usize; 2] = [2432, 2440];
    const AVX_END: usize = 832;
    const ROOM: usize = 256;
    if SIZES_WITHOUT_ROOM.contains(&state.len()) {
        state.splice(AVX_END..AVX_END, [0; ROOM]);
    }
    state
}

fn mapped_files<'a>(regions: impl Iterator<Item = &'a Region>) -> Vec<u8> {
    let (mut table, mut names) = (vec![0, PAGE], Vec::new());
    for region in regions.filter(|region| region.inode != 0) {
        table[0] += 1;
        table.extend([region.range.start, region.range.end, region.offset / PAGE]);
        names.extend(region.name.iter().chain(b"\0"));
    }
    [table.as_bytes(), &names].concat()
}
