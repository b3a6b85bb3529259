//! Each case beside its peer, in one run. docs/benchmarks.md describes the method.

mod cases;
mod peers;
mod survey;
mod report;

use std::path::Path;

use acctrace_tests::{NVIDIA_DRIVERS, Runtime, Workshop};
use anyhow::Result;
use xshell::Shell;

use self::cases::Bench;
use crate::{build_release, install};

pub(crate) fn set_up_and_run(shell: &Shell) -> Result<()> {
    install::apt(shell, &["gcc", "libc6-dev", "bpftrace", "gdb"])?;
    install::apt(shell, report::PACKAGES)?;
    install::nvidia_drivers(shell)?;
    let binary = build_release(shell)?;
    install::run_as_root(
        &std::env::current_exe()?,
        &["bench".as_ref(), "--binary".as_ref(), binary.as_ref()],
    )
}

pub(crate) fn run(binary: &Path) -> Result<()> {
    println!(
        "| case | acctrace | peer | result | target | |\n| --- | --- | --- | --- | --- | --- |"
    );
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
    survey::rows(binary).into_iter().for_each(print);
    Ok(())
    report::run(binary, print)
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
        if met { "met" } else { "MISSED" }
    );
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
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
        let pairs: Vec<_> = (0..rounds).map(|_| round()).collect();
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
