//! The target runs on unharmed, however acctrace ends.

use std::{os::unix::process::ExitStatusExt as _, thread, time::Duration};

use acctrace_tests::{
    CommandExt as _, Running, Service, acctrace, assert_contains, batch, wait_until,
};
use nix::sys::signal::Signal;

use crate::{built, stopped_at_matmul};

fn assert_ending_frees_target(options: &[&str], end: impl Fn(&mut Running), reason: Option<&str>) {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["8"]);
    let mut debugger = stopped_at_matmul(&service, options);
    end(&mut debugger);
    debugger.wait();
    if let Some(reason) = reason {
        assert_eq!(debugger.finish().with_status(0).each("detach", "/reason"), [reason]);
    }
    service.assert_unharmed();
}

#[test]
fn after_detach_or_quit() {
    for command in ["detach", "quit"] {
        assert_ending_frees_target(&[], |debugger| debugger.send(command), Some("requested"));
    }
}

#[test]
fn after_the_end_of_input() {
    assert_ending_frees_target(&[], Running::close_input, Some("end_of_input"));
}

#[test]
fn after_the_time_limit() {
    assert_ending_frees_target(&["--max-stop", "300ms"], |_| {}, Some("max_stop"));
}

#[test]
fn after_a_signal_that_asks_acctrace_to_end() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT] {
        assert_ending_frees_target(&[], |debugger| debugger.signal(signal), Some("interrupted"));
    }
}

/// A panic ends in SIGABRT.
#[test]
fn after_acctrace_dies() {
    for signal in [Signal::SIGKILL, Signal::SIGABRT] {
        assert_ending_frees_target(&[], |debugger| debugger.signal(signal), None);
    }
}

#[test]
fn after_sigkill_at_any_moment() {
    let (_workshop, program) = built("service");
    let mut service = Service::start(
        "env".as_ref(),
        &["STAND_IN_OPAQUE=1", program.to_str().unwrap(), "200", "churn"],
    );
    for round in 0..30u64 {
        let mut debugger = batch("matmul", &["continue"; 500]).on(&service).start();
        if round % 5 != 0 {
            debugger.expect_record("ready");
        }
        thread::sleep(Duration::from_micros(round * 7919 % 100_000));
        debugger.signal(Signal::SIGKILL);
        assert_eq!(debugger.wait().signal(), Some(Signal::SIGKILL as i32));
        service.assert_running();
    }
    service.assert_unharmed();
}

#[test]
fn the_time_limit_holds_while_the_output_is_stuck() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let fifo = workshop.path("fifo");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let _never_read = std::fs::File::options().read(true).write(true).open(&fifo).unwrap();
    let mut debugger = batch("matmul", &["x/65536xb $rsp-65536"; 9]);
    let mut debugger = debugger.args(["--max-stop", "1s", "-o"]).arg(fifo).on(&service).start();
    wait_until("the service stops", || service.all_threads_are('t'));
    wait_until("it is let go", || !service.is_traced());
    service.assert_unharmed();
    // acctrace is still stuck, and a second signal ends it all the same.
    debugger.signal(Signal::SIGINT);
    debugger.signal(Signal::SIGTERM);
    assert_eq!(debugger.wait().signal(), Some(Signal::SIGKILL as i32));
}

#[test]
fn a_frozen_acctrace_does_not_keep_the_target_waiting() {
    let (_workshop, steps) = built("steps");
    let mut target = Service::start(&steps, &[":wait", "relu", "matmul", ":wait", "matmul"]);
    let mut debugger = batch("matmul", &[]).on(&target).start();
    debugger.expect_record("ready");
    debugger.signal(Signal::SIGSTOP);
    wait_until("acctrace is frozen", || debugger.all_threads_are('T'));
    target.send("");
    target.expect("ready");
    debugger.signal(Signal::SIGCONT);
    let lost = debugger.expect_record("lost");
    assert_eq!((&lost["cause"], &lost["count"]), (&"not_answered".into(), &2.into()));
    thread::sleep(Duration::from_millis(300));
    target.finish().with_status(0);
    assert_eq!(debugger.finish().each("stop", "/launch/kernel"), ["matmul"]);
}

#[test]
fn ctrl_z_waits_until_the_stop_is_over() {
    let (_workshop, steps) = built("steps");
    let mut target = Service::start(&steps, &[":wait", "matmul", ":wait"]);
    let mut debugger = acctrace(&["--break-on-launch", "matmul", "--json"]).on(&target).start();
    debugger.expect_record("ready");
    target.send("");
    debugger.expect_record("stop");
    debugger.signal(Signal::SIGTSTP);
    assert_eq!(debugger.ask("bt")["ok"], true);
    debugger.send("continue");
    wait_until("acctrace is suspended", || debugger.all_threads_are('T'));
    target.finish().with_status(0);
}

#[test]
fn sleeping_system_calls_are_not_broken_off() {
    let (_workshop, program) = built("blocked_calls");
    let service = Service::start(&program, &[]);
    wait_until("all threads sleep", || service.all_threads_are('S'));
    let mut debugger = stopped_at_matmul(&service, &[]);
    let threads = debugger.ask("info threads");
    let text = threads["text"].as_str().unwrap();
    assert_eq!(text.matches("[running: a stop would cut its transfer short]").count(), 2, "{text}");
    assert_contains(
        debugger.ask("thread apply all bt")["text"].as_str().unwrap(),
        "in in_large_write",
    );
    for _ in 0..5 {
        debugger.send("continue");
        debugger.expect_record("stop");
    }
    debugger.signal(Signal::SIGKILL);
    debugger.wait();
    service.assert_unharmed();
}

#[test]
fn every_signal_arrives_once() {
    let (_workshop, program) = built("signals_arrive");
    let stopped =
        batch("matmul", &["continue"; 2000]).launching(&program, &[]).run().with_status(0);
    assert!(!stopped.each("stop", "/pid").is_empty());
}

#[test]
fn a_signal_sent_at_a_stop_arrives_after_it() {
    let (_workshop, program) = built("service");
    let mut service = Service::start(&program, &["2"]);
    let mut debugger = stopped_at_matmul(&service, &[]);
    service.signal(Signal::SIGUSR1);
    assert_eq!(debugger.ask("bt")["ok"], true);
    debugger.send("detach");
    assert_eq!(service.wait().signal(), Some(Signal::SIGUSR1 as i32));
}

#[test]
fn a_job_control_stop_is_still_the_users_own() {
    let (_workshop, program) = built("service");
    let mut service = Service::start(&program, &["2"]);
    let mut debugger = stopped_at_matmul(&service, &[]);
    service.signal(Signal::SIGSTOP);
    debugger.finish().with_status(0);
    wait_until("it is stopped", || service.all_threads_are('T'));
    service.signal(Signal::SIGCONT);
    service.finish().with_status(0);
}

#[test]
fn a_target_that_is_killed_at_a_stop_reaches_its_parent() {
    let (_workshop, program) = built("service");
    let mut service = Service::start(&program, &["4"]);
    let mut debugger = stopped_at_matmul(&service, &["--max-stop", "0"]);
    service.signal(Signal::SIGKILL);
    assert_eq!(service.wait().signal(), Some(Signal::SIGKILL as i32));
    debugger.expect_record("exit");
    assert!(debugger.wait().success());

    let mut debugger =
        acctrace(&["--break-on-launch", "matmul", "--json"]).launching(&program, &["4"]).start();
    let pid = debugger.expect_record("stop")["pid"].as_i64().unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
    assert_eq!(debugger.wait().code(), Some(137));
}

#[test]
fn a_command_outlives_acctrace() {
    let (_workshop, steps) = built("steps");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let mut debugger =
            batch("softmax", &[]).launching(&steps, &["relu", ":wait", "softmax"]).start();
        debugger.expect_status("uses cuda");
        while debugger.expect("ready") != "ready" {}
        debugger.signal(signal);
        debugger.wait();
        assert_contains(&debugger.finish().stdout, "finished");
    }
}
