//! What the daemon costs its host, and a process that launches flat out.

use std::{
    fs,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use acctrace_tests::{CommandExt as _, Daemon, Job, wait_until};
use nix::{time::clock_getcpuclockid, unistd::Pid};

use super::{Paired, Row, measured, resident_megabytes};

const IDLE_TIME: Duration = Duration::from_secs(60);
const SETTLING_TIME: Duration = Duration::from_secs(8);
const RATE: u64 = 100_000;
const PACED_SECONDS: u64 = 20;
const FLAT_SECONDS: u64 = 30;
const PROCESSES: usize = 200;
const SHORT_LIVES: usize = 10_000;
/// Enough to fill the state folder, whose index is in memory.
const FIRST_SHORT_LIVES: usize = 2500;

pub(super) fn run(binary: &Path, print: impl Fn(Row)) {
    let start = |config| {
        let mut daemon = Daemon::of_binary(binary);
        daemon.configure(config);
        daemon.start();
        daemon
    };
    idle(&start("")).into_iter().for_each(&print);
    print(paced(&start("")));
    print(crowded(&start("")));
    print(flat_out(&start("watch = 'budget'")));
    churn(&start("")).into_iter().for_each(&print);
}

/// The percent of a core that each process takes during `work`.
fn load<const N: usize>(pids: [u32; N], work: impl FnOnce()) -> [f64; N] {
    let clock = |pid| clock_getcpuclockid(Pid::from_raw(pid as i32)).unwrap();
    let used = || pids.map(|pid| Duration::from(clock(pid).now().unwrap()).as_secs_f64());
    let (before, started) = (used(), Instant::now());
    work();
    let (after, seconds) = (used(), started.elapsed().as_secs_f64());
    std::array::from_fn(|index| (after[index] - before[index]) / seconds * 100.0)
}

fn at_most(case: &str, (ours, most): (f64, f64), unit: &str, peer: Option<f64>) -> Row {
    let shown = |value: f64| format!("{value:.*}{unit}", if value < 10.0 { 2 } else { 0 });
    Row {
        case: case.into(),
        ours: shown(ours),
        peer: peer.map_or("none".into(), |peer| format!("bpftrace: {}", shown(peer))),
        result: peer.map(|peer| format!("{:.2}×", ours / peer)).unwrap_or_default(),
        target: format!("at most {most}{unit}"),
        met: ours <= most,
    }
}

/// It prints a line for each launch, as the least that a recorder does.
fn bpftrace(daemon: &Daemon) -> acctrace_tests::Running {
    let library = daemon.workshop.cuda_stand_in();
    let probe = format!(
        r#"uprobe:{}:cuLaunchKernel {{ printf("%d %d %lx\n", nsecs, tid, arg0); }}"#,
        library.display()
    );
    let peer = Command::new("bpftrace").args(["-o", "/dev/null", "-e", &probe]).start();
    let has_probe = || {
        fs::read_dir(format!("/proc/{}/fd", peer.pid())).unwrap().flatten().any(|it| {
            fs::read_link(it.path()).is_ok_and(|it| it.to_string_lossy().contains("bpf-prog"))
        })
    };
    wait_until("bpftrace has started", has_probe);
    thread::sleep(Duration::from_secs(1));
    peer
}

fn idle(daemon: &Daemon) -> [Row; 2] {
    let mut jobs = [(); 8].map(|()| daemon.start_job());
    jobs.iter_mut().for_each(|job| job.perform(&["launch some 100 0", "sync 0"]));
    // The whole ring has then been used.
    jobs[0].perform(&[&format!("pace {RATE} 3")]);
    let peer = bpftrace(daemon);
    thread::sleep(SETTLING_TIME);
    let [ours, theirs] = load([daemon.pid(), peer.pid()], || thread::sleep(IDLE_TIME));
    [
        at_most(
            "resident memory, 8 idle processes",
            (resident_megabytes(daemon.pid()), 30.0),
            " MB",
            Some(resident_megabytes(peer.pid())),
        ),
        at_most("share of a core then", (ours, 0.1), "%", Some(theirs)),
    ]
}

fn paced(daemon: &Daemon) -> Row {
    let (mut job, command) = (daemon.start_job(), format!("pace {RATE} {PACED_SECONDS}"));
    let [ours] = load([daemon.pid()], || job.perform(&[&command]));
    daemon.history_when(job.pid(), |it| it["launches"] == RATE * PACED_SECONDS);
    let peer = bpftrace(daemon);
    // Under bpftrace the job may not keep its pace, and then takes longer.
    let command = format!("pace {RATE} {}", PACED_SECONDS / 4);
    let [theirs] = load([peer.pid()], || job.perform(&[&command]));
    at_most("share of a core at 100,000 launches a second", (ours, 5.0), "%", Some(theirs))
}

fn crowded(daemon: &Daemon) -> Row {
    let mut jobs = Vec::from_iter((0..PROCESSES).map(|_| daemon.start_job()));
    for some in jobs.chunks_mut(50) {
        some.iter_mut().for_each(|job| job.send("pace 400 1"));
        some.iter_mut().for_each(|job| drop(job.expect("done")));
    }
    thread::sleep(SETTLING_TIME);
    assert_eq!(daemon.metric("acctrace_launches_total"), 400.0 * PROCESSES as f64);
    at_most(
        "resident memory, 200 processes of 200 kernels",
        (resident_megabytes(daemon.pid()), 100.0),
        " MB",
        None,
    )
}

fn flat_out(daemon: &Daemon) -> Row {
    let slow_share = |job: &mut Job| {
        job.send(&format!("flat {FLAT_SECONDS}"));
        measured(&job.expect("measured")).1 * 100.0
    };
    let excluded = daemon.path("excluded");
    fs::copy(&daemon.job, &excluded).unwrap();
    let Paired { ours, peer, .. } = Paired::measure(3, || {
        (
            slow_share(&mut daemon.start_job()),
            slow_share(&mut Job::start(&mut Command::new(&excluded))),
        )
    });
    Row {
        case: "time lost by a thread that launches flat out".into(),
        ours: format!("{ours:.2}%"),
        peer: format!("excluded: {peer:.2}%"),
        result: format!("{:.2}% more", ours - peer),
        target: "at most 1%".into(),
        met: ours - peer <= 1.0,
    }
}

fn churn(daemon: &Daemon) -> [Row; 2] {
    const AT_ONCE: usize = 4;
    let (program, pid) = (&daemon.job, daemon.pid());
    let live = || {
        let mut job = Job::start(&mut Command::new(program));
        wait_until("it has probes", || job.has_probe());
        job.perform(&["launch brief 3 0", "sync 0"]);
        job.finish().with_status(0);
    };
    let after = |count: usize| {
        thread::scope(|scope| {
            (0..AT_ONCE).for_each(|_| _ = scope.spawn(|| (0..count / AT_ONCE).for_each(|_| live())))
        });
        thread::sleep(SETTLING_TIME);
        (resident_megabytes(pid), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
    };
    let (before, later) = (after(FIRST_SHORT_LIVES), after(SHORT_LIVES));
    [
        Row {
            case: "resident memory after 10,000 short-lived processes".into(),
            ours: format!("{:.1} MB", later.0),
            peer: format!("before: {:.1} MB", before.0),
            result: format!("{:+.1} MB", later.0 - before.0),
            target: "under 1 MB more".into(),
            met: later.0 - before.0 < 1.0,
        },
        Row {
            case: "descriptors then".into(),
            ours: later.1.to_string(),
            peer: format!("before: {}", before.1),
            result: String::new(),
            target: "no more".into(),
            met: later.1 <= before.1,
        },
    ]
}
