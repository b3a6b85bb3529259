//! With no `-p` and no command. These tests see each other's processes, so they take turns.

use std::{process::Command, sync::Mutex};

use acctrace_tests::{CommandExt as _, Running, Runtime, Service, Workshop, acctrace, wait_until};
use nix::sys::signal::Signal;
use serde_json::Value;

static TURN: Mutex<()> = Mutex::new(());

fn own_kernel_name() -> String {
    format!("acctrace_test_{}", std::process::id())
}

/// Other users of the host may load runtimes too.
fn expect_about(watcher: &mut Running, kind: &str, target: &Running) -> Value {
    std::iter::repeat_with(|| watcher.expect_record(kind))
        .find(|record| record["pid"] == target.pid())
        .unwrap()
}

#[test]
fn one_process_is_stopped_at_a_time_and_the_others_run_on() {
    let _turn = TURN.lock();
    let (workshop, name) = (Workshop::default(), own_kernel_name());
    let program = workshop.program("service", Runtime::CudaStandIn);
    let start = || {
        Service::start("env".as_ref(), &[&format!("MATMUL={name}"), program.to_str().unwrap(), "2"])
    };
    let mut services = [start(), start()];
    let mut debugger = acctrace(&["--break-on-launch", &format!("={name}"), "--json"]).start();

    let stop = debugger.expect_record("stop");
    assert_eq!(stop["caller"]["function"], "multiply");
    services.sort_by_key(|service| stop["pid"] != service.pid());
    assert!(services[0].all_threads_are('t'));
    services[1].send("ping");
    services[1].expect("pong");
    assert_eq!(debugger.expect_record("lost")["cause"], "passed_during_stop");

    debugger.signal(Signal::SIGKILL);
    debugger.wait();
    services.into_iter().for_each(Service::assert_unharmed);
}

#[test]
fn probes_exist_only_while_a_runtime_is_mapped() {
    let _turn = TURN.lock();
    let (workshop, name) = (Workshop::default(), own_kernel_name());
    let (program, library) =
        (workshop.program("late_load", Runtime::None), workshop.cuda_stand_in());
    let arguments = [library.to_str().unwrap(), &name, "wait"];
    let mut first = Service::start(&program, &arguments);
    let mut tracer = acctrace(&["trace", "--json", "--kernel", &name]).start();
    tracer.expect_record("ready");
    let dormant = tracer.links();

    first.send("");
    assert_eq!(expect_about(&mut tracer, "runtime_load", &first)["late"], true);
    let active = tracer.links();
    assert!(active > dormant);
    first.send("");
    assert_eq!(expect_about(&mut tracer, "launch", &first)["kernel"], name);

    // The file has its probes now, so the next user is seen from its first instruction.
    let mut second = Command::new(&program).args(&arguments[..2]).start();
    expect_about(&mut tracer, "launch", &second);
    second.finish().with_status(0);
    assert_eq!(tracer.links(), active);

    first.finish().with_status(0);
    expect_about(&mut tracer, "exit", &first);
    wait_until("the probes are gone", || tracer.links() == dormant);
    tracer.signal(Signal::SIGINT);
    assert_eq!(tracer.finish().with_status(0).each("launch", "/pid").len(), 2);
}

#[test]
fn a_program_that_starts_later_stops_at_its_first_launch() {
    let _turn = TURN.lock();
    let (workshop, name) = (Workshop::default(), own_kernel_name());
    let steps = workshop.program("steps", Runtime::Pocl);
    let mut debugger = acctrace(&["--break-on-launch", &name, "--json", "--batch"]).start();
    debugger.expect_record("ready");
    let mut target = Command::new(steps).args(["relu", &name]).start();
    assert_eq!(expect_about(&mut debugger, "stop", &target)["launch"]["kernel"], name);
    target.finish().with_status(0);
    debugger.finish().with_status(0);
}
