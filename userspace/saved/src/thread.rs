//! The threads of a saved process.

use std::collections::HashMap;

use acctrace_model::target::{Register, TargetError, Thread};
use acctrace_symbols::{FrameRegisters, Machine, Process};

pub(crate) const MAX_THREADS: usize = 1 << 17;

const REGISTERS: [&str; 26] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip", "eflags", "cs", "ss", "ds", "es", "fs", "gs", "fs_base", "gs_base",
];

/// Those that `value` knows, in the order that a live process gives.
pub(crate) fn registers(value: impl Fn(&str) -> Option<u64>) -> Vec<Register> {
    REGISTERS.into_iter().filter_map(|name| Some(Register { name, value: value(name)? })).collect()
}

pub(crate) struct SavedThread {
    pub(crate) thread: Thread,
    /// Of a thread that runs, only those that unwinding starts from, if any.
    pub(crate) registers: Vec<Register>,
    pub(crate) vectors: Option<Vec<u8>>,
}

impl SavedThread {
    /// Without its vector registers.
    pub(crate) fn copy(machine: &dyn Machine, mut thread: Thread) -> Result<Self, TargetError> {
        let registers = match machine.registers(thread.tid) {
            Ok(registers) => {
                thread.running = None;
                registers
            }
            Err(TargetError::Resumed) => return Err(TargetError::Resumed),
            Err(_) => {
                thread.running.get_or_insert("its registers could not be read");
                let known = machine.frame_registers(thread.tid).unwrap_or_default();
                registers(|name| known.0[FrameRegisters::NAMES.iter().position(|n| *n == name)?])
            }
        };
        Ok(Self { thread, registers, vectors: None })
    }

    pub(crate) fn register(&self, name: &str) -> Option<u64> {
        self.registers.iter().find(|each| each.name == name).map(|each| each.value)
    }
}

/// A thread through which `/proc` shows the process. The ids of a saved one mean nothing there.
pub(crate) fn held_thread(threads: &[SavedThread]) -> Option<Process> {
    let thread = Process(threads.iter().find(|saved| saved.thread.running.is_none())?.thread.tid);
    thread.status().ok()?.tracer().map(|_| thread)
}

#[derive(Default)]
pub(crate) struct Threads {
    list: Vec<SavedThread>,
    places: HashMap<u32, usize>,
}

impl Threads {
    /// Returns whether the thread was new, and within the limit.
    pub(crate) fn add(&mut self, saved: SavedThread) -> bool {
        let fits = self.list.len() < MAX_THREADS && !self.places.contains_key(&saved.thread.tid);
        if fits {
            self.places.insert(saved.thread.tid, self.list.len());
            self.list.push(saved);
        }
        fits
    }

    pub(crate) fn all(&self) -> &[SavedThread] {
        &self.list
    }

    pub(crate) fn get(&self, tid: u32) -> Result<&SavedThread, TargetError> {
        self.places.get(&tid).map(|place| &self.list[*place]).ok_or(TargetError::NoThread(tid))
    }

    /// `tid` if there is such a thread, or else the first.
    pub(crate) fn or_first(&self, tid: u32) -> Option<u32> {
        self.get(tid).ok().or(self.list.first()).map(|saved| saved.thread.tid)
    }

    pub(crate) fn described(&self) -> Vec<Thread> {
        self.list.iter().map(|saved| saved.thread.clone()).collect()
    }

    pub(crate) fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        let saved = self.get(tid)?;
        match saved.thread.running {
            None => Ok(saved.registers.clone()),
            Some(_) => Err(TargetError::ThreadRunning(tid)),
        }
    }

    pub(crate) fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        match &self.get(tid)?.registers[..] {
            [] => Err(TargetError::ThreadRunning(tid)),
            registers => Ok(FrameRegisters::named(registers)),
        }
    }

    pub(crate) fn vectors(&self, tid: u32) -> Option<Vec<u8>> {
        self.get(tid).ok()?.vectors.clone()
    }
}
