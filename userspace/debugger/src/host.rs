//! The host target: a stopped process, as commands see it.

use std::{
    io,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
};

use acctrace_listing::source_line;
use acctrace_model::{
    sync::lock,
    target::{Backtrace, Frame, Register, Target, TargetError, Thread},
};
use acctrace_ptrace::{BlockedCall, Registers, Unstopped, Warden};
use acctrace_python::Python;
use acctrace_symbols::{
    AddressSpace, Change, FrameRegisters, Machine, ModuleCache, Process, Stack,
};

use crate::{control::Candidate, memory::Memory};

type ThreadState = (u32, Result<Registers, Unstopped>);

/// What was read from a process when it was stopped.
pub struct StoppedProcess {
    pid: u32,
    /// The thread that the stop is about.
    tid: u32,
    threads: Mutex<Vec<ThreadState>>,
    resumed: AtomicBool,
    warden: Warden,
    /// At a launch, the breakpoints that may have been hit, in their order.
    pub(crate) candidates: Vec<Candidate>,
}

impl StoppedProcess {
    pub(crate) fn new(pid: u32, tid: u32, warden: Warden) -> Self {
        Self {
            pid,
            tid,
            threads: Mutex::default(),
            resumed: false.into(),
            warden,
            candidates: Vec::new(),
        }
    }

    /// One thread that waits at a trap, while the others run.
    pub(crate) fn of_thread(
        pid: u32,
        tid: u32,
        registers: Registers,
        warden: &Warden,
    ) -> Arc<Self> {
        let thread = Self::new(pid, tid, warden.clone());
        thread.update(vec![(tid, Ok(registers))]);
        thread.into()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    pub(crate) fn tid(&self) -> u32 {
        self.tid
    }

    /// Replaces the threads, the main one first.
    pub(crate) fn update(&self, mut threads: Vec<ThreadState>) {
        threads.sort_by_key(|(tid, _)| (*tid != self.pid, *tid));
        *self.threads() = threads;
    }

    pub(crate) fn mark_resumed(&self) {
        self.resumed.store(true, Ordering::SeqCst);
    }

    fn threads(&self) -> MutexGuard<'_, Vec<ThreadState>> {
        lock(&self.threads)
    }

    /// Passes on `value` unless it may have been read from a running process.
    fn if_still_stopped<T>(&self, value: T) -> Result<T, TargetError> {
        if self.resumed.load(Ordering::SeqCst) { Err(TargetError::Resumed) } else { Ok(value) }
    }

    pub(crate) fn registers(&self, tid: u32) -> Result<Registers, TargetError> {
        let state = self.threads().iter().find(|(id, _)| *id == tid).map(|(_, state)| *state);
        let state = self.if_still_stopped(state.ok_or(TargetError::NoThread(tid))?)?;
        state.or(Err(TargetError::ThreadRunning(tid)))
    }
}

pub struct HostTarget {
    process: Arc<StoppedProcess>,
    pub(crate) space: Arc<AddressSpace>,
    python: Python,
}

impl HostTarget {
    pub fn new(process: Arc<StoppedProcess>, modules: &ModuleCache) -> io::Result<Self> {
        // The main thread may have exited, and its entry in /proc with it.
        let space = AddressSpace::read(Process(process.tid), modules)?;
        Ok(Self::in_space(process, space.into()))
    }

    pub(crate) fn in_space(process: Arc<StoppedProcess>, space: Arc<AddressSpace>) -> Self {
        Self { process, space, python: Python::default() }
    }
}

impl Target for HostTarget {
    fn threads(&self) -> Vec<Thread> {
        let describe = |(tid, state): &ThreadState| Thread {
            tid: *tid,
            name: Process(*tid).name(),
            running: state.err().map(Unstopped::reason),
        };
        self.process.threads().iter().map(describe).collect()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        Ok(self.process.registers(tid)?.named())
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.process.if_still_stopped(Memory(self.process.tid).read(address, buffer))?
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Into::into)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        source_line(&self.space, frame)
    }
}

impl Machine for HostTarget {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        self.process.if_still_stopped(self.python.stack(self, tid, limit))?
    }

    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        match self.registers(tid) {
            Err(running @ TargetError::ThreadRunning(_)) => BlockedCall::of(tid)
                .map(|call| FrameRegisters::with_only(call.stack_pointer, call.program_counter))
                .ok_or(running),
            registers => Ok(FrameRegisters::named(&registers?)),
        }
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        self.process.registers(tid).ok()?;
        self.process.warden.vector_registers(tid)
    }

    fn changer(&self) -> Option<&dyn Change> {
        Some(self)
    }
}

impl Change for HostTarget {
    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        self.process.if_still_stopped(Memory(self.process.tid))?.write(address, bytes)
    }

    fn write_register(&self, tid: u32, name: &str, value: u64) -> Result<(), TargetError> {
        let mut registers = self.process.registers(tid)?;
        *registers.by_name(name).ok_or_else(|| TargetError::NoRegister(name.into()))? = value;
        if name == "rip" {
            // The kernel would otherwise step back from there, to restart a system call.
            registers.orig_rax = u64::MAX;
        }
        if !self.process.warden.set_registers(tid, registers) {
            return Err(TargetError::Refused);
        }
        let mut threads = self.process.threads();
        threads.iter_mut().filter(|(id, _)| *id == tid).for_each(|thread| thread.1 = Ok(registers));
        Ok(())
    }

    fn write_vector_registers(&self, tid: u32, state: &[u8]) -> Result<(), TargetError> {
        self.process.registers(tid)?;
        self.process
            .warden
            .set_vector_registers(tid, state)
            .then_some(())
            .ok_or(TargetError::Refused)
    }
}
