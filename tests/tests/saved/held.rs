//! A live process as a machine, which notes what is read from it.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_python::Python;
use acctrace_symbols::{AddressSpace, FrameRegisters, Machine, ModuleCache, Process, Stack};
use nix::{
    sys::{
        ptrace,
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};

pub(crate) struct Held {
    pid: u32,
    threads: Vec<(u32, Vec<Register>)>,
    space: AddressSpace,
    python: Python,
    pub(crate) reads: RefCell<Vec<Range<u64>>>,
    /// After so many reads, it claims to have been resumed.
    pub(crate) patience: Cell<usize>,
    /// It claims that this thread could not be stopped.
    pub(crate) running: Option<u32>,
}

impl Held {
    pub(crate) fn new(pid: u32, cache: &ModuleCache) -> Self {
        let stop = |tid: u32| {
            let thread = Pid::from_raw(tid as i32);
            ptrace::seize(thread, ptrace::Options::empty()).unwrap();
            ptrace::interrupt(thread).unwrap();
            waitpid(thread, Some(WaitPidFlag::__WALL)).unwrap();
            let saved = ptrace::getregs(thread).unwrap();
            macro_rules! named {
                ($($name:ident)*) => { vec![$(Register { name: stringify!($name), value: saved.$name }),*] };
            }
            let registers = named!(rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip
                                   eflags cs ss ds es fs gs fs_base gs_base);
            (tid, registers)
        };
        Self {
            pid,
            threads: Process(pid).threads().unwrap().into_iter().map(stop).collect(),
            space: AddressSpace::read(Process(pid), cache).unwrap(),
            python: Python::default(),
            reads: RefCell::default(),
            patience: usize::MAX.into(),
            running: None,
        }
    }

    pub(crate) fn has_read(&self, address: u64) -> bool {
        self.reads.borrow().iter().any(|range| range.contains(&address))
    }

    fn saved(&self, tid: u32) -> Result<&Vec<Register>, TargetError> {
        let thread = self.threads.iter().find(|(id, _)| *id == tid);
        thread.map(|(_, registers)| registers).ok_or(TargetError::NoThread(tid))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        for (tid, _) in &self.threads {
            let _ = ptrace::detach(Pid::from_raw(*tid as i32), None);
        }
    }
}

impl Target for Held {
    fn threads(&self) -> Vec<Thread> {
        let running = |tid| (self.running == Some(tid)).then_some("it would not stop");
        let thread = |tid| Thread { tid, name: Process(tid).name(), running: running(tid) };
        self.threads.iter().map(|(tid, _)| thread(*tid)).collect()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        match self.running == Some(tid) {
            true => Err(TargetError::ThreadRunning(tid)),
            false => self.saved(tid).cloned(),
        }
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.patience.set(self.patience.get().checked_sub(1).ok_or(TargetError::Resumed)?);
        self.reads.borrow_mut().push(address..address.saturating_add(buffer.len() as u64));
        match Process(self.pid).read_some_memory(address, buffer) {
            read if read == buffer.len() => Ok(()),
            read => Err(TargetError::Memory(address + read as u64)),
        }
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, _: &Frame) -> Option<String> {
        None
    }
}

impl Machine for Held {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        self.python.stack(self, tid, limit)
    }

    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        let all = FrameRegisters::named(self.saved(tid)?);
        Ok(match self.running == Some(tid) {
            true => FrameRegisters::with_only(all.0[7].unwrap(), all.0[16].unwrap()),
            false => all,
        })
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        crate::sys::vector_registers(tid)
    }
}
