//! Processes and threads that come and go.

use std::{collections::HashSet, process::Command};

use acctrace_tests::{
    CommandExt as _, Running, assert_contains, binary, program_source, wait_until,
};
use nix::sys::signal::Signal;

use crate::{
    Fixture, PYTHON, expect_load, interrupt, pid_in, trace, trace_to_the_end, waiting, watching,
};

/// A child is not held in its loader, so it waits until it is known to have probes.
fn release_after_load(tracer: &mut Running) -> u32 {
    let pid = pid_in(&tracer.expect_record("runtime_load"));
    tracer.send("");
    pid
}

fn freeze(tracer: &Running) {
    tracer.signal(Signal::SIGSTOP);
    wait_until("acctrace is frozen", || tracer.all_threads_are('T'));
}

#[test]
fn each_kind_of_child_has_one_load() {
    let fixture = Fixture::new();
    for child in ["fork", "spawn open=LIB", "vfork open=LIB"] {
        let mut tracer = fixture
            .traced(&format!("open=LIB launch=1 {child} wait launch=3 end launch=1"))
            .start();
        tracer.expect_record("runtime_load");
        let child = release_after_load(&mut tracer);
        let run = tracer.finish().with_status(0);
        fixture.assert_counts(&run, 2, 5);
        assert_eq!(fixture.launchers(&run).iter().filter(|pid| **pid == child).count(), 3);
    }
}

#[test]
fn a_spawned_child_without_a_runtime_is_no_user() {
    let fixture = Fixture::new();
    let steps = format!("open=LIB {}", "spawn end launch=1 vfork end ".repeat(10));
    fixture.assert_counts(&fixture.traced(&steps).run().with_status(0), 1, 10);
}

#[test]
fn each_image_has_one_load() {
    let fixture = Fixture::new();
    let run = fixture.traced(&"open=LIB launch=2 exec ".repeat(10)).run().with_status(0);
    fixture.assert_counts(&run, 10, 20);
    assert_eq!(run.each("runtime_load", "/late"), [false; 10]);
}

#[test]
fn probes_go_after_an_exec_that_leaves_the_runtime_behind() {
    let fixture = Fixture::new();
    let mut tracer = fixture.traced("open=LIB launch=1 exec wait").start();
    assert_eq!(tracer.expect_record("backend_release")["backend"], "cuda");
    fixture.assert_counts(&tracer.finish().with_status(0), 1, 1);
}

#[test]
fn threads_come_and_go_in_any_order() {
    let fixture = Fixture::new();
    let run = fixture.traced("open=LIB threads").run().with_status(0);
    fixture.assert_counts(&run, 1, 240);
    assert_eq!(run.each("launch", "/tid").iter().collect::<HashSet<_>>().len(), 120);
}

#[test]
fn children_from_before_are_followed() {
    let fixture = Fixture::new();
    let target = waiting(&mut fixture.lives("spawn open=LIB wait launch=3 end open=LIB launch=1"));
    let pid = target.pid();
    fixture.assert_counts(&trace_to_the_end(target, pid), 2, 4);
}

#[test]
fn an_orphan_from_before_is_known_by_its_session() {
    let fixture = Fixture::new();
    let mut leader = Command::new("setsid");
    leader.args(["--wait", "sh", "-c", r#"echo "pid $$"; "$0" "$@" | cat"#]).arg(&fixture.program);
    let mut target = fixture.with_steps(leader, "orphan open=LIB wait launch=3 end").start();
    let pid = target.expect("pid ")[4..].parse().unwrap();
    target.expect("ready");
    fixture.assert_counts(&trace_to_the_end(target, pid), 1, 3);
}

#[test]
fn a_grandchild_is_followed_though_its_parent_was_never_seen() {
    let fixture = Fixture::new();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"echo ready; read go; "$0" "$@" | cat"#]).arg(&fixture.program);
    let mut target = waiting(&mut fixture.with_steps(shell, "orphan open=LIB wait launch=3 end"));
    let mut tracer = watching(trace(&[]).on(&target));
    freeze(&tracer);
    target.send("");
    target.expect("ready");
    tracer.signal(Signal::SIGCONT);
    tracer.expect_record("runtime_load");
    target.finish().with_status(0);
    fixture.assert_counts(&tracer.finish().with_status(0), 1, 3);
}

#[test]
fn a_pid_may_be_used_again() {
    let fixture = Fixture::new();
    let mut command = Command::new("unshare");
    command.args(["--pid", "--fork", "--mount-proc"]).arg(binary()).env_remove("SUDO_UID");
    command.args(["trace", "--json"]).launching(&fixture.program, &[]);
    let steps = "as=500 open=LIB wait launch=2 end ".repeat(8);
    let mut tracer = fixture.with_steps(command, &steps).start();
    for _ in 0..8 {
        assert_eq!(release_after_load(&mut tracer), 500);
    }
    let run = tracer.finish().with_status(0);
    fixture.assert_counts(&run, 8, 16);
    assert_eq!(run.each("exit", "/pid").iter().filter(|pid| **pid == 500).count(), 8);
}

#[test]
fn python_workers_are_followed_however_they_start() {
    let _fixture = Fixture::new();
    for method in ["fork", "spawn", "forkserver"] {
        let target = waiting(Command::new(PYTHON).arg(program_source("workers.py")).arg(method));
        let pid = target.pid();
        let run = trace_to_the_end(target, pid);
        assert_eq!(run.each("launch", "/kernel"), ["idle"; 15], "{method}: {}", run.stderr);
        assert_eq!(run.each("launch", "/pid").iter().collect::<HashSet<_>>().len(), 3);
    }
}

#[test]
fn a_process_that_is_gone_before_it_is_looked_at_keeps_its_launch() {
    let fixture = Fixture::host_wide();
    let first = waiting(&mut fixture.lives("open=LIB wait"));
    let mut tracer = trace(&["--no-stop"]).start();
    expect_load(&mut tracer, first.pid());
    freeze(&tracer);
    let mut brief = fixture.lives("open=LIB launch=1").start();
    brief.finish().with_status(0);
    tracer.signal(Signal::SIGCONT);
    let run = interrupt(tracer);
    assert_eq!(run.each("launch", "/pid").iter().filter(|pid| **pid == brief.pid()).count(), 1);
    assert!(!run.stderr.contains(&format!("process {} was done", brief.pid())), "{}", run.stderr);
}

#[test]
fn a_child_that_is_gone_before_it_has_probes_is_reported() {
    let fixture = Fixture::new();
    let cases = [("wait spawn open=LIB", "cuda"), ("open=LIB wait fork", "its parent's runtime")];
    for (steps, what) in cases {
        let mut target = waiting(&mut fixture.lives(&format!("{steps} launch=1 end wait")));
        let mut tracer = watching(trace(&[]).on(&target));
        freeze(&tracer);
        target.send("");
        target.expect("ready");
        tracer.signal(Signal::SIGCONT);
        assert_contains(&tracer.expect_status("warning"), &format!("was done with {what} before"));
    }
}

#[test]
fn a_load_is_found_though_its_event_was_dropped() {
    let fixture = Fixture::host_wide();
    let mut pinned = Command::new("taskset");
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.split_once("Cpus_allowed_list:").unwrap().1.trim_start();
    pinned.args(["-c", allowed.split([',', '-', '\n']).next().unwrap()]).arg(&fixture.program);
    let steps = format!("wait {} open=LIB wait launch=3", "spawn end ".repeat(400));
    let mut target = waiting(&mut fixture.with_steps(pinned, &steps));
    let mut tracer = watching(trace(&[]).on(&target));
    freeze(&tracer);
    target.send("");
    target.expect("ready");
    tracer.signal(Signal::SIGCONT);
    assert_eq!(tracer.expect_record("runtime_load")["late"], true);
    target.finish().with_status(0);
    fixture.assert_counts(&tracer.finish().with_status(0), 1, 3);
}
