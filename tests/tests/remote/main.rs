//! Both targets in real gdb and lldb, in a scripted client, and in VS Code's test client.

mod accelerator;
mod access;
mod editor;
mod gdb;
mod lldb;
mod scripted;

use std::{fs, path::PathBuf, process::Command};

use acctrace_tests::{
    CommandExt as _, Running, Runtime, Service, Workshop, acctrace, device_code::LLVM, line_of,
    program_source,
};
use serde_json::Value;

const KERNELS: &str = "device/conformance.cl";
const CUDA_KERNELS: &str = "device/conformance.cu";
/// What the PoCL program prints once it has checked the product.
const IS_RIGHT: &str = "matmul is right";

/// An acctrace that serves.
struct Served {
    acctrace: Running,
    /// Its `serving` record.
    at: Value,
}

impl Served {
    fn start(command: &mut Command) -> Self {
        let mut acctrace = command.start();
        Self { at: acctrace.expect_record("serving"), acctrace }
    }

    fn attached(service: &Service, options: &[&str]) -> Self {
        let pid = service.pid().to_string();
        Self::start(acctrace(&["attach", &pid, "--json"]).args(options))
    }

    fn field(&self, name: &str) -> &str {
        self.at[name].as_str().unwrap()
    }

    fn gdb_command(&self, commands: &[&str]) -> Command {
        let mut gdb = Command::new("sh");
        gdb.args(["-c", r#"exec gdb "$@" 2>&1"#, "gdb", "-nx", "-batch", "-x", self.field("gdb")]);
        gdb.args(commands.iter().flat_map(|each| ["-ex", each])).env_remove("DEBUGINFOD_URLS");
        gdb
    }

    /// With its errors.
    fn gdb(&self, commands: &[&str]) -> String {
        self.gdb_command(commands).run().stdout
    }

    /// It stops at the first command that fails.
    fn lldb(&self, commands: &[&str]) -> String {
        let mut lldb = Command::new(format!("lldb-{LLVM}"));
        lldb.args(["-x", "-b", "-s", self.field("lldb")]).env_remove("DEBUGINFOD_URLS");
        lldb.args(commands.iter().flat_map(|each| ["-o", each])).run().with_status(0).stdout
    }

    /// Returns the output of acctrace and its command.
    #[track_caller]
    fn assert_detached(mut self, reason: &str) -> String {
        let finished = self.acctrace.finish().with_status(0);
        assert_eq!(finished.each("detach", "/reason"), [reason]);
        assert!(!fs::exists(self.field("gdb")).unwrap());
        finished.stdout
    }
}

/// A matrix product on the real PoCL.
struct Product {
    workshop: Workshop,
    program: PathBuf,
}

impl Product {
    fn new() -> Self {
        let workshop = Workshop::default();
        Self {
            program: workshop.program_with("device/conformance", Runtime::Pocl, &["-O0"]),
            workshop,
        }
    }

    fn arguments() -> [String; 2] {
        [program_source(KERNELS).display().to_string(), "matmul".into()]
    }

    fn served(&self) -> Served {
        let mut command = acctrace(&["--break-on-launch", "matmul", "--device-debug", "--json"]);
        command.args(["--serve", "0"]).env("POCL_CACHE_DIR", self.workshop.path("cache"));
        Served::start(command.arg("--").arg(&self.program).args(Self::arguments()))
    }
}

/// Its threads call `exercise` all the time, and check what it returns.
fn busy_service(workshop: &Workshop, threads: &str) -> Service {
    Service::start(&workshop.program("debugger/counted", Runtime::CudaStandIn), &[threads, "0"])
}

/// With the faulting `FILE:LINE`.
fn cuda_core(workshop: &Workshop) -> (PathBuf, String) {
    (workshop.faulted_cuda_core(), place(CUDA_KERNELS, "in product"))
}

/// `FILE:LINE`.
fn place(program: &str, marker: &str) -> String {
    format!("{}:{}", program.rsplit('/').next().unwrap(), line_of(program, marker))
}

#[track_caller]
fn assert_in_order(output: &str, parts: &[&str]) {
    parts.iter().fold(output, |rest, part| match rest.split_once(part) {
        Some((_, rest)) => rest,
        None => panic!("{part:?} is not in its place in:\n{output}"),
    });
}
