//! The same in Debian's gVisor, whose ptrace and `/proc` differ from Linux's.

use std::process::Command;

use acctrace_tests::{CommandExt as _, Runtime, assert_contains, line_of};
use serde_json::json;

use crate::{User, counted, fallen_back, words};

fn sandboxed(user: &User) -> Command {
    let mut runsc = Command::new("runsc");
    runsc.arg("--root").arg(user.workshop.path("sandboxes")).current_dir("/");
    runsc.args(["--network=none", "--ignore-cgroups", "do"]).env_remove("SUDO_UID");
    runsc
}

fn acctrace(user: &User, options: &str, arguments: &str) -> Command {
    let mut command = sandboxed(user);
    command.arg(&user.binary).args(words(options)).launching(&user.program, &words(arguments));
    command
}

#[test]
fn every_entry_point_gives_one_record() {
    let user = User::with("cuda_entry_points", Runtime::CudaStandIn);
    let run = fallen_back(acctrace(&user, "trace --json", "").run().with_status(0));
    assert_contains(&run.stderr, "Function not implemented");
    run.assert_launches_as_announced(14);
}

#[test]
fn a_launch_is_named_by_a_call_and_stopped_at() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let options = "--break-on-launch matmul --json --batch --ex bt --ex continue";
    let mut debugger = acctrace(&user, options, "relu matmul :again");
    let run = fallen_back(debugger.env("STAND_IN_OPAQUE", "1").run().with_status(0));
    assert_eq!(run.each("stop", "/launch/kernel"), ["matmul"; 2]);
    assert_eq!(run.each("stop", "/caller/function"), ["run"; 2]);
    assert_contains(run.each("result", "/text")[0].as_str().unwrap(), "in main");
    assert_contains(&run.stdout, "finished");
}

#[test]
fn all_at_once_and_nothing_is_missed() {
    let (user, second) = User::restless();
    let mut tracer = acctrace(&user, "trace --json", &second).start();
    tracer.send("ping");
    tracer.expect("pong");
    let run = fallen_back(tracer.finish().with_status(0));
    assert_eq!(run.each("launch", "/pid").len(), counted(&run));
}

/// The service reads its input from the test; the script waits for it, and returns its status.
fn beside_a_service(user: &User, arguments: &str, script: &str) -> Command {
    let (program, binary) = (user.program.display(), user.binary.display());
    let start = format!("exec 3<&0; {program} {arguments} <&3 & target=$!; acctrace={binary}");
    let mut command = sandboxed(user);
    command.args(["sh", "-c", &format!("{start}; {script}; echo over; wait $target")]);
    command
}

#[test]
fn a_running_service_is_stopped_and_let_go() {
    let user = User::with("service", Runtime::CudaStandIn);
    let script = "$acctrace --break-on-launch matmul --json --batch --ex continue -p $target";
    let mut shell = beside_a_service(&user, "4", script).start();
    let line = json!(line_of("service.c", "the matmul launch"));
    (0..2).for_each(|_| assert_eq!(shell.expect_record("stop")["caller"]["line"], line));
    shell.expect("over");
    shell.send("ping");
    shell.expect("pong");
    shell.finish().with_status(0);
}

#[test]
fn after_sigkill_at_any_moment() {
    let (user, second) = User::restless();
    let rounds = 4;
    let script = format!(
        "mkfifo /tmp/records; for round in $(seq {rounds}); do \
           $acctrace trace --json -p $target > /tmp/records & tracer=$!; \
           {{ grep -m $((round * 3 - 2)) '\"launch\"' | tail -1; kill -9 $tracer; }} < /tmp/records; \
           wait $tracer; \
           while grep -qs 'TracerPid:.[1-9]' /proc/$target/task/*/status; do sleep 0.01; done; \
         done"
    );
    let mut shell = beside_a_service(&user, &second, &script).start();
    (0..rounds).for_each(|_| drop(shell.expect_record("launch")));
    shell.expect("over");
    shell.send("ping");
    shell.expect("pong");
    shell.finish().with_status(0);
}
