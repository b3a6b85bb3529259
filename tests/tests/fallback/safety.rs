//! The target runs as it would without breakpoints, and runs on however acctrace ends.

use std::{thread, time::Duration};

use acctrace_tests::{CommandExt as _, Runtime, wait_until};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::User;

#[test]
fn after_sigkill_at_any_moment() {
    let (user, second) = User::restless();
    let mut service = user.service(&second);
    let stops = format!("--break-on-launch matmul --json --batch{}", " --ex continue".repeat(500));
    for round in 0..30 {
        let arguments = if round % 3 == 0 { &stops } else { "trace --json" };
        let mut tracer = user.acctrace(arguments).on(&service).start();
        if round % 5 != 0 {
            tracer.expect_record("ready");
        }
        thread::sleep(Duration::from_micros(round * 7919 % 100_000));
        killpg(Pid::from_raw(tracer.pid() as i32), Signal::SIGKILL).unwrap();
        assert_eq!(tracer.wait().code(), None, "{}", tracer.finish().stderr);
        wait_until("the warden has left", || !service.is_traced());
        service.assert_running();
    }
    service.assert_unharmed();
}

#[test]
fn after_ctrl_c() {
    let (user, second) = User::restless();
    let service = user.service(&second);
    for _ in 0..5 {
        let mut tracer = user.attach("trace --json", &service);
        tracer.expect_record("launch");
        tracer.signal(Signal::SIGINT);
        tracer.finish().with_status(0);
        wait_until("the warden has left", || !service.is_traced());
    }
    service.assert_unharmed();
}

#[test]
fn every_signal_arrives_once() {
    let run = User::with("signals_arrive", Runtime::CudaStandIn).trace("", "");
    assert!(!run.each("launch", "/pid").is_empty());
}

#[test]
fn registers_survive_a_trap_and_a_call() {
    let user = User::with("registers_survive", Runtime::CudaStandIn);
    let mut tracer = user.acctrace("trace --json");
    let run = tracer.env("STAND_IN_OPAQUE", "1").launching(&user.program, &["relu"]).run();
    assert_eq!(run.with_status(0).each("launch", "/kernel"), ["relu", "matmul"]);
}

#[test]
fn sleeping_system_calls_are_not_broken_off() {
    let user = User::with("blocked_calls", Runtime::CudaStandIn);
    let service = user.service("");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        wait_until("all threads sleep", || service.all_threads_are('S'));
        let mut tracer = user.attach("trace --json", &service);
        tracer.expect_record("launch");
        tracer.signal(signal);
        tracer.wait();
        wait_until("the warden has left", || !service.is_traced());
    }
    service.assert_unharmed();
}

#[test]
fn job_control_is_still_the_users_own() {
    let user = User::with("service", Runtime::CudaStandIn);
    let mut service = user.service("2");
    let mut tracer = user.attach("trace --json", &service);
    service.signal(Signal::SIGSTOP);
    wait_until("it is stopped", || service.all_threads_are('t'));
    thread::sleep(Duration::from_millis(100));
    assert!(service.all_threads_are('t'));
    service.signal(Signal::SIGCONT);
    service.send("ping");
    service.expect("pong");

    service.signal(Signal::SIGSTOP);
    wait_until("it is stopped", || service.all_threads_are('t'));
    tracer.signal(Signal::SIGINT);
    tracer.finish().with_status(0);
    wait_until("it stays stopped", || service.all_threads_are('T'));
    service.signal(Signal::SIGCONT);
    service.finish().with_status(0);
}

#[test]
fn a_frozen_acctrace_holds_the_target_up_once_and_owns_up() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let mut target = user.service("relu :wait :again=3 :exec relu :wait matmul");
    let mut tracer = user.attach("trace --json", &target);
    tracer.signal(Signal::SIGSTOP);
    wait_until("acctrace is frozen", || tracer.all_threads_are('T'));
    target.send("");
    target.expect("ready");
    tracer.signal(Signal::SIGCONT);
    // One load is from before the exec.
    (0..2).for_each(|_| drop(tracer.expect_record("runtime_load")));
    target.finish().with_status(0);
    let run = tracer.finish().with_status(0);
    assert_eq!(run.each("launch", "/kernel"), ["matmul"]);
    assert!(run.each("lost", "/cause").iter().all(|cause| cause == "not_answered"));
    assert_eq!(run.each("lost", "/count").iter().flat_map(|count| count.as_u64()).sum::<u64>(), 3);
}
