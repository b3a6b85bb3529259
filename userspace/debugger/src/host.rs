//! The host target: a stopped process, as commands see it.

use std::{
    io::{self, BufRead as _, BufReader, Read as _},
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{AddressSpace, FrameRegisters, ModuleCache, Process, UnwindError, unwind};
use libc::user_regs_struct;

use crate::{blocked::BlockedCall, memory::Memory};

const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 400;

#[derive(Clone)]
pub(crate) enum ThreadState {
    Stopped(Box<user_regs_struct>),
    /// With the reason.
    Running(&'static str),
}

/// What the ptrace thread read from a process when it stopped it.
pub struct StoppedProcess {
    pid: u32,
    launching_thread: u32,
    threads: Mutex<Vec<(u32, ThreadState)>>,
    resumed: AtomicBool,
}

impl StoppedProcess {
    pub(crate) fn new(pid: u32, launching_thread: u32) -> Self {
        Self { pid, launching_thread, threads: Mutex::default(), resumed: false.into() }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    pub(crate) fn launching_thread(&self) -> u32 {
        self.launching_thread
    }

    /// Replaces the threads, the main one first. Returns whether all are stopped.
    pub(crate) fn update(&self, mut threads: Vec<(u32, ThreadState)>) -> bool {
        threads.sort_by_key(|(tid, _)| (*tid != self.pid, *tid));
        let all_stopped = threads.iter().all(|(_, state)| matches!(state, ThreadState::Stopped(_)));
        *self.threads() = threads;
        all_stopped
    }

    pub(crate) fn mark_resumed(&self) {
        self.resumed.store(true, Ordering::SeqCst);
    }

    fn threads(&self) -> MutexGuard<'_, Vec<(u32, ThreadState)>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Passes on `value` unless it may have been read from a running process.
    fn if_still_stopped<T>(&self, value: T) -> Result<T, TargetError> {
        if self.resumed.load(Ordering::SeqCst) { Err(TargetError::Resumed) } else { Ok(value) }
    }

    fn thread(&self, tid: u32) -> Result<ThreadState, TargetError> {
        let state =
            self.threads().iter().find(|(id, _)| *id == tid).map(|(_, state)| state.clone());
        self.if_still_stopped(state.ok_or(TargetError::NoThread(tid))?)
    }
}

pub struct HostTarget {
    process: Arc<StoppedProcess>,
    space: AddressSpace,
}

impl HostTarget {
    pub fn new(process: Arc<StoppedProcess>, modules: &ModuleCache) -> io::Result<Self> {
        // The main thread may have exited, and its entry in /proc with it.
        Ok(Self { space: AddressSpace::read(Process(process.launching_thread), modules)?, process })
    }

    fn memory(&self) -> Memory {
        Memory(self.process.launching_thread)
    }
}

impl Target for HostTarget {
    fn threads(&self) -> Vec<Thread> {
        let threads = self.process.threads().clone();
        let describe = |(tid, state)| Thread {
            tid,
            name: Process(tid).name(),
            running: match state {
                ThreadState::Stopped(_) => None,
                ThreadState::Running(reason) => Some(reason),
            },
        };
        threads.into_iter().map(describe).collect()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        let ThreadState::Stopped(saved) = self.process.thread(tid)? else {
            return Err(TargetError::ThreadRunning(tid));
        };
        macro_rules! named {
            ($($name:ident)*) => { vec![$(Register { name: stringify!($name), value: saved.$name }),*] };
        }
        Ok(named!(rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip eflags
                  cs ss ds es fs gs fs_base gs_base))
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.process.if_still_stopped(self.memory().read(address, buffer))?
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        let registers = match self.process.thread(tid)? {
            ThreadState::Stopped(r) => FrameRegisters(
                [
                    r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                    r.r11, r.r12, r.r13, r.r14, r.r15, r.rip,
                ]
                .map(Some),
            ),
            ThreadState::Running(_) => BlockedCall::of(tid)
                .map(|call| FrameRegisters::with_only(call.stack_pointer, call.program_counter))
                .ok_or(TargetError::ThreadRunning(tid))?,
        };
        let stack =
            unwind(&self.space, &|address| self.memory().word(address).ok(), registers, limit);
        let (stack, mut incomplete) = self.process.if_still_stopped(stack)?;
        let mut frames: Vec<_> =
            stack.iter().flat_map(|frame| self.space.frames_at(*frame)).collect();
        if frames.len() > limit {
            frames.truncate(limit);
            incomplete = Some(UnwindError::Limit);
        }
        Ok(Backtrace { frames, incomplete: incomplete.map(|reason| reason.to_string()) })
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        let thread = Process(self.process.launching_thread);
        let file = thread.open_path(Path::new(frame.file.as_ref()?)).ok()?;
        let mut lines = BufReader::new(file.take(MAX_SOURCE_BYTES)).split(b'\n');
        let line = lines.nth(frame.line?.checked_sub(1)? as usize)?.ok()?;
        let line = String::from_utf8_lossy(line.trim_ascii()).replace('\t', " ");
        Some(line.chars().take(MAX_LINE_CHARACTERS).collect())
    }
}
