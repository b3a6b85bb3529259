//! `acctrace trace`.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Service, acctrace, assert_contains, binary, wait_until};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::built;

#[test]
fn every_entry_point_gives_one_record() {
    let (_workshop, program) = built("cuda_entry_points");
    let run = acctrace(&["trace", "--json"]).launching(&program, &[]).run().with_status(0);
    run.assert_launches_as_announced(14);
    assert!(run.each("launch", "/name_source").contains(&"cuLibraryGetKernel".into()));
}

/// Readers depend on these names: a field may be added, but none may go.
#[test]
fn records_have_their_documented_fields() {
    let (workshop, steps) = built("steps");
    let file = workshop.path("trace.jsonl");
    let run = acctrace(&["trace", "--json", "-o"])
        .arg(&file)
        .launching(&steps, &["_Z4reluPf", ":wait"])
        .run();
    assert_eq!(run.with_status(0).stdout, "ready\nfinished\n");
    let describe = |line: &str| {
        let record: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        let fields: Vec<_> = record.keys().filter(|key| *key != "type").cloned().collect();
        format!("{}: {}", record["type"].as_str().unwrap(), fields.join(" "))
    };
    assert_eq!(
        fs::read_to_string(file).unwrap().lines().map(describe).collect::<Vec<_>>(),
        [
            "header: acctrace clock format host time_ns unix_time_ns version",
            "ready: time_ns",
            "runtime_load: backend entry_points late path pid process time_ns",
            "launch: api backend block grid handle kernel name_source pid shared_bytes stream symbol tid time_ns",
            "backend_release: backend time_ns",
            "exit: pid status time_ns",
        ]
    );
}

#[test]
fn text_has_one_line_for_each_chosen_launch() {
    let (_workshop, steps) = built("steps");
    let run = acctrace(&["trace", "--kernel", "matmul"])
        .launching(&steps, &["relu", "sgemm", ":again", ":exit=0"])
        .run();
    let lines: Vec<_> = run.stdout.lines().collect();
    assert_eq!(lines.len(), 2, "{}", run.stdout);
    assert!(
        lines[0].ends_with("cuLaunchKernel  grid 2x3x5 block 7x1x1 shared 0 stream 0x0  sgemm")
    );
    assert_contains(&run.stderr, "traced 2 launches");
}

#[test]
fn a_filter_that_matches_nothing_shows_the_nearest_name() {
    let (_workshop, steps) = built("steps");
    let run =
        acctrace(&["trace", "--kernel", "sgem_nn"]).launching(&steps, &["relu", "sgemm_nn"]).run();
    assert_contains(&run.stderr, "nearest: sgemm_nn\n");
}

#[test]
fn no_stop_never_calls_the_runtime() {
    let (_workshop, steps) = built("steps");
    let mut tracer = acctrace(&["trace", "--json", "--no-stop"]);
    tracer.env("STAND_IN_OPAQUE", "1");
    let run = tracer.env("STAND_IN_LOG", "1").launching(&steps, &["relu", ":again"]).run();
    assert_eq!(run.each("launch", "/kernel"), [Value::Null, Value::Null]);
    assert!(!run.stderr.contains("asked for"));
}

#[test]
fn each_threads_launches_come_once_and_in_order() {
    let (_workshop, burst) = built("launch_burst");
    let run = acctrace(&["trace", "--json"]).launching(&burst, &["8", "2000"]).run().with_status(0);
    let mut last = std::collections::HashMap::new();
    let records = run.records();
    let launches = acctrace_tests::of_type(&records, "launch");
    for launch in &launches {
        let time = launch["time_ns"].as_u64();
        assert!(last.insert(launch["tid"].as_u64(), time) < Some(time));
        assert_eq!(launch["kernel"], "matmul");
    }
    assert_eq!((launches.len(), last.len()), (16_000, 8));
}

#[test]
fn what_does_not_fit_is_counted() {
    const LAUNCHES: usize = 150_000;
    let (_workshop, steps) = built("steps");
    let mut target =
        Service::start(&steps, &[":wait", "relu", &format!(":again={}", LAUNCHES - 1)]);
    let mut tracer = acctrace(&["trace", "--json", "--no-stop"]).on(&target).start();
    tracer.expect_record("ready");
    tracer.signal(Signal::SIGSTOP);
    wait_until("acctrace is frozen", || tracer.all_threads_are('T'));
    target.finish().with_status(0);
    tracer.signal(Signal::SIGCONT);
    let lost = tracer.expect_record("lost");
    assert_eq!(lost["cause"], "buffer_full");
    let delivered = tracer.finish().with_status(0).stdout.matches(r#"{"type":"launch""#).count();
    assert_eq!(lost["count"], LAUNCHES - delivered);
}

#[test]
fn a_closed_pipe_ends_the_trace_quietly() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["2"]);
    let pipeline =
        format!("set -o pipefail; {} trace -p {} | head -1", binary().display(), service.pid());
    let run = Command::new("bash").args(["-c", &pipeline]).run().with_status(0);
    assert!(!run.stderr.contains("error"), "{}", run.stderr);
    service.assert_unharmed();
}

#[test]
fn a_tight_launch_loop_does_not_wake_acctrace_for_each_launch() {
    const LAUNCHES: usize = 50_000;
    let (_workshop, steps) = built("steps");
    let mut target =
        Service::start(&steps, &[":wait", "relu", &format!(":again={}", LAUNCHES - 1), ":wait"]);
    let mut tracer = acctrace(&["trace", "--json", "--summary"]).on(&target).start();
    tracer.expect_record("ready");
    target.send("");
    target.expect("ready");
    let sleeps = tracer.thread_status("voluntary_ctxt_switches");
    assert!(
        sleeps.iter().map(|count| count.parse::<usize>().unwrap()).sum::<usize>() < LAUNCHES / 4
    );
    target.finish().with_status(0);
    assert_eq!(tracer.finish().each("summary", "/launches"), [LAUNCHES]);
}
