//! Where output goes, and what a failure leaves behind.

use std::{fs, os::unix::fs::PermissionsExt as _};

use acctrace_tests::{CommandExt as _, Workshop, assert_contains};
use nix::sys::signal::Signal;

use crate::{
    FORMAT_1, command, folder, report, shell,
    traces::{json, launch, opening},
};

fn text(folder: &Workshop, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

fn count_files(folder: &Workshop) -> usize {
    fs::read_dir(folder.path("")).unwrap().count()
}

#[test]
fn no_trace_is_overwritten() {
    let folder = folder(&[("t", &FORMAT_1), ("other", &FORMAT_1)]);
    shell(&folder, "ln t hard; ln -s t soft").with_status(0);
    for (arguments, reason) in [
        ("t -o t", "is an input"),
        ("t --perfetto hard", "is an input"),
        ("t --flamegraph soft", "is an input"),
        ("- -o t < t", "is an input"),
        ("--pprof other t", "is a trace"),
        ("t --pprof x --perfetto ./x", "both name"),
        ("t --pprof nowhere/x", "choose another file with --pprof"),
        ("t -o .", "Is a directory"),
    ] {
        assert_contains(
            &shell(&folder, &format!("$0 report {arguments}")).with_status(1).stderr,
            reason,
        );
    }
    assert_eq!([text(&folder, "t"), text(&folder, "other")], [FORMAT_1; 2]);
    assert_eq!(count_files(&folder), 4);
}

#[test]
fn a_bad_input_or_an_interruption_leaves_old_outputs_as_they_were() {
    let folder = folder(&[("t", &FORMAT_1), ("bad", &"?"), ("old", &"old")]);
    report(&folder, "t bad --perfetto old -o new").with_status(1);
    let mut waiting = command(&folder, "t - --perfetto old -o new").start();
    waiting.expect_status("skipped");
    waiting.signal(Signal::SIGINT);
    assert!(!waiting.wait().success());
    assert_eq!((text(&folder, "old"), count_files(&folder)), ("old".into(), 3));
}

#[test]
fn one_output_that_fails_does_not_cost_the_others() {
    let folder = folder(&[("t", &FORMAT_1), ("old", &"old")]);
    let limited = "trap '' XFSZ; ulimit -f 4; $0 report t --flamegraph old -o summary";
    assert_contains(&shell(&folder, limited).with_status(1).stderr, "cannot write to old");
    assert_eq!(text(&folder, "old"), "old");
    assert_contains(&text(&folder, "summary"), "15 runs");
}

#[test]
fn a_replaced_file_keeps_its_link_and_its_mode() {
    let folder = folder(&[("t", &FORMAT_1), ("real", &"old"), ("log", &"kept\n")]);
    shell(&folder, "chmod 600 real; ln -s real link; $0 report t -o link").with_status(0);
    assert_contains(&text(&folder, "real"), "15 runs");
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    shell(&folder, "$0 report t -o /dev/stdout >> log").with_status(0);
    assert_contains(&text(&folder, "log"), "kept\n15 runs");
}

#[test]
fn a_closed_pipe_ends_quietly_and_the_exports_are_written() {
    let mut records = opening("node1", 0, false);
    records.extend((0..5000).map(|number| launch(number, &format!("kernel_{number}"), |_| {})));
    let folder = folder(&[("t", &json(&records))]);
    for option in ["", "--json"] {
        let run = shell(&folder, &format!("$0 report t {option} --flamegraph f | head -1"))
            .with_status(0);
        assert_eq!((run.stdout.lines().count(), &*run.stderr), (1, ""));
    }
    assert_contains(&text(&folder, "f"), "kernel_4999");
}
