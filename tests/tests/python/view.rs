//! A core with parts hidden or changed, which notes what is read.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_saved::Core;
use acctrace_symbols::{AddressSpace, Machine, Stack, native_stack};

pub(crate) struct View<'a> {
    core: &'a Core,
    /// Addresses and lengths.
    pub(crate) reads: RefCell<BTreeSet<(u64, usize)>>,
    pub(crate) only: Option<BTreeSet<(u64, usize)>>,
    pub(crate) changes: HashMap<u64, Vec<u8>>,
    pub(crate) has_registers: bool,
}

impl<'a> View<'a> {
    pub(crate) fn of(core: &'a Core) -> Self {
        let (reads, only, changes) = Default::default();
        Self { core, reads, only, changes, has_registers: true }
    }
}

impl Target for View<'_> {
    fn threads(&self) -> Vec<Thread> {
        self.core.threads()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        if self.has_registers {
            self.core.registers(tid)
        } else {
            Err(TargetError::ThreadRunning(tid))
        }
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        let read = (address, buffer.len());
        self.reads.borrow_mut().insert(read);
        if self.only.as_ref().is_some_and(|only| !only.contains(&read)) {
            return Err(TargetError::NotSaved(address));
        }
        self.core.read_memory(address, buffer)?;
        let changed = self.changes.get(&address).into_iter().flatten();
        buffer.iter_mut().zip(changed).for_each(|(byte, changed)| *byte = *changed);
        Ok(())
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, _: &Frame) -> Option<String> {
        None
    }
}

impl Machine for View<'_> {
    fn space(&self) -> &AddressSpace {
        self.core.space()
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        native_stack(self, tid, limit)
    }
}
