//! Every runtime is found, and every launch gives exactly one record.

mod containers;
mod exclusions;
mod files;
mod processes;
mod ps;

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use acctrace_tests::{CommandExt as _, Finished, Running, Runtime, Workshop, acctrace};
use nix::sys::signal::Signal;
use serde_json::Value;

/// Debian's, which has pyopencl.
const PYTHON: &str = "/usr/bin/python3";

/// A host-wide trace meets the processes of every other test, so it waits until it is alone.
static HOST: RwLock<()> = RwLock::new(());

enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

/// The `lives` program and a stand-in for it to load.
struct Fixture {
    workshop: Workshop,
    program: PathBuf,
    library: PathBuf,
    kernel: String,
    _turn: Turn,
}

impl Fixture {
    fn new() -> Self {
        Self::with(Turn::Shared { _guard: HOST.read().unwrap_or_else(PoisonError::into_inner) })
    }

    fn host_wide() -> Self {
        Self::with(Turn::Alone { _guard: HOST.write().unwrap_or_else(PoisonError::into_inner) })
    }

    fn with(_turn: Turn) -> Self {
        let workshop = Workshop::default();
        let (program, library) =
            (workshop.program("lives", Runtime::None), workshop.cuda_stand_in());
        let kernel = format!("acctrace_test_{}", std::process::id());
        Self { workshop, program, library, kernel, _turn }
    }

    /// Adds the steps of `lives`. `LIB` is the stand-in, and `DIR` its folder.
    fn with_steps(&self, mut command: Command, steps: &str) -> Command {
        let folder = self.workshop.path("");
        let steps = steps.replace("DIR", "\0").replace("LIB", self.library.to_str().unwrap());
        command.args(steps.replace('\0', folder.to_str().unwrap()).split_whitespace());
        command.env("KERNEL", &self.kernel);
        command
    }

    fn lives(&self, steps: &str) -> Command {
        self.with_steps(Command::new(&self.program), steps)
    }

    /// `acctrace trace -- lives STEPS`.
    fn traced(&self, steps: &str) -> Command {
        let mut command = trace(&[]);
        command.launching(&self.program, &[]);
        self.with_steps(command, steps)
    }

    /// A copy of the stand-in, which is another file.
    fn copy(&self, name: impl AsRef<std::path::Path>) -> PathBuf {
        let path = self.workshop.path("").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(&self.library, &path).unwrap();
        path
    }

    /// The pid of each launch of this test's kernel, in order of pid.
    fn launchers(&self, run: &Finished) -> Vec<u32> {
        let launches = run.each("launch", "");
        let own = launches.iter().filter(|launch| launch["kernel"] == self.kernel);
        let mut pids: Vec<_> = own.map(pid_in).collect();
        pids.sort();
        pids
    }

    #[track_caller]
    fn assert_counts(&self, run: &Finished, loads: usize, launches: usize) {
        let counts = (run.each("runtime_load", "").len(), self.launchers(run).len());
        assert_eq!(counts, (loads, launches), "{}{}", run.stdout, run.stderr);
        assert_eq!(run.each("launch", "").len(), launches);
        assert_eq!(run.each("warning", ""), Vec::<Value>::new());
    }
}

fn trace(options: &[&str]) -> Command {
    let mut command = acctrace(&["trace", "--json"]);
    command.args(options);
    command
}

fn pid_in(record: &Value) -> u32 {
    record["pid"].as_u64().unwrap() as u32
}

/// Starts a program, and waits for its first `wait`.
fn waiting(command: &mut Command) -> Running {
    let mut target = command.start();
    target.expect("ready");
    target
}

/// Starts acctrace, and waits for its probes.
fn watching(command: &mut Command) -> Running {
    let mut tracer = command.start();
    tracer.expect_record("ready");
    tracer
}

/// Other users of the host may load runtimes too.
fn expect_load(tracer: &mut Running, pid: u32) -> Value {
    std::iter::repeat_with(|| tracer.expect_record("runtime_load"))
        .find(|load| load["pid"] == pid)
        .unwrap()
}

fn interrupt(mut tracer: Running) -> Finished {
    tracer.signal(Signal::SIGINT);
    tracer.finish().with_status(0)
}

/// Traces a waiting target with `-p` until it ends.
fn trace_to_the_end(mut target: Running, pid: u32) -> Finished {
    let mut tracer = watching(&mut trace(&["-p", &pid.to_string()]));
    target.finish().with_status(0);
    tracer.finish().with_status(0)
}

/// Whether the process has a private copy of some code, as any probe in it would make.
fn has_probes(pid: u32) -> bool {
    let smaps = fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap();
    let code = smaps.split(" r-xp ").skip(1);
    let mut copied =
        code.filter_map(|rest| rest.split_once("Anonymous:")?.1.split_whitespace().next());
    smaps.contains("[uprobes]") || copied.any(|kilobytes| kilobytes != "0")
}
