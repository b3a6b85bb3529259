//! Finding runtimes, and letting go of them.

use std::{fs, process::Command};

use acctrace_tests::{
    CommandExt as _, Runtime, Service, Workshop, acctrace, batch, binary, wait_until,
};

use crate::built;

#[test]
fn a_launch_right_after_dlopen_is_never_missed() {
    let workshop = Workshop::default();
    let (program, library) =
        (workshop.program("late_load", Runtime::None), workshop.cuda_stand_in());
    let library = library.to_str().unwrap();
    for _ in 0..5 {
        let run =
            batch("matmul", &[]).launching(&program, &[library, "matmul"]).run().with_status(0);
        assert_eq!(run.each("stop", "/launch/kernel"), ["matmul"]);
        assert_eq!(run.each("runtime_load", "/late"), [false]);

        let mut target = Service::start(&program, &[library, "matmul", "hurry"]);
        let mut debugger = batch("matmul", &[]).on(&target).start();
        debugger.expect_record("ready");
        target.finish().with_status(0);
        assert_eq!(debugger.finish().each("stop", "/launch/kernel"), ["matmul"]);
    }
}

#[test]
fn a_command_is_followed_through_exec() {
    let (_workshop, steps) = built("steps");
    let run =
        batch("matmul", &[]).launching("env".as_ref(), &[steps.to_str().unwrap(), "matmul"]).run();
    assert_eq!(run.with_status(0).each("stop", "/launch/kernel"), ["matmul"]);
}

#[test]
fn a_child_is_followed_and_its_back_end_released() {
    let (_workshop, steps) = built("steps");
    let script = format!("{} :wait matmul; read line", steps.display());
    let mut tracer =
        acctrace(&["trace", "--json"]).launching("sh".as_ref(), &["-c", &script]).start();
    let child = tracer.expect_record("runtime_load")["pid"].take();
    let with_runtime = tracer.links();
    tracer.send("");
    assert_eq!(tracer.expect_record("launch")["pid"], child);
    assert_eq!(tracer.expect_record("exit")["pid"], child);
    assert_eq!(tracer.expect_record("backend_release")["backend"], "cuda");
    wait_until("the probes are gone", || tracer.links() < with_runtime);
    tracer.send("");
    tracer.finish().with_status(0);
}

#[test]
fn a_neighbour_with_the_same_library_is_left_alone() {
    let (_workshop, program) = built("service");
    let (chosen, neighbour) = (Service::start(&program, &["1"]), Service::start(&program, &["1"]));
    let run =
        acctrace(&["trace", "--json", "--duration", "500ms"]).on(&chosen).run().with_status(0);
    let pids = run.each("launch", "/pid");
    assert!(!pids.is_empty() && pids.iter().all(|pid| *pid == chosen.pid()));
    assert_eq!(run.each("runtime_load", "/late"), [true]);
    neighbour.assert_unharmed();
}

#[test]
fn a_library_that_was_replaced_is_probed_as_it_is_mapped() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    fs::remove_file(workshop.path("libcuda.so.1")).unwrap();
    fs::write(workshop.path("libcuda.so.1"), "a newer driver").unwrap();
    let run = batch("matmul", &[]).on(&service).run().with_status(0);
    assert_eq!(run.each("stop", "/launch/kernel"), ["matmul"]);
    service.assert_unharmed();
}

#[test]
fn pids_are_those_of_acctraces_own_namespace() {
    let (_workshop, steps) = built("steps");
    let in_namespace = |options: &[&str]| {
        let mut command = Command::new("unshare");
        command.args(["--pid", "--fork"]).args(options).arg(binary()).env_remove("SUDO_UID");
        command
            .args(["--break-on-launch", "matmul", "--json", "--batch"])
            .launching(&steps, &["matmul"])
            .run()
    };
    assert_eq!(in_namespace(&["--mount-proc"]).with_status(0).each("stop", "/pid"), [2]);
    acctrace_tests::assert_contains(&in_namespace(&[]).with_status(1).stderr, "mount -t proc");
}

#[test]
fn kernels_without_uprobe_multi_get_perf_events() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["2"]);
    let mut debugger = acctrace(&["--break-on-launch", "matmul", "--json"]);
    let mut debugger = debugger.env("ACCTRACE_NO_UPROBE_MULTI", "1").on(&service).start();
    assert_eq!(debugger.expect_record("stop")["caller"]["function"], "multiply");
    assert!(debugger.links() > 10);
    debugger.finish().with_status(0);
    service.assert_unharmed();
}

#[test]
fn probes_that_await_removal_do_not_count_a_launch_again() {
    let (_workshop, steps) = built("steps");
    let run = acctrace(&["trace", "--json"]).launching(&steps, &["relu", ":exec"].repeat(20)).run();
    assert_eq!(run.with_status(0).each("launch", "/kernel"), ["relu"; 20]);
}

#[test]
fn a_process_whose_main_thread_has_exited_is_still_stopped() {
    let (_workshop, steps) = built("steps");
    let mut target = Service::start(&steps, &[":thread", ":wait", "matmul"]);
    let status = format!("/proc/{}/status", target.pid());
    wait_until("the main thread has exited", || {
        fs::read_to_string(&status).unwrap().contains("zombie")
    });
    let mut debugger = batch("matmul", &[]).on(&target).start();
    debugger.expect_record("ready");
    target.finish().with_status(0);
    assert_eq!(debugger.finish().each("stop", "/caller/function"), ["run"]);
}

#[test]
fn perf_events_are_renewed_when_the_main_thread_exits() {
    let (_workshop, steps) = built("steps");
    let mut target = Service::start(&steps, &[":wait", ":thread", ":wait", "relu", ":again=2"]);
    let mut tracer = acctrace(&["trace", "--json"]);
    let mut tracer = tracer.env("ACCTRACE_NO_UPROBE_MULTI", "1").on(&target).start();
    tracer.expect_record("ready");
    target.send("");
    tracer.expect_record("backend_release");
    assert_eq!(tracer.expect_record("runtime_load")["late"], true);
    target.finish().with_status(0);
    assert_eq!(tracer.finish().each("launch", "/kernel"), ["relu"; 3]);
}

#[test]
fn from_inside_a_namespace_those_nested_in_it_are_seen_with_its_own_ids() {
    let (_workshop, steps) = built("steps");
    let mut outer = Command::new("unshare");
    outer.args(["--pid", "--fork", "--mount-proc"]).arg(binary()).env_remove("SUDO_UID");
    outer.args(["--break-on-launch", "matmul", "--json", "--batch", "--ex", "info threads", "--"]);
    outer.args(["unshare", "--pid", "--fork", "unshare", "--pid", "--fork"]).arg(steps);
    let mut debugger = outer.args([":wait", ":thread", "matmul"]).start();
    let pid = debugger.expect_record("runtime_load")["pid"].take();
    let run = debugger.finish().with_status(0);
    assert!(pid.as_u64() > Some(3));
    assert_eq!(run.each("stop", "/pid"), [pid.as_u64().unwrap()]);
    assert_eq!(run.each("stop", "/tid"), [pid.as_u64().unwrap() + 1]);
    assert_eq!(run.each("stop", "/caller/function"), ["run"]);
}
