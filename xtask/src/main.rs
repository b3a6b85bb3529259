//! `cargo xtask`: each task installs what it needs.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a command")]

mod bench;
mod ebpf;
mod fuzz;
mod hardware;
mod install;
mod pythons;
mod tiers;
mod viewers;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build acctrace and stop a matrix product at its launch
    Demo,
    /// Run every tier of tests, or those named
    Test { tiers: Vec<String> },
    /// Run rustfmt, clippy and ruff on all code
    Lint,
    /// Rebuild the committed BPF object
    Ebpf {
        /// Change nothing, and fail if the committed object is stale
        #[arg(long)]
        check: bool,
    },
    /// Run each parser, or those named, under libFuzzer
    Fuzz(fuzz::Fuzz),
    /// Make a folder that checks acctrace on a machine with an NVIDIA GPU
    HardwareBundle {
        /// Pack a debug build, whose timings mean little
        #[arg(long)]
        debug: bool,
    },
    /// Measure acctrace beside bpftrace, gdb and lldb
    Bench {
        /// Only these parts
        parts: Vec<bench::Part>,
        /// Measure this binary, with no set-up. This is how the task runs itself as root.
        #[arg(long, hide = true)]
        binary: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let result = run(Task::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    ExitCode::from(u8::from(result.is_err()))
}

fn run(task: Task) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(root());
    match task {
        Task::Demo => demo(&shell),
        Task::Test { tiers } => tiers::run(&shell, &tiers),
        Task::Lint => lint(&shell),
        Task::Ebpf { check } => ebpf::rebuild(&shell, &ebpf::Toolchain::install(&shell)?, check),
        Task::Fuzz(arguments) => fuzz::run(&shell, arguments),
        Task::HardwareBundle { debug } => hardware::bundle(&shell, debug),
        Task::Bench { binary: None, .. } => bench::set_up_and_run(&shell),
        Task::Bench { binary: Some(binary), parts } => bench::run(&binary, &parts),
    }
}

fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn build_release(shell: &Shell) -> Result<PathBuf> {
    cmd!(shell, "cargo build --locked --release").run()?;
    Ok(target_folder().join("release/acctrace"))
}

fn demo(shell: &Shell) -> Result<()> {
    install::apt(shell, install::POCL)?;
    let acctrace = build_release(shell)?;
    install::run_as_root(&acctrace, &["demo".as_ref()])
}

fn lint(shell: &Shell) -> Result<()> {
    if cmd!(shell, "cargo clippy --version").quiet().read().is_err() {
        cmd!(shell, "rustup component add clippy rustfmt").run()?;
    }
    cmd!(shell, "cargo fmt --all --check").run()?;
    let ruff = install::ruff(shell)?;
    cmd!(shell, "{ruff} check --no-cache tests").run()?;
    cmd!(shell, "{ruff} format --no-cache --check tests").run()?;
    let fuzz = "--features=acctrace-fuzz/targets";
    cmd!(shell, "cargo clippy --locked --workspace --all-targets {fuzz} -- -D warnings").run()?;
    Ok(ebpf::Toolchain::install(shell)?
        .cargo(shell, "clippy")
        .args(["--", "-D", "warnings"])
        .run()?)
}
