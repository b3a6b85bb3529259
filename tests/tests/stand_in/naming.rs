//! Calling the runtime for a name that cannot be had in any other way.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Running, assert_contains, wait_until};
use nix::{libc, sys::signal::Signal};
use serde_json::Value;

use crate::built;

fn opaque(mut command: Command) -> Command {
    command.env("STAND_IN_OPAQUE", "1");
    command
}

fn acctrace(arguments: &[&str]) -> Command {
    opaque(acctrace_tests::acctrace(arguments))
}

fn batch(pattern: &str, commands: &[&str]) -> Command {
    opaque(acctrace_tests::batch(pattern, commands))
}

#[test]
fn each_handle_is_asked_for_once() {
    let (_workshop, steps) = built("steps");
    let launches = ["relu", ":again", ":again", "matmul", ":again"];
    let run =
        batch("matmul", &["c", "c"]).env("STAND_IN_LOG", "1").launching(&steps, &launches).run();
    let asked: Vec<_> =
        run.stderr.lines().filter_map(|line| line.strip_prefix("asked for ")).collect();
    assert_eq!(asked, ["relu", "matmul"]);
    assert_eq!(run.each("stop", "/pid").len(), 2);
}

#[test]
fn a_verdict_does_not_outlive_its_handle() {
    let (_workshop, steps) = built("steps");
    let run = acctrace(&["trace", "--json"]).launching(&steps, &["relu", ":free", "matmul"]).run();
    let handles = run.each("launch", "/handle");
    assert_eq!(handles[0], handles[1]);
    assert_eq!(run.each("launch", "/kernel"), ["relu", "matmul"]);
}

#[test]
fn long_names_are_whole_and_control_characters_stay_text() {
    let (_workshop, steps) = built("steps");
    let (long, active) = ("k".repeat(9000) + "_matmul", "mat\x1b[2J\nmul");
    let run = acctrace(&["trace", "--json"]).launching(&steps, &[&long, active]).run();
    assert_eq!(run.each("launch", "/symbol"), [&long, active]);
    let mut debugger = acctrace(&["--break-on-launch", "mul", "--batch", "--ex", "info launch"]);
    let run = debugger.launching(&steps, &["re\x07lu", active]).run();
    assert_contains(&run.stdout, r"mat\u{1b}[2J\nmul");
    assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07']));
}

/// The program checks its own state after the first launch, then launches matmul.
fn assert_survives_asking(kernel: &str, reason: Option<&str>) {
    let (_workshop, program) = built("registers_survive");
    let run = acctrace(&["trace", "--json"]).launching(&program, &[kernel]).run().with_status(0);
    assert_contains(&run.stdout, "intact");
    let name = if reason.is_some() { Value::Null } else { kernel.into() };
    assert_eq!(run.each("launch", "/kernel"), [name, "matmul".into()]);
    assert_contains(
        run.each("launch", "/unnamed_reason")[0].as_str().unwrap_or(""),
        reason.unwrap_or(""),
    );
}

#[test]
fn a_call_restores_every_register() {
    assert_survives_asking("relu", None);
}

#[test]
fn a_call_that_sleeps_for_ever_is_undone() {
    assert_survives_asking("sleeps", Some("cuFuncGetName did not return within 2 s"));
}

#[test]
fn a_call_that_spins_for_ever_is_undone() {
    assert_survives_asking("spins", Some("cuFuncGetName did not return within 2 s"));
}

#[test]
fn a_call_that_crashes_is_undone() {
    assert_survives_asking("crashes", Some("cuFuncGetName crashed with SIGSEGV"));
    assert_survives_asking("aborts", Some("cuFuncGetName crashed with SIGABRT"));
}

/// Has `disturb` act on acctrace while the target is in a name call, which must then end well.
fn disturb_a_call(command: &mut Command, disturb: impl FnOnce(&mut Running)) -> Running {
    let (workshop, program) = built("registers_survive");
    let (go, mut target) = (workshop.path("go"), opaque(Command::new(program)));
    let mut target = target.arg("waits").env("STAND_IN_LOG", "1").env("STAND_IN_GO", &go).start();
    target.expect("ready");
    let mut acctrace = command.on(&target).start();
    acctrace.expect_record("ready");
    target.send("");
    target.expect_status("asked for waits");
    disturb(&mut acctrace);
    fs::write(go, "").unwrap();
    assert_contains(&target.finish().with_status(0).stdout, "intact");
    acctrace
}

#[test]
fn a_call_undoes_itself_when_acctrace_is_killed_during_it() {
    disturb_a_call(&mut batch("matmul", &[]), |debugger| {
        debugger.signal(Signal::SIGKILL);
        debugger.wait();
    });
}

#[test]
fn a_thread_goes_on_when_a_trace_is_frozen_during_its_call() {
    for without_bpf in ["0", "1"] {
        let mut trace = acctrace(&["trace", "--json"]);
        let mut tracer = disturb_a_call(trace.env("ACCTRACE_NO_BPF", without_bpf), |tracer| {
            tracer.signal(Signal::SIGSTOP);
            wait_until("acctrace is frozen", || tracer.all_threads_are('T'));
        });
        tracer.signal(Signal::SIGCONT);
        tracer.finish().with_status(0);
    }
}

#[test]
fn a_sandbox_is_called_into_only_if_it_allows_the_way_back() {
    let (_workshop, program) = built("sandboxed");
    let trace = |forbidden: i64| {
        acctrace(&["trace", "--json"])
            .launching(&program, &[&forbidden.to_string()])
            .run()
            .with_status(0)
    };
    assert_eq!(trace(libc::SYS_reboot).each("launch", "/kernel"), ["matmul"]);
    let reasons = trace(libc::SYS_rt_sigreturn).each("launch", "/unnamed_reason");
    assert_contains(reasons[0].as_str().unwrap(), "seccomp filter forbids rt_sigreturn");
}

#[test]
fn a_stack_whose_end_is_not_known_is_left_alone() {
    let (_workshop, program) = built("on_a_fiber");
    let trace =
        |stack| acctrace(&["trace", "--json"]).launching(&program, &[stack]).run().with_status(0);
    assert_eq!(trace("guarded").each("launch", "/kernel"), ["matmul"]);
    assert_contains(
        trace("heap").each("launch", "/unnamed_reason")[0].as_str().unwrap(),
        "end is not known",
    );
}

#[test]
fn an_exec_during_a_call_does_not_get_the_old_registers() {
    let (_workshop, steps) = built("steps");
    let mut debugger = batch("matmul", &[]);
    let mut debugger = debugger.launching(&steps, &[":race", "sleeps", ":wait", "matmul"]).start();
    debugger.expect_record("runtime_load");
    debugger.expect_record("runtime_load");
    assert_eq!(debugger.finish().with_status(0).each("stop", "/launch/kernel"), ["matmul"]);
}

#[test]
fn a_slow_call_in_one_process_does_not_prolong_the_stop_of_another() {
    let (workshop, steps) = built("steps");
    let mut debugger = acctrace(&["--break-on-launch", "matmul", "--max-stop", "1s"]);
    let go = workshop.path("go");
    debugger.env("STAND_IN_GO", &go).env("STAND_IN_LOG", "1");
    let mut debugger = debugger.launching(&steps, &[":fork", "matmul", "waits", ":wait"]).start();
    debugger.expect_status("asked for waits");
    // The parent's line comes first only if its stop ends before the child's call does.
    assert_eq!(debugger.expect_any(&["finished", "ready"]), "finished");
    fs::write(go, "").unwrap();
    debugger.finish().with_status(0);
}

#[test]
fn a_few_calls_teach_where_each_type_of_handle_keeps_its_name() {
    let (_workshop, steps) = built("steps");
    let names = ["one", "two", "three", "four", "five", "not a symbol"];
    let run = acctrace(&["trace", "--json"]).launching(&steps, &names).run().with_status(0);
    assert_eq!(run.each("launch", "/kernel"), names);
    let [call, learned] = ["cuFuncGetName", "learned_offset"];
    assert_eq!(run.each("launch", "/name_source"), [call, call, call, learned, learned, call]);
}
