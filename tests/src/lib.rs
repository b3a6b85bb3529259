//! The harness of the end-to-end tests and the benchmarks.

mod amd_gpu;
mod build;
pub mod chaos;
mod container;
pub mod cuda_cores;
mod cuda_gpu;
mod daemon;
pub mod device_code;
mod mock;
mod processes;
mod prompt;
pub mod pythons;
mod random;
mod records;
mod running;
mod service;
mod simulated;
mod terminal;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

pub use amd_gpu::{AmdCores, AmdGpu};
pub use build::{
    NVIDIA_DRIVERS, OLDEST_NVIDIA_DRIVER, Runtime, Workshop, dbgapi_folder, dependencies_folder,
    fleet_folder, frameworks_folder, nvidia_folder,
};
pub use container::Container;
pub use cuda_gpu::CudaGpu;
pub use daemon::{Daemon, Job, as_user, http_get};
pub use mock::Mock;
pub use processes::children_of;
pub use prompt::Prompt;
pub use random::Random;
pub use records::{of_type, summary};
pub use running::{Finished, Running};
pub use service::{Service, assert_stops_service_at_matmul};
pub use terminal::Terminal;

/// What `--device-debug` would set, for a program that acctrace does not start.
pub const POCL_DEBUG_SETTINGS: [(&str, &str); 3] = [
    ("POCL_EXTRA_BUILD_FLAGS", "-g -cl-opt-disable -cl-kernel-arg-info"),
    ("POCL_WORK_GROUP_METHOD", "loops"),
    ("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1"),
];

/// Only a hang takes this long. No test depends on anything being quick.
fn patience() -> Duration {
    let slowness = env::var("ACCTRACE_SLOWNESS").ok().and_then(|factor| factor.parse().ok());
    Duration::from_secs(90) * slowness.unwrap_or(1)
}

/// The binary under test: the one beside this test's own.
pub fn binary() -> PathBuf {
    let beside = || Some(env::current_exe().ok()?.parent()?.parent()?.join("acctrace"));
    let path = env::var_os("ACCTRACE_BINARY").map(PathBuf::from).or_else(beside).unwrap();
    assert!(path.exists(), "{} is not built; run 'cargo xtask test'", path.display());
    path
}

pub fn acctrace(arguments: &[&str]) -> Command {
    acctrace_at(&binary(), arguments)
}

pub fn acctrace_at(binary: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("env");
    // The tests may run under nohup, which acctrace would respect.
    command.arg("--default-signal").arg(binary);
    // The tests may run under sudo, but their commands are root's.
    command.args(arguments).env_remove("SUDO_UID").env_remove("DEBUGINFOD_URLS");
    // The host may have a daemon of its own.
    command.env("ACCTRACE_SOCKET", "none");
    command
}

/// `acctrace --json --batch` with one pattern and these commands. The target is yet to be added.
pub fn batch(pattern: &str, commands: &[&str]) -> Command {
    let mut command = acctrace(&["--break-on-launch", pattern, "--json", "--batch"]);
    command.args(commands.iter().flat_map(|each| ["--ex", each]));
    command
}

pub trait CommandExt {
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Finished {
        self.start().finish()
    }

    /// Adds `-p PID`.
    fn on(&mut self, target: &Running) -> &mut Self;

    /// Adds `-- PROGRAM ARGUMENTS`.
    fn launching(&mut self, program: &Path, arguments: &[&str]) -> &mut Self;
}

impl CommandExt for Command {
    fn start(&mut self) -> Running {
        Running::start(self)
    }

    fn on(&mut self, target: &Running) -> &mut Self {
        self.args(["-p", &target.pid().to_string()])
    }

    fn launching(&mut self, program: &Path, arguments: &[&str]) -> &mut Self {
        self.arg("--").arg(program).args(arguments)
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < patience(), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn program_source(name: &str) -> PathBuf {
    build::sources().join("programs").join(name)
}

/// The number of the one line of a program that has `marker`.
pub fn line_of(program: &str, marker: &str) -> usize {
    let source = std::fs::read_to_string(build::sources().join("programs").join(program)).unwrap();
    let mut lines = (1..).zip(source.lines()).filter(|(_, line)| line.contains(marker));
    let (number, _) = lines.next().expect("no line has the marker");
    assert!(lines.next().is_none(), "several lines have the marker");
    number
}

/// How many of a library's exports launch kernels, going by their names alone.
pub fn exported_launch_functions(library: &Path) -> usize {
    let symbols =
        Command::new("nm").args(["-D", "--defined-only"]).arg(library).run().with_status(0).stdout;
    symbols
        .lines()
        .filter(|line| {
            line.contains(" T ") && line.contains("Launch") && !line.contains("HostFunc")
        })
        .count()
}
