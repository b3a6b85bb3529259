//! A machine that lays its changes over a core.

use std::{cell::RefCell, collections::HashMap};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_saved::Core;
use acctrace_symbols::{AddressSpace, Change, Machine, ModuleCache, Stack, native_stack};
use acctrace_values::History;

use crate::subject::{Stopped, ask, fits};

pub(crate) struct Overlay {
    space: AddressSpace,
    core: Core,
    pub(crate) memory: RefCell<HashMap<u64, u8>>,
    pub(crate) registers: RefCell<HashMap<String, u64>>,
    vectors: RefCell<Option<Vec<u8>>>,
}

impl Overlay {
    /// Without the system's libraries, whose debug information each unknown name is sought in.
    pub(crate) fn new(core: Core) -> Self {
        let mut mappings = core.space().mappings().to_vec();
        mappings.retain(|mapping| {
            !["/lib", "/usr/lib"].iter().any(|folder| mapping.path.starts_with(folder))
        });
        let space =
            AddressSpace::new(mappings, core.space().files().clone(), &ModuleCache::default());
        let (memory, registers, vectors) = Default::default();
        Self { space, core, memory, registers, vectors }
    }

    /// Each command sees a stack that is read anew.
    #[track_caller]
    pub(crate) fn check(&self, function: &str, table: &[(&str, &str)]) {
        for (expression, expected) in table {
            let found = ask(
                &Stopped::new(self).function(function),
                &mut History::default(),
                &format!("print {expression}"),
            );
            assert!(fits(&found, expected), "{expression} gives {found}, not {expected}");
        }
    }
}

impl Target for Overlay {
    fn threads(&self) -> Vec<Thread> {
        self.core.threads()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        let changed = |Register { name, value }| Register {
            name,
            value: *self.registers.borrow().get(name).unwrap_or(&value),
        };
        Ok(self.core.registers(tid)?.into_iter().map(changed).collect())
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.core.read_memory(address, buffer)?;
        for (at, byte) in self.memory.borrow().iter() {
            buffer
                .get_mut(at.wrapping_sub(address) as usize)
                .into_iter()
                .for_each(|old| *old = *byte);
        }
        Ok(())
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, _: &Frame) -> Option<String> {
        None
    }
}

impl Machine for Overlay {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        native_stack(self, tid, limit)
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        self.vectors.borrow().clone().or_else(|| self.core.vector_registers(tid))
    }

    fn changer(&self) -> Option<&dyn Change> {
        Some(self)
    }
}

impl Change for Overlay {
    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        self.memory.borrow_mut().extend((address..).zip(bytes.iter().copied()));
        Ok(())
    }

    fn write_register(&self, _: u32, name: &str, value: u64) -> Result<(), TargetError> {
        self.registers.borrow_mut().insert(name.into(), value);
        Ok(())
    }

    fn write_vector_registers(&self, _: u32, state: &[u8]) -> Result<(), TargetError> {
        self.vectors.replace(Some(state.into()));
        Ok(())
    }
}
