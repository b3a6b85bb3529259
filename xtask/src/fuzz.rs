//! Runs the targets of `fuzz` under libFuzzer, one after another.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::dependencies_folder;
use anyhow::{Context as _, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::{install, target_folder};

const CARGO_FUZZ: &str = "0.13.2";
const TRIPLE: &str = "x86_64-unknown-linux-gnu";
/// Above what the parsers' own limits allow for a small input. docs/limits.md has those.
const LIMITS: [&str; 3] = ["-rss_limit_mb=2048", "-malloc_limit_mb=1024", "-timeout=20"];

#[derive(clap::Args)]
pub(crate) struct Fuzz {
    /// Only these targets
    targets: Vec<String>,
    /// For each target
    #[arg(long, default_value_t = 180, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub(crate) fn run(shell: &Shell, Fuzz { targets: chosen, seconds }: Fuzz) -> Result<()> {
    install_tools(shell)?;
    let cargo_fuzz = install_cargo_fuzz(shell)?;
    let listed = cmd!(shell, "{cargo_fuzz} fuzz list").quiet().read()?;
    let all = Vec::from_iter(listed.lines().map(String::from));
    if let Some(unknown) = chosen.iter().find(|name| !all.contains(name)) {
        bail!("there is no target '{unknown}'; choose from {}", all.join(", "));
    }
    let folder = target_folder().join("fuzz");
    // The parsers are safe Rust, so the checks of a debug build find what a sanitizer would.
    cmd!(shell, "{cargo_fuzz} fuzz build --dev --sanitizer none --features libfuzzer")
        .arg("--target-dir")
        .arg(&folder)
        .envs([("CARGO_PROFILE_DEV_OPT_LEVEL", "1"), ("CARGO_PROFILE_DEV_LTO", "off")])
        .run()?;

    println!("\n{:<18}{:>12}{:>8}  findings", "target", "runs", "edges");
    let mut failed = 0;
    for target in if chosen.is_empty() { all } else { chosen } {
        let (log, is_clean) = fuzz(shell, &folder, &target, seconds)?;
        let text = String::from_utf8_lossy(&shell.read_binary_file(&log)?).into_owned();
        let [runs, edges] =
            ["stat::number_of_executed_units:", " cov:"].map(|it| last_after(&text, it));
        let findings = if is_clean { "0".into() } else { format!("1, see {}", log.display()) };
        println!("{target:<18}{runs:>12}{edges:>8}  {findings}");
        failed += u32::from(!is_clean);
    }
    ensure!(failed == 0, "{failed} of the targets failed");
    Ok(())
}

/// Those that make the seeds.
pub(crate) fn install_tools(shell: &Shell) -> Result<()> {
    install::apt(shell, &["gdb"])?;
    install::device_compilers(shell).and_then(|()| install::cuda_gdb(shell))
}

fn install_cargo_fuzz(shell: &Shell) -> Result<PathBuf> {
    let root = dependencies_folder().join(format!("cargo-fuzz-{CARGO_FUZZ}"));
    let program = root.join("bin/cargo-fuzz");
    if !program.exists() {
        cmd!(
            shell,
            "cargo install cargo-fuzz --locked --debug --version {CARGO_FUZZ} --root {root}"
        )
        .run()?;
    }
    Ok(program)
}

/// Returns the log, and whether nothing was found. libFuzzer ends at its first finding.
fn fuzz(shell: &Shell, folder: &Path, target: &str, seconds: u32) -> Result<(PathBuf, bool)> {
    let own = folder.join("runs").join(target);
    let [corpus, log] = ["corpus", "log"].map(|name| own.join(name));
    shell.create_dir(&corpus)?;
    // A target that dies leaves its temporary files behind.
    let temporary = shell.create_temp_dir()?;
    let status = Command::new(folder.join(TRIPLE).join("debug").join(target))
        .arg(&corpus)
        .args(LIMITS)
        .args([&format!("-max_total_time={seconds}"), "-print_final_stats=1"])
        .env("ACCTRACE_FUZZ_SEEDS", &corpus)
        .env("TMPDIR", temporary.path())
        .current_dir(&own)
        .stderr(File::create(&log)?)
        .status()
        .with_context(|| format!("cannot start the target {target}"))?;
    Ok((log, status.success()))
}

fn last_after<'a>(log: &'a str, label: &str) -> &'a str {
    log.rsplit_once(label).and_then(|(_, rest)| rest.split_whitespace().next()).unwrap_or("-")
}
