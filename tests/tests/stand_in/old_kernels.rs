//! Probes that cannot sleep, as on Linux 5.15.

use std::process::Command;

use acctrace_tests::{CommandExt as _, Daemon, Service, acctrace, assert_contains, batch};

use crate::built;

const SWITCH: (&str, &str) = ("ACCTRACE_NO_SLEEPABLE", "1");
const REASON: &str = "no thread can wait in this kernel's probes";

fn old(mut command: Command) -> Command {
    command.envs([SWITCH]);
    command
}

#[test]
fn a_trace_records_and_names_without_a_wait() {
    let (_workshop, steps) = built("steps");
    let mut target = Service::start(&steps, &["relu", ":wait", ":again=2", "matmul", ":wait"]);
    let mut tracer = old(acctrace(&["trace", "--json"])).on(&target).start();
    tracer.expect_record("ready");
    target.send("");
    let names = [(); 3].map(|()| tracer.expect_record("launch")["kernel"].take());
    assert_eq!(names, ["relu", "relu", "matmul"]);
    assert!(!target.is_traced());
    target.finish().with_status(0);
    let run = tracer.finish().with_status(0);
    assert_contains(&run.stderr, REASON);
    assert_eq!(run.each("lost", "/cause"), [""; 0]);
}

#[test]
fn a_stop_takes_breakpoints() {
    let (_workshop, steps) = built("steps");
    let run = old(batch("matmul", &[])).launching(&steps, &["matmul"]).run().with_status(0);
    assert_eq!(run.each("stop", "/caller/function"), ["run"]);
    assert_contains(&run.stderr, &format!("{REASON}, so acctrace fell back"));
    assert_contains(&old(batch("of_no_program", &[])).run().with_status(1).stderr, "Linux 6.0");
}

#[test]
fn the_daemon_records_lap_after_lap_and_says_that_it_is_in_a_stops_way() {
    let mut daemon = Daemon::default();
    daemon.wrapper = vec![format!("{}={}", SWITCH.0, SWITCH.1)];
    daemon.configure("");
    daemon.start();
    let mut job = daemon.start_job();
    for round in 1..=4 {
        job.perform(&["launch relu 8000 0", "sync 0"]);
        daemon.history_when(job.pid(), |history| history["launches"] == round * 8000);
    }
    assert_eq!(daemon.metric("acctrace_lost_total"), 0.0);

    let mut tracer = old(daemon.client(&["trace", "--json"])).on(&job).start();
    tracer.expect_status("using the daemon's probes");
    tracer.expect_record("ready");
    job.perform(&["launch relu 1 0"]);
    assert_eq!(tracer.expect_record("launch")["kernel"], "relu");
    drop(tracer);

    let mut debugger = old(daemon.client(&["--break-on-launch", "matmul", "--json", "--batch"]));
    let mut debugger = debugger.on(&job).start();
    debugger.expect_status(&format!("not using the daemon: {REASON}"));
    debugger.expect_status("another tracer has probes there");
    job.perform(&["launch other 1 0"]);
    job.finish().with_status(0);
}
