//! A quick copy of what backtraces need, so that the process can run on while they are made.

mod files;
mod recorder;
mod stacks;
mod variables;

use std::sync::Arc;

use acctrace_listing::source_line;
use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_python::Python;
use acctrace_symbols::{AddressSpace, FrameRegisters, Machine, ModuleCache, Stack};

use self::{files::LastingFiles, recorder::Recorder};
use crate::{
    elf::PF_W,
    library::{Headers, pages_of},
    memory::{Pages, fill_start, read_in_pieces, vdso_in},
    thread::{SavedThread, Threads, held_thread},
};

pub struct Capture {
    pub(crate) threads: Threads,
    pub(crate) pages: Pages,
    space: AddressSpace,
    python: Python,
}

impl Capture {
    /// Copies every thread's registers, the stacks of `threads`, and the vector registers of the
    /// first of those. It reads no debug information.
    pub fn take(
        machine: &dyn Machine,
        threads: &[u32],
        cache: &ModuleCache,
    ) -> Result<Self, TargetError> {
        let mut all = Threads::default();
        for thread in machine.threads() {
            let mut saved = SavedThread::copy(machine, thread)?;
            if threads.first() == Some(&saved.thread.tid) {
                saved.vectors = machine.vector_registers(saved.thread.tid);
            }
            all.add(saved);
        }
        let mappings = machine.space().mappings();
        let (recorder, python) = (Recorder::new(machine, &all), Python::default());
        vdso_in(mappings).into_iter().for_each(|vdso| recorder.copy(vdso));
        for tid in threads {
            stacks::copy(&recorder, all.get(*tid)?);
            python.touch(&recorder, *tid);
        }
        let held = held_thread(all.all());
        held.into_iter().for_each(|thread| variables::copy(&recorder, thread));
        let pages = recorder.finish()?;
        let files = LastingFiles::new(machine.space().files(), held, pages.vdso(mappings));
        let space = AddressSpace::new(mappings.to_vec(), Arc::new(files), cache);
        Ok(Self { threads: all, pages, space, python })
    }

    /// Only a segment that is never writable is sure to be as in its file.
    fn read_constant(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let mapping = (self.space.mapping_at(address))
            .filter(|mapping| mapping.inode != 0 && mapping.readable && !mapping.writable)?;
        let module = self.space.module_at(address)?;
        let offset = mapping.offset.checked_add(address - mapping.range.start)?;
        let (headers, linked_at) =
            (Headers::of_bytes(module.elf().bytes())?, address.wrapping_sub(module.bias));
        let load = headers.segment(linked_at, offset).filter(|load| load.flags & PF_W == 0)?;
        let length = (mapping.range.end - address).min(pages_of(load).end - linked_at);
        let rest = module.elf().bytes().get(offset as usize..)?;
        Some(fill_start(buffer, &rest[..rest.len().min(length as usize)]))
    }
}

impl Target for Capture {
    fn threads(&self) -> Vec<Thread> {
        self.threads.described()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        self.threads.registers(tid)
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        read_in_pieces(&self.space, address, buffer, |address, buffer| {
            self.pages.read_some(address, buffer).or_else(|| self.read_constant(address, buffer))
        })
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        source_line(&self.space, frame)
    }
}

impl Machine for Capture {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        self.python.stack(self, tid, limit)
    }

    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        self.threads.frame_registers(tid)
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        self.threads.vectors(tid)
    }
}
