//! A view of a held process that keeps every page that is read through it.

use std::{
    cell::{Cell, Ref, RefCell},
    ops::Range,
};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{AddressSpace, FrameRegisters, Machine, PAGE, Stack, native_stack};

use crate::{
    memory::{Pages, names_a_device, read_in_pieces},
    thread::Threads,
};

pub(super) struct Recorder<'a> {
    machine: &'a dyn Machine,
    threads: &'a Threads,
    pages: RefCell<Pages>,
    resumed: Cell<bool>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(machine: &'a dyn Machine, threads: &'a Threads) -> Self {
        Self { machine, threads, pages: RefCell::default(), resumed: false.into() }
    }

    /// Copies the pages that `range` touches, up to the first that cannot be read.
    pub(super) fn copy(&self, range: Range<u64>) {
        let mut pages = self.pages.borrow_mut();
        let mut rest = range.start / PAGE * PAGE..range.end.saturating_add(PAGE - 1) / PAGE * PAGE;
        while let Some(gap) = pages.first_gap(rest.clone()) {
            let mapping = self.machine.space().mapping_at(gap.start);
            let Some(mapping) = mapping.filter(|it| !names_a_device(&it.path)) else { return };
            let length = (gap.end.min(mapping.range.end) - gap.start) as usize;
            if !pages.has_room_for(length) {
                return;
            }
            let mut bytes = vec![0; length];
            match self.machine.read_memory(gap.start, &mut bytes) {
                Ok(()) => rest.start = gap.start + length as u64,
                Err(TargetError::Memory(at) | TargetError::NotSaved(at))
                    if at > gap.start && at < rest.end =>
                {
                    rest = gap.start..at;
                    continue;
                }
                Err(TargetError::Resumed) => return self.resumed.set(true),
                Err(_) => return,
            }
            pages.insert(gap.start, bytes);
        }
    }

    pub(super) fn pages(&self) -> Ref<'_, Pages> {
        self.pages.borrow()
    }

    pub(super) fn finish(self) -> Result<Pages, TargetError> {
        if self.resumed.get() { Err(TargetError::Resumed) } else { Ok(self.pages.into_inner()) }
    }
}

impl Target for Recorder<'_> {
    fn threads(&self) -> Vec<Thread> {
        self.threads.described()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        self.threads.registers(tid)
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        read_in_pieces(self.space(), address, buffer, |address, buffer| {
            let known = self.pages().read_some(address, buffer);
            known.or_else(|| {
                self.copy(address..address.saturating_add(buffer.len() as u64));
                self.pages().read_some(address, buffer)
            })
        })
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        self.machine.source_line(frame)
    }
}

impl Machine for Recorder<'_> {
    fn space(&self) -> &AddressSpace {
        self.machine.space()
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        native_stack(self, tid, limit)
    }

    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        self.threads.frame_registers(tid)
    }
}
