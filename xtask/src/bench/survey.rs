//! Finding the few accelerator processes among many.

use std::{path::Path, process::Command, time::Instant};

use acctrace_tests::{CommandExt as _, Runtime, Service, Workshop, acctrace_at};
use nix::sys::signal::Signal;

use super::{Paired, Row, median};

const PROCESSES: usize = 2000;
const USERS: usize = 8;
const ROUNDS: usize = 11;
const TARGET_MS: f64 = 200.0;
const GREP: &str = r"grep -lE 'libcuda\.so|libamdhip64\.so|libOpenCL\.so' /proc/[0-9]*/maps";

pub(super) fn rows(binary: &Path) -> [Row; 2] {
    let workshop = Workshop::default();
    let steps = workshop.program("steps", Runtime::CudaStandIn);
    let users: Vec<_> = (0..USERS).map(|_| Service::start(&steps, &[":wait"])).collect();
    let assert_all_found = |output: &str, before: &str, after: char| {
        assert!(
            users.iter().all(|user| output.contains(&format!("{before}{}{after}", user.pid())))
        );
    };
    let until_ready = || {
        let started = Instant::now();
        let mut tracer = acctrace_at(binary, &["trace", "--json"]).start();
        tracer.expect_record("ready");
        let elapsed = milliseconds_since(started);
        tracer.signal(Signal::SIGINT);
        assert_all_found(&tracer.finish().stdout, "\"pid\":", ',');
        elapsed
    };
    // Loading the BPF programs and placing the probes take the same time on an empty host.
    let without_crowd = median((0..ROUNDS).map(|_| until_ready()));

    // Each reports once it has been executed, so that none is still starting.
    let crowd = format!(
        "for _ in $(seq {}); do sh -c 'echo up; exec sleep 600' & done; wait",
        PROCESSES - USERS
    );
    let mut crowd = Command::new("sh").args(["-c", &crowd]).start();
    (USERS..PROCESSES).for_each(|_| drop(crowd.expect("up")));

    let time = |command: &mut Command, before, after| {
        let started = Instant::now();
        let output = command.output().unwrap();
        let elapsed = milliseconds_since(started);
        assert_all_found(&String::from_utf8_lossy(&output.stdout), before, after);
        elapsed
    };
    let grep = || time(Command::new("sh").args(["-c", GREP]), "/proc/", '/');
    let listing = Paired::measure(ROUNDS, || {
        (time(&mut acctrace_at(binary, &["ps", "--json"]), "\"pid\":", ','), grep())
    });
    let tracing = Paired::measure(ROUNDS, || (until_ready() - without_crowd, grep()));
    [row("`ps`", listing), row("the scan that starts a host-wide `trace`", tracing)]
}

fn row(what: &str, Paired { ours, peer, ratio }: Paired) -> Row {
    Row {
        case: format!("{what}, {USERS} users among {PROCESSES} processes"),
        ours: format!("{ours:.0} ms"),
        peer: format!("grep over /proc/*/maps: {peer:.0} ms"),
        result: format!("{ratio:.2}×"),
        target: format!("{TARGET_MS} ms"),
        met: ours < TARGET_MS,
    }
}

fn milliseconds_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1000.0
}
