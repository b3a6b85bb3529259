//! The programs that are saved, and ways to compare what machines say of them.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use acctrace_model::target::TargetError;
use acctrace_saved::{
    About, Capture, Destination, OpenOptions, Opened, SavedError, Written, write_core,
    write_snapshot,
};
use acctrace_symbols::{Machine, ModuleCache, Process};
use acctrace_tests::{CommandExt as _, Running, Runtime, Workshop, program_source, wait_until};
use serde_json::{Value, json};

use crate::held::Held;

pub(crate) static CACHE: LazyLock<ModuleCache> = LazyLock::new(ModuleCache::default);

pub(crate) struct Scene {
    pub(crate) running: Running,
    pub(crate) pid: u32,
    pub(crate) program: PathBuf,
    pub(crate) addresses: HashMap<String, u64>,
    pub(crate) workshop: Workshop,
}

impl Scene {
    pub(crate) fn new() -> Self {
        Self::with(&[], "exec")
    }

    /// `prefix` is the shell's text before the program's name.
    pub(crate) fn with(flags: &[&str], prefix: &str) -> Self {
        let workshop = Workshop::default();
        let program = workshop.program_with("saved/scene", Runtime::None, flags);
        Self::start(workshop, program, prefix, &[])
    }

    pub(crate) fn python(threads: usize, prefix: &str) -> Self {
        let script = program_source("saved/service.py");
        let arguments = [script.to_str().unwrap(), &threads.to_string()];
        Self::start(Workshop::default(), "/usr/bin/python3".into(), prefix, &arguments)
    }

    fn start(workshop: Workshop, program: PathBuf, prefix: &str, arguments: &[&str]) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{prefix} "$@""#), "sh"]).arg(&program).args(arguments);
        let mut running = shell.current_dir(workshop.path("")).start();
        let mut addresses = HashMap::new();
        while let Some((name, address)) = running.expect("").split_once(" 0x") {
            addresses.insert(name.to_owned(), u64::from_str_radix(address, 16).unwrap());
        }
        let children = format!("/proc/{0}/task/{0}/children", running.pid());
        let pid = fs::read_to_string(children).unwrap().trim().parse().unwrap_or(running.pid());
        let scene = Self { running, pid, program, addresses, workshop };
        scene.settle();
        scene
    }

    /// Until every thread waits in the system call that it will stay in.
    pub(crate) fn settle(&self) {
        let sleeps = |tid: &u32| {
            let call = fs::read_to_string(Process(*tid).entry("syscall")).unwrap();
            let words: Vec<_> = call.split(' ').collect();
            // read, pause, or a futex with no time limit: waiting for the GIL has one.
            matches!(words[..], ["0" | "34", ..] | ["202", _, _, _, "0x0", ..])
        };
        wait_until("all threads wait", || self.tids().iter().all(sleeps));
    }

    pub(crate) fn tids(&self) -> Vec<u32> {
        Process(self.pid).threads().unwrap()
    }

    pub(crate) fn tid(&self, name: &str) -> u32 {
        self.tids().into_iter().find(|tid| Process(*tid).name() == name).unwrap()
    }

    pub(crate) fn hold(&self) -> Held {
        Held::new(self.pid, &CACHE)
    }

    pub(crate) fn about(&self) -> About {
        About::of_process(self.pid, self.pid)
    }

    pub(crate) fn capture(&self, held: &Held) -> Capture {
        Capture::take(held, &self.tids(), &CACHE).unwrap()
    }

    pub(crate) fn destination(&self, name: &str) -> Destination {
        Destination::prepare(&self.workshop.path(name)).unwrap()
    }

    pub(crate) fn snapshot(&self, held: &Held, about: &About) -> PathBuf {
        write_snapshot(&self.capture(held), about, self.destination("snapshot")).unwrap().path
    }

    pub(crate) fn core(&self, held: &Held, about: &About) -> Written {
        write_core(held, about, self.destination("ours"), &|_, _| true).unwrap().commit().unwrap()
    }

    pub(crate) fn text(&self, machine: &dyn Machine, name: &str) -> Result<String, TargetError> {
        text_at(machine, self.addresses[name])
    }

    #[track_caller]
    pub(crate) fn assert_unharmed(&mut self) {
        self.running.close_input();
        self.running.finish().with_status(0);
    }
}

pub(crate) fn text_at(machine: &dyn Machine, address: u64) -> Result<String, TargetError> {
    let mut bytes = [0; 16];
    machine.read_memory(address, &mut bytes)?;
    Ok(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap()).into_owned())
}

pub(crate) fn word_at(machine: &dyn Machine, address: u64) -> Result<u64, TargetError> {
    let mut bytes = [0; 8];
    machine.read_memory(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
}

pub(crate) fn try_open(path: &Path) -> Result<Opened, SavedError> {
    acctrace_saved::open(path, &OpenOptions::default(), &CACHE)
}

#[track_caller]
pub(crate) fn open_whole(path: &Path) -> Opened {
    let opened = try_open(path).unwrap();
    assert_eq!(opened.warnings, [""; 0]);
    opened
}

/// Every thread with its registers and frames.
pub(crate) fn view(machine: &dyn Machine) -> Vec<Value> {
    let describe = |thread: acctrace_model::target::Thread| {
        let (registers, stack) =
            (machine.registers(thread.tid), machine.backtrace(thread.tid, 999));
        json!({"thread": thread, "registers": registers.ok(), "stack": stack.ok()})
    };
    machine.threads().into_iter().map(describe).collect()
}

pub(crate) fn functions(machine: &dyn Machine, tid: u32) -> Vec<String> {
    let frames = machine.backtrace(tid, 999).unwrap().frames;
    frames.into_iter().filter_map(|frame| frame.function).collect()
}

#[track_caller]
pub(crate) fn assert_calls(machine: &dyn Machine, tid: u32, expected: &[&str]) {
    let mut found = functions(machine, tid);
    found.retain(|name| expected.contains(&&**name));
    assert_eq!(found, expected);
}

/// The lanes of ymm7 in XSAVE's layout.
pub(crate) fn ymm7(state: &[u8]) -> [u64; 4] {
    [272, 280, 688, 696].map(|at| u64::from_le_bytes(state[at..at + 8].try_into().unwrap()))
}

pub(crate) const LANES: [u64; 4] = [0x1111, 0x2222, 0x3333, 0x4444];
