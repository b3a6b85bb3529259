//! `cargo xtask`: each task installs what it needs.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a command")]

mod bench;
mod chaos;
mod dist;
mod ebpf;
mod fuzz;
mod hardware;
mod install;
mod pythons;
mod soak;
mod tiers;
mod viewers;
mod vm;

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
    /// Rebuild the committed BPF objects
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
    /// Build a .deb and a tarball in target/dist
    Dist {
        /// Also install the last commit with 'cargo install --git', and run its demo
        #[arg(long)]
        try_cargo_install: bool,
    },
    /// Run the core end-to-end tests on Debian's kernels 6.1 and 6.12, under QEMU
    Vm(vm::Vm),
    /// Kill, stop and starve acctrace at random moments, and check its target
    Chaos(chaos::Chaos),
    /// Run the daemon under churn and bursts, and check its memory and its counts
    Soak(soak::Soak),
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
        Task::Dist { try_cargo_install: false } => dist::build(&shell),
        Task::Dist { .. } => dist::build(&shell).and_then(|()| dist::check_cargo_install(&shell)),
        Task::Vm(vm) => vm::install(&shell).and_then(|()| vm.run(&shell)),
        Task::Chaos(chaos) => chaos.run(&shell),
        Task::Soak(soak) => soak.run(&shell),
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

fn build_release_with_mock(shell: &Shell) -> Result<PathBuf> {
    cmd!(shell, "cargo build --locked --release --package acctrace-mock").run()?;
    build_release(shell)
}

/// Runs this task again as root, with `--binary`.
fn measure_release(shell: &Shell) -> Result<()> {
    let binary = ["--binary".into(), build_release_with_mock(shell)?.into()];
    let again = Vec::from_iter(std::env::args_os().skip(1).chain(binary));
    install::run_as_root(
        &std::env::current_exe()?,
        &Vec::from_iter(again.iter().map(AsRef::as_ref)),
    )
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
