//! Whatever becomes of the debugger or of acctrace, the launch goes on.

use std::{fs, process::Command};

use acctrace_tests::{
    CommandExt as _, Prompt, Running, Runtime, acctrace, assert_contains, wait_until,
};
use nix::sys::signal::Signal;

use crate::{Bench, IS_RIGHT, STATUS, stopped_at_launch};

/// It never attaches, and ends with its input.
const IDLE: &str = "#!/bin/sh\necho started; read line";

fn at_launch(options: &[&str]) -> (Bench, Running, Prompt) {
    let bench = Bench::new(Runtime::CudaStandIn);
    let mut program = Command::new(&bench.program);
    // Signals cut the naps of a hold short, and must not keep it from ending.
    program.env("STORM", "1");
    let mut service = bench.service(program);
    let pid = service.pid();
    let session = stopped_at_launch(&mut service, pid, options);
    (bench, service, session)
}

#[track_caller]
fn assert_goes_on(mut service: Running) {
    service.expect(IS_RIGHT);
    service.send("launch");
    assert_contains(&service.finish().with_status(STATUS).stdout, "launch 2 is right");
}

#[test]
fn a_mistake_leaves_the_session_as_it_was() {
    let (_bench, service, mut session) = at_launch(&[]);
    for (command, cure) in [
        ("handoff", "usage: handoff DEBUGGER"),
        ("handoff gdb 'open", "usage: handoff DEBUGGER"),
        ("handoff vim", "name cuda-gdb, rocgdb, gdb or lldb"),
        ("handoff /nowhere/rocgdb", "install ROCm's rocm-gdb"),
        ("handoff missing-gdb", "there is no program 'missing-gdb'"),
        ("thread apply all handoff gdb", "does not resume"),
    ] {
        assert_contains(&session.error(command), cure);
    }
    assert!(service.all_threads_are('t'));
    assert_contains(&session.text("info launch"), "matmul");
    session.finish().with_status(0);
    assert_goes_on(service);
}

#[test]
fn a_debugger_that_fails_to_start_or_dies() {
    let killed = "#!/bin/sh\nexec gdb -nx -q -p $3 -ex 'handle SIGUSR1 nostop noprint' -ex 'shell kill -9 $PPID'";
    for (text, message) in [
        ("#!/nowhere", "cannot run"),
        ("#!/bin/sh\nexit 3", "has failed with status 3"),
        (killed, "was killed by signal 9"),
    ] {
        let (bench, service, mut session) = at_launch(&[]);
        session.ok(&format!("handoff {}", bench.script("gdb", text)));
        assert_contains(&session.finish().with_status(1).stderr, message);
        assert_goes_on(service);
    }
}

#[test]
fn a_debugger_that_stays_without_the_process() {
    let unable = "#!/bin/sh\nshift 3; exec gdb -nx -q \"$@\"";
    let leaving = "#!/bin/sh\ngdb -nx -batch -p $3; read line";
    for (text, limit, message) in [
        (unable, "hold 0", "has not attached, so"),
        (leaving, "hold 0", "has not taken over, so"),
        (IDLE, "hold 3s", "has not attached within 3s"),
    ] {
        let (bench, service, mut session) = at_launch(&[]);
        session.all_ok(&[limit, &format!("handoff {}", bench.script("gdb", text))]);
        session.expect_status(message);
        assert_goes_on(service);
        session.send("quit");
        session.finish().with_status(0);
    }
}

#[test]
fn acctrace_is_ended_or_frozen_while_the_launch_waits() {
    for signal in [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGSTOP] {
        let (bench, service, mut session) = at_launch(&[]);
        session.ok(&format!("handoff {}", bench.script("gdb", IDLE)));
        session.expect("started");
        let naps = format!("{} ", nix::libc::SYS_futex);
        let tasks = || fs::read_dir(format!("/proc/{}/task", service.pid())).unwrap().flatten();
        wait_until("the thread waits", || {
            let calls = tasks().flat_map(|task| fs::read_to_string(task.path().join("syscall")));
            calls.filter(|call| call.starts_with(&naps)).count() == 2
        });
        assert!(!service.is_traced() && session.links() == 0);
        session.signal(signal);
        assert_goes_on(service);
    }
}

#[test]
fn acctrace_is_killed_at_any_moment_of_the_handoff() {
    let bench = Bench::new(Runtime::CudaStandIn);
    let command = format!("handoff {}", bench.script("gdb", IDLE));
    let kill_after = |(index, microseconds): (usize, u64)| {
        let mut service = bench.service(Command::new(&bench.program));
        let mut session = acctrace(&["--break-on-launch", "matmul", "--json"]);
        let mut session =
            session.env("ACCTRACE_NO_BPF", (index % 2).to_string()).on(&service).start();
        session.expect_record("runtime_load");
        service.send("launch");
        session.expect_record("stop");
        session.send(&command);
        std::thread::sleep(std::time::Duration::from_micros(microseconds));
        session.signal(Signal::SIGKILL);
        (service, session)
    };
    let delays = (0..12).map(|step| 100 << step);
    for (service, _session) in Vec::from_iter(delays.enumerate().map(kill_after)) {
        assert_goes_on(service);
    }
}
