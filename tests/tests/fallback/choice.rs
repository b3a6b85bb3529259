//! When acctrace falls back, and what it says.

use std::process::Command;

use acctrace_tests::{CommandExt as _, Runtime, acctrace, assert_contains};
use nix::errno::Errno;

use crate::{NOTICE, User, fallen_back, words};

#[test]
fn whatever_part_of_bpf_is_refused() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let refusing = user.workshop.program("refusing", Runtime::None);
    for (what, errno, cause) in [
        ("both", Errno::EPERM, "not permitted to create BPF maps"),
        ("both", Errno::ENOSYS, "Function not implemented"),
        ("perf", Errno::EACCES, "not permitted to watch library loads"),
        ("links", Errno::EOPNOTSUPP, "cannot place uprobes"),
    ] {
        for (mode, record, kernel) in [
            ("trace --kernel matmul", "launch", "/kernel"),
            ("--break-on-launch matmul --batch", "stop", "/launch/kernel"),
        ] {
            let mut command = Command::new(&refusing);
            command.args([what, &(errno as i32).to_string()]).arg(&user.binary).args(words(mode));
            command.env_remove("SUDO_UID").arg("--json");
            let run = fallen_back(
                command.launching(&user.program, &["relu", "matmul"]).run().with_status(0),
            );
            assert_contains(&run.stderr, cause);
            assert_eq!(run.each(record, kernel), ["matmul"]);
        }
    }
}

#[test]
fn the_notice_has_the_cause_the_cost_and_the_cure() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let run = user.trace("", "matmul");
    for part in ["not permitted to", "µs", "no other debugger", "set-uid", "sudo"] {
        assert_contains(run.each("warning", "/message")[0].as_str().unwrap(), part);
    }
}

#[test]
fn root_falls_back_only_when_told_to() {
    let user = User::with("steps", Runtime::CudaStandIn);
    for (value, notices) in [("1", 1), ("0", 0), ("", 0)] {
        let mut tracer = acctrace(&["trace", "--json"]);
        let run = tracer.env("ACCTRACE_NO_BPF", value).launching(&user.program, &["matmul"]).run();
        assert_eq!(run.stderr.matches(NOTICE).count(), notices, "{}", run.stderr);
        assert_eq!(run.with_status(0).each("launch", "/kernel"), ["matmul"]);
    }
}

#[test]
fn what_breakpoints_cannot_do_is_refused_with_a_cure() {
    let user = User::with("steps", Runtime::CudaStandIn);
    for (arguments, cure) in [
        ("trace", "'-p PID' or '-- COMMAND'"),
        ("top --json", "'-p PID' or '-- COMMAND'"),
        ("trace --no-stop -- echo ran", "leave out --no-stop"),
    ] {
        let run = user.acctrace(arguments).run().with_status(1);
        assert_contains(&run.stderr, cure);
        assert_contains(&run.stderr, "sudo");
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn a_process_that_has_a_tracer_is_refused() {
    let user = User::with("service", Runtime::CudaStandIn);
    let service = user.service("1");
    let first = user.attach("trace --json", &service);
    let run = user.acctrace("trace").on(&service).run().with_status(1);
    assert_contains(&run.stderr, &format!("another debugger, acctrace (pid {})", first.pid()));
}

#[test]
fn the_doctor_tries_it() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let checks = user.acctrace("doctor --json").run().with_status(1).records();
    let status = |name| &checks.iter().find(|check| check["name"] == name).unwrap()["status"];
    assert_eq!([status("bpf"), status("fallback")], ["missing", "ok"]);
}
