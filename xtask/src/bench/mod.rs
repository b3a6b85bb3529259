//! Each case beside its peer, in one run. docs/benchmarks.md describes the method.

mod cases;
mod cuda_core;
mod daemon;
mod details;
mod device;
mod fallback;
mod memory;
mod peers;
mod remote;
mod report;
mod stall;
mod survey;

use std::path::Path;

use acctrace_tests::{NVIDIA_DRIVERS, Runtime, Workshop};
use anyhow::Result;
use clap::ValueEnum as _;
use xshell::Shell;

use self::cases::Bench;
pub(crate) use self::memory::resident_megabytes;
use crate::{install, measure_release};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    Launches,
    Details,
    Device,
    CudaCore,
    Daemon,
    Fallback,
    Survey,
    Remote,
    Report,
    Stall,
}

pub(crate) fn set_up_and_run(shell: &Shell) -> Result<()> {
    install::apt(
        shell,
        &[&["gcc", "libc6-dev", "bpftrace", "gdb", "gdbserver"], install::POCL, report::PACKAGES]
            .concat(),
    )?;
    install::nvidia_drivers(shell)?;
    stall::install(shell)?;
    install::device_compilers(shell)?;
    install::cuda_gdb(shell)?;
    measure_release(shell)
}

pub(crate) fn run(binary: &Path, chosen: &[Part]) -> Result<()> {
    println!(
        "| case | acctrace | peer | result | target | |\n| --- | --- | --- | --- | --- | --- |"
    );
    for part in
        Part::value_variants().iter().filter(|part| chosen.is_empty() || chosen.contains(part))
    {
        match part {
            Part::Launches => launches(binary),
            Part::Details => details::run(binary, print),
            Part::Device => device::run(binary, print),
            Part::CudaCore => cuda_core::rows(binary).into_iter().for_each(print),
            Part::Daemon => daemon::run(binary, print),
            Part::Fallback => fallback::rows(binary).into_iter().for_each(print),
            Part::Survey => survey::rows(binary).into_iter().for_each(print),
            Part::Remote => remote::rows(binary).into_iter().for_each(print),
            Part::Report => report::run(binary, print)?,
            Part::Stall => stall::run(binary, print)?,
        }
    }
    Ok(())
}

fn launches(binary: &Path) {
    for (driver, most) in NVIDIA_DRIVERS.into_iter().zip([1.15, 0.4]) {
        let workshop = Workshop::default();
        let burst = workshop.program("launch_burst", Runtime::Nvidia(driver));
        let bench = Bench { binary, workshop: &workshop, driver, burst };
        print(bench.recorded_launch(most));
        print(bench.unmatched_launch());
        if driver == NVIDIA_DRIVERS[1] {
            print(bench.system_calls());
            print(bench.flat_out());
            print(bench.interrupt());
        }
    }
}

struct Row {
    case: String,
    ours: String,
    peer: String,
    result: String,
    target: String,
    met: bool,
}

fn print(Row { case, ours, peer, result, target, met }: Row) {
    println!(
        "| {case} | {ours} | {peer} | {result} | {target} | {} |",
        if target.is_empty() {
            ""
        } else if met {
            "met"
        } else {
            "MISSED"
        }
    );
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Medians over rounds that each measure both sides, so that drift hits both alike.
struct Paired {
    ours: f64,
    peer: f64,
    ratio: f64,
}

impl Paired {
    fn measure(rounds: usize, mut round: impl FnMut() -> (f64, f64)) -> Self {
        Self::of(&Vec::from_iter((0..rounds).map(|_| round())))
    }

    fn of(pairs: &[(f64, f64)]) -> Self {
        Self {
            ours: median(pairs.iter().map(|pair| pair.0)),
            peer: median(pairs.iter().map(|pair| pair.1)),
            ratio: median(pairs.iter().map(|pair| pair.0 / pair.1)),
        }
    }
}

/// The count and the nanoseconds for each, as a measuring program prints them.
fn measured(text: &str) -> (u64, f64) {
    let figures = text.lines().find_map(|line| line.strip_prefix("measured ")?.split_once(' '));
    let (count, each) = figures.unwrap_or_else(|| panic!("nothing was measured:\n{text}"));
    (count.parse().unwrap(), each.parse().unwrap())
}
