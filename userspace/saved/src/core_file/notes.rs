//! The notes of a core: its threads, its process and the files that it mapped.

use std::{collections::HashSet, ops::Range};

use nix::libc;
use zerocopy::FromBytes as _;

use super::contents::Contents;
use crate::{
    About, FatalSignal,
    elf::{self, Note, ProcessInfo, SignalInfo, Source, ThreadStatus, up_to_nul},
    thread::MAX_THREADS,
};

const MAX_NOTES: usize = 1 << 20;
const MAX_FILE_NOTE_BYTES: u64 = 64 << 20;
const MAX_AUXILIARY_BYTES: u64 = 4096;
const MAX_VECTOR_BYTES: u64 = 64 << 10;

pub(super) struct CoreThread {
    pub(super) status: ThreadStatus,
    /// Where its vector registers are in the file, and their size.
    pub(super) vectors: Option<(u64, u64)>,
}

pub(super) struct MappedFile {
    pub(super) range: Range<u64>,
    pub(super) offset: u64,
    pub(super) name: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub(super) threads: Vec<CoreThread>,
    pub(super) files: Vec<MappedFile>,
    /// Where our own note is in the file, and its size.
    pub(super) records: Option<(u64, u64)>,
    auxiliary: Vec<u8>,
    process: Option<ProcessInfo>,
    signal: Option<SignalInfo>,
}

impl Notes {
    pub(super) fn read(contents: &Contents) -> Self {
        let source: Source = &|at, buffer| contents.read_at(at, buffer);
        let all = contents.notes.iter().flat_map(|at| elf::notes(source, at.offset, at.file_size));
        let (mut notes, mut seen) = (Self::default(), HashSet::new());
        for note in all.take(MAX_NOTES) {
            let Note { kind, at, size, .. } = note;
            if note.owner() == elf::OWNER && kind == elf::NT_RECORDS {
                notes.records = Some((at, size));
            }
            if !matches!(note.owner(), b"CORE" | b"LINUX") {
                continue;
            }
            match kind {
                elf::NT_PRSTATUS if notes.threads.len() >= MAX_THREADS => break,
                elf::NT_PRSTATUS if size == size_of::<ThreadStatus>() as u64 => {
                    let thread = |status| CoreThread { status, vectors: None };
                    notes.threads.extend(elf::record(source, at).map(thread));
                }
                elf::NT_FPREGSET | elf::NT_X86_XSTATE if size <= MAX_VECTOR_BYTES => {
                    if let Some(thread) = notes.threads.last_mut()
                        && thread.vectors.is_none_or(|(_, known)| known < size)
                    {
                        thread.vectors = Some((at, size));
                    }
                }
                // Of the rest, only the first of each kind counts.
                _ if !seen.insert(kind) => {}
                elf::NT_PRPSINFO => notes.process = elf::record(source, at),
                elf::NT_SIGINFO => notes.signal = elf::record(source, at),
                elf::NT_AUXV if size <= MAX_AUXILIARY_BYTES => {
                    notes.auxiliary = elf::bytes(source, at, size).unwrap_or_default();
                }
                elf::NT_FILE if size <= MAX_FILE_NOTE_BYTES => {
                    let files = elf::bytes(source, at, size).and_then(|bytes| mapped_files(&bytes));
                    notes.files = files.unwrap_or_default();
                }
                _ => {}
            }
        }
        notes
    }

    /// An entry of the auxiliary vector.
    pub(super) fn auxiliary(&self, key: u64) -> Option<u64> {
        let entries = self.auxiliary.chunks_exact(16).flat_map(<[u64; 2]>::read_from_bytes);
        entries.into_iter().find(|[each, _]| *each == key).map(|[_, value]| value)
    }

    /// `None` if there is no thread.
    pub(super) fn about(&self) -> Option<About> {
        let first = &self.threads.first()?.status;
        let signal = self.fatal_signal(first.signal.into());
        let mut about = About { pid: first.tid, tid: first.tid, signal, ..About::default() };
        if let Some(process) = &self.process {
            let text = |bytes| String::from_utf8_lossy(up_to_nul(bytes));
            about.pid = process.pid;
            about.name = text(&process.name).into_owned();
            about.command = text(&process.command).split_whitespace().map(str::to_owned).collect();
        }
        Some(about)
    }

    /// gcore notes the signal that stopped the process, which did not end it.
    fn fatal_signal(&self, number: i32) -> Option<FatalSignal> {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP};
        let is_fault = match number {
            SIGSEGV | SIGBUS | SIGILL | SIGFPE => true,
            SIGABRT | SIGQUIT | SIGSYS | SIGTRAP | libc::SIGXCPU | libc::SIGXFSZ => false,
            _ => return None,
        };
        let address = (self.signal.filter(|info| is_fault && info.number == number))
            .filter(|info| (1..libc::SI_KERNEL).contains(&info.code))
            .map(|info| info.address);
        Some(FatalSignal { number, address })
    }
}

fn mapped_files(note: &[u8]) -> Option<Vec<MappedFile>> {
    let ([count, page], rest) = <[u64; 2]>::read_from_prefix(note).ok()?;
    let (table, names) = rest.split_at_checked(count.checked_mul(24)? as usize)?;
    let entries = table.chunks_exact(24).flat_map(<[u64; 3]>::read_from_bytes);
    let file = |([start, end, pages], name): ([u64; 3], &[u8])| {
        let offset = pages.checked_mul(page)?;
        (start < end && name.len() <= 2 * libc::PATH_MAX as usize).then(|| MappedFile {
            range: start..end,
            offset,
            name: name.to_vec(),
        })
    };
    Some(entries.zip(names.split(|byte| *byte == 0)).filter_map(file).collect())
}
