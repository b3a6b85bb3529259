//! The daemon under churn and under bursts that it cannot take.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use acctrace_tests::{Daemon, Job, wait_until};
use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use xshell::Shell;

use crate::{bench::resident_megabytes, install, measure_release};

const CYCLE: Duration = Duration::from_secs(15);
/// After it the daemon has gone to sleep, and has let go of the ring's pages.
const QUIET: Duration = Duration::from_secs(3);
const CHURNERS: usize = 2;
const LIFE_PERIOD: Duration = Duration::from_millis(100);
/// Of each of two processes. The ring holds about 110,000.
const BURST: u64 = 150_000;
const MAX_GROWTH_MB: f64 = 1.0;

#[derive(clap::Args)]
pub(crate) struct Soak {
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Use this acctrace, with no set-up. It takes root
    #[arg(long)]
    binary: Option<PathBuf>,
}

#[derive(Default)]
struct Made {
    launches: AtomicU64,
    processes: AtomicU64,
}

impl Soak {
    pub(crate) fn run(&self, shell: &Shell) -> Result<()> {
        match &self.binary {
            Some(binary) => soak(&binary.canonicalize()?, self.minutes),
            None => {
                install::apt(shell, &["gcc", "libc6-dev"]).and_then(|()| measure_release(shell))
            }
        }
    }
}

fn soak(binary: &Path, minutes: u32) -> Result<()> {
    let mut daemon = Daemon::of_binary(binary);
    daemon.configure("");
    daemon.start();
    let (mut bursters, made) = ([(); 2].map(|()| daemon.start_job()), Made::default());
    let (started, mut samples) = (Instant::now(), Vec::new());
    println!("| minute | processes | made | recorded | lost | resident | descriptors |");
    for cycle in 0.. {
        // Where it keeps up with the bursts, only a stop takes it past its capacity.
        churn_and_burst(&daemon, &mut bursters, &made, cycle % 2 == 1);
        thread::sleep(QUIET);
        let resident = resident_megabytes(daemon.pid());
        let descriptors = fs::read_dir(format!("/proc/{}/fd", daemon.pid()))?.count();
        samples.push((resident, descriptors));
        let [recorded, lost] =
            ["acctrace_launches_total", r#"acctrace_lost_total{cause="buffer_full"}"#]
                .map(|it| daemon.metric(it) as u64);
        let (launches, processes) = (made.launches.load(SeqCst), made.processes.load(SeqCst));
        let minute = started.elapsed().as_secs_f64() / 60.0;
        let is_over = minute >= minutes.into();
        if cycle % 8 == 0 || is_over {
            println!(
                "| {minute:.0} | {processes} | {launches} | {recorded} | {lost} | {resident:.1} MB \
                 | {descriptors} |"
            );
        }
        if is_over {
            ensure!(recorded + lost == launches, "recorded and lost launches are not those made");
            ensure!(lost > 0, "no burst went past the daemon's capacity");
            break;
        }
    }
    // The first third fills the state folder, whose index is in memory.
    let third = samples.len() / 3;
    let [middle, last] = [&samples[third..2 * third], &samples[2 * third..]].map(|samples| {
        let resident = crate::bench::median(samples.iter().map(|sample| sample.0));
        (resident, samples.iter().map(|sample| sample.1).min())
    });
    println!("resident: {:.1} MB in the middle third, {:.1} MB in the last", middle.0, last.0);
    ensure!(last.0 - middle.0 < MAX_GROWTH_MB, "the daemon's memory grows");
    ensure!(last.1 <= middle.1, "the daemon's descriptors grow");
    Ok(())
}

fn churn_and_burst(daemon: &Daemon, bursters: &mut [Job], made: &Made, stops_daemon: bool) {
    let (is_over, program, pid) = (AtomicBool::new(false), &daemon.job, daemon.nix_pid());
    let churn = || {
        while !is_over.load(SeqCst) {
            let mut job = Job::start(&mut Command::new(program));
            wait_until("it has probes", || job.has_probe());
            let number = made.processes.fetch_add(1, SeqCst);
            job.perform(&[&format!("launch brief_{number} 50 0"), "sync 0"]);
            made.launches.fetch_add(50, SeqCst);
            // Every other one is killed.
            number.is_multiple_of(2).then(|| job.finish().with_status(0));
            thread::sleep(LIFE_PERIOD);
        }
    };
    thread::scope(|scope| {
        (0..CHURNERS).for_each(|_| _ = scope.spawn(churn));
        thread::sleep((CYCLE - QUIET) / 2);
        let _ = stops_daemon.then(|| kill(pid, Signal::SIGSTOP));
        bursters.iter_mut().for_each(|job| job.send(&format!("launch burst {BURST} 0")));
        bursters.iter_mut().for_each(|job| drop(job.expect("done")));
        made.launches.fetch_add(BURST * bursters.len() as u64, SeqCst);
        let _ = kill(pid, Signal::SIGCONT);
        thread::sleep((CYCLE - QUIET) / 2);
        is_over.store(true, SeqCst);
    });
}
