//! A parked Python program, its core, and what it and py-spy say of its frames.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use acctrace_saved::{Core, OpenOptions};
use acctrace_symbols::{ModuleCache, Stack};
use acctrace_tests::{
    CommandExt as _, Running, Runtime, Workshop, program_source,
    pythons::{VERSIONS, folder, py_spy_folder},
    wait_until,
};
use serde_json::Value;

pub(crate) const DEBIAN: &str = "/usr/bin/python3";
pub(crate) const ALL: usize = 10_000;

/// Function, file and line.
pub(crate) type Line = (String, String, u32);

pub(crate) fn python(version: &str) -> PathBuf {
    folder(version).join("bin/python")
}

pub(crate) fn each_python() -> impl Iterator<Item = PathBuf> {
    VERSIONS.into_iter().map(python).chain([DEBIAN.into()])
}

pub(crate) struct Subject {
    pub(crate) core: Core,
    /// By the thread's name: its id as the program sees it, and its frames.
    pub(crate) threads: BTreeMap<String, (u32, Vec<Line>)>,
    pid: u32,
    _running: Running,
    _workshop: Workshop,
}

impl Subject {
    pub(crate) fn parked(python: &Path) -> Self {
        Self::start(&mut Command::new(python), "parked.py")
    }

    /// Where `command` starts a child, that is the subject.
    pub(crate) fn start(command: &mut Command, script: &str) -> Self {
        let workshop = Workshop::default();
        let library = workshop.program_with("python/chain", Runtime::None, &["-shared", "-fPIC"]);
        command.arg("-B").arg(program_source("python").join(script)).arg(library);
        // Or else the core is mostly memory that was only reserved.
        command.env("MALLOC_ARENA_MAX", "1").env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let mut running = command.start();
        let report: BTreeMap<String, Value> = serde_json::from_str(&running.expect("{")).unwrap();
        let threads = report.into_iter().map(|(name, thread)| {
            let frames = serde_json::from_value(thread["frames"].clone()).unwrap();
            (name, (thread["tid"].as_u64().unwrap() as u32, frames))
        });
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", running.pid()));
        let pid = children.unwrap().trim().parse().unwrap_or(running.pid());
        wait_until("a thread waits for input", || {
            fs::read_dir(format!("/proc/{pid}/task")).unwrap().any(|task| {
                let call = fs::read_to_string(task.unwrap().path().join("syscall"));
                call.unwrap().starts_with("0 0x0 ")
            })
        });
        let core = core_of(pid, &workshop);
        Self { core, threads: threads.collect(), pid, _running: running, _workshop: workshop }
    }

    pub(crate) fn py_spy(&self) -> BTreeMap<u32, Vec<Line>> {
        let mut py_spy = Command::new(py_spy_folder().join("bin/py-spy"));
        py_spy.args(["dump", "--json", "--full-filenames", "--pid", &self.pid.to_string()]);
        let threads: Vec<Value> =
            serde_json::from_str(&py_spy.run().with_status(0).stdout).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let number = |value: &Value| value.as_u64().unwrap() as u32;
        let line = |it: &Value| (text(&it["name"]), text(&it["filename"]), number(&it["line"]));
        let frames = |it: &Value| it["frames"].as_array().unwrap().iter().map(line).collect();
        threads.iter().map(|thread| (number(&thread["os_thread_id"]), frames(thread))).collect()
    }
}

pub(crate) fn core_of(pid: u32, workshop: &Workshop) -> Core {
    static CACHE: OnceLock<ModuleCache> = OnceLock::new();
    let path = workshop.path("core");
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "--readnever", "-iex", "set auto-solib-add off", "-p"]);
    gdb.arg(pid.to_string()).arg("-ex").arg(format!("gcore {}", path.display()));
    gdb.env_remove("DEBUGINFOD_URLS").run().with_status(0);
    Core::open(&path, &OpenOptions::default(), CACHE.get_or_init(ModuleCache::default)).unwrap()
}

pub(crate) fn python_lines(stack: &Stack) -> Vec<Line> {
    (stack.entries.iter().map(|entry| entry.frame.clone()).filter(|frame| frame.is_python()))
        .map(|frame| (frame.function.unwrap(), frame.file.unwrap(), frame.line.unwrap_or(0)))
        .collect()
}
