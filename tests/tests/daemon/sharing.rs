//! Commands on the daemon's probes.

use std::process::Command;

use acctrace_tests::{
    CommandExt as _, Daemon, Job, Prompt, Running, Runtime, Service, assert_contains, line_of,
    wait_until,
};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::has_launches;

fn guest(daemon: &Daemon, arguments: &[&str], target: &Running) -> Running {
    let mut guest = daemon.client(arguments).arg("--json").on(target).start();
    guest.expect_record("ready");
    guest.expect_status("using the daemon's probes");
    assert_eq!(guest.links(), 0);
    guest
}

#[test]
fn trace_and_top_have_the_daemons_probes_and_names() {
    let daemon = Daemon::started("");
    // The name of such a handle is known only to one who has seen it being made.
    let mut job = daemon.start_job();
    job.perform(&["launch old 1 0"]);
    let links = daemon.links();
    let (mut trace, mut top) =
        (guest(&daemon, &["trace", "--no-stop"], &job), guest(&daemon, &["top"], &job));
    assert_eq!(daemon.links(), links + 1, "only top's probes in the loader");
    job.perform(&["launch old 2 16", "launch new 3 16", "fail 16"]);
    job.finish().with_status(0);
    let traced = trace.finish().with_status(0);
    assert_eq!(traced.each("launch", "/kernel"), ["old", "old", "new", "new", "new"]);
    assert_eq!(traced.each("launch", "/name_source")[0], "cuModuleGetFunction");
    assert_eq!(traced.each("sync", "/error"), ["CUDA_ERROR_ILLEGAL_ADDRESS"]);
    assert_eq!(traced.each("exit", "/pid"), [job.pid()]);
    assert_contains(&top.finish().with_status(0).stdout, r#""kernel":"new""#);
    daemon.history_when(job.pid(), has_launches(6));
}

#[test]
fn a_breakpoint_stops_each_match_and_the_history_has_each_launch_once() {
    let daemon = Daemon::started("");
    let mut job = daemon.start_job();
    job.perform(&["launch matmul 1 0"]);
    let mut debugger = Prompt(guest(&daemon, &["--break-on-launch", "matmul"], &job));
    let mut trace = guest(&daemon, &["trace", "--kernel", "relu"], &job);
    job.perform(&["launch relu 1000 0"]);
    job.send("launch matmul 3 0");
    for _ in 0..3 {
        assert_eq!(
            debugger.expect_record("stop")["caller"]["line"],
            line_of("daemon/job.c", "/* the launch */")
        );
        assert!(job.all_threads_are('t'));
        debugger.ok("continue");
    }
    job.expect("done");
    job.send("launch matmul 1 0");
    debugger.expect_record("stop");
    debugger.all_ok(&["delete", "break launch relu", "continue"]);
    job.expect("done");
    job.perform(&["launch matmul 1 0"]);
    job.send("launch relu 1 0");
    assert_eq!(debugger.expect_record("stop")["launch"]["kernel"], "relu");
    debugger.finish().with_status(0);
    job.finish().with_status(0);
    assert_eq!(trace.finish().with_status(0).each("launch", "/kernel").len(), 1001);
    daemon.history_when(job.pid(), has_launches(1007));
}

#[test]
fn a_command_stops_at_its_first_launch_with_its_arguments() {
    let daemon = Daemon::started("");
    let steps = daemon.workshop.program("steps", Runtime::Pocl);
    let mut debugger = daemon.client(&[
        "--break-on-launch",
        "matmul",
        "--json",
        "--batch",
        "--ex",
        "print count[0]",
    ]);
    let run = debugger.launching(&steps, &["matmul"]).run().with_status(0);
    assert_contains(&run.stderr, "using the daemon's probes");
    assert_eq!(run.each("stop", "/launch/args/0/allocation/bytes"), [4]);
    assert_eq!(run.each("result", "/value/value"), ["0"]);

    let mut trace = daemon.client(&["trace", "--json"]);
    assert_eq!(
        trace.launching(&daemon.job, &["at_once"]).run().with_status(0).each("launch", "/kernel"),
        ["at_once"]
    );
}

#[test]
fn an_orphan_of_the_named_process_is_stopped_too() {
    let daemon = Daemon::started("");
    // The job begins when its parent has gone, and in a session of its own.
    let script = r#"exec 3<&0; echo ready; read a; (setsid sh -c 'read b; exec "$0"' "$0" <&3 &); echo done; sleep 600"#;
    let mut shell = Job::start(Command::new("sh").args(["-c", script]).arg(&daemon.job));
    let mut debugger = guest(&daemon, &["--break-on-launch", "matmul", "--batch"], &shell);
    shell.perform(&["a"]);
    shell.send("b");
    debugger.expect_record("runtime_load");
    shell.expect("ready");
    shell.perform(&["launch matmul 1 0"]);
    assert_eq!(debugger.finish().with_status(0).each("stop", "/process"), ["daemon_job"]);
}

#[test]
fn a_name_that_takes_a_call_is_asked_for_by_the_guest() {
    let mut daemon = Daemon::default();
    let mut job = Job::start(Command::new(&daemon.job).arg("hidden").env("STAND_IN_OPAQUE", "1"));
    daemon.configure("");
    daemon.start();
    let mut trace = guest(&daemon, &["trace"], &job);
    job.perform(&["launch hidden 3 0"]);
    job.finish().with_status(0);
    assert_eq!(trace.finish().with_status(0).each("launch", "/kernel"), ["hidden"; 3]);
}

#[test]
fn a_guest_that_is_suspended_or_killed_holds_nothing_up() {
    let daemon = Daemon::started("");
    let mut job = daemon.start_job();
    let mut debugger = guest(&daemon, &["--break-on-launch", "matmul"], &job);
    debugger.signal(Signal::SIGSTOP);
    wait_until("it is suspended", || debugger.all_threads_are('T'));
    // Were each held even briefly, these would take minutes.
    job.perform(&["launch matmul 100000 0"]);
    debugger.signal(Signal::SIGCONT);
    debugger.expect(r#""cause":"buffer_full""#);
    job.send("launch matmul 1 0");
    debugger.expect_record("stop");
    debugger.signal(Signal::SIGKILL);
    job.expect("done");
    job.perform(&["launch matmul 50000 0"]);
    wait_until("it is gone", || daemon.metric("acctrace_guests") == 0.0 && daemon.links() == 1);
    assert!(!job.is_traced());
    job.finish().with_status(0);
}

#[test]
fn the_daemons_death_ends_a_guest_and_harms_no_target() {
    let mut daemon = Daemon::started("");
    let service =
        Service::start(&daemon.workshop.program("service", Runtime::CudaStandIn), &["4", "churn"]);
    let mut debugger = guest(&daemon, &["--break-on-launch", "matmul"], &service);
    debugger.expect_record("stop");
    daemon.end_by(Signal::SIGKILL);
    debugger.wait();
    assert_contains(
        &debugger.finish().with_status(1).stderr,
        "the daemon, whose probes were in use, has ended",
    );
    service.assert_unharmed();
}

#[test]
fn what_the_daemon_cannot_serve_has_its_own_program_in_the_same_trap() {
    let daemon = Daemon::started("");
    let mut job = daemon.start_job();
    let _first = guest(&daemon, &["--break-on-launch", "never"], &job);
    let mut second =
        daemon.client(&["--break-on-launch", "matmul", "--json", "--batch"]).on(&job).start();
    second.expect_status("another command has launch breakpoints");
    let mut stacks =
        daemon.client(&["trace", "--stacks", "--json", "--kernel", "matmul"]).on(&job).start();
    second.expect_record("ready");
    stacks.expect_record("ready");
    assert!(second.links() > 0 && stacks.links() > 0);
    job.perform(&["launch matmul 1 0"]);
    assert_eq!(second.finish().with_status(0).each("stop", "/launch/grid"), [json!([2, 3, 5])]);
    assert!(stacks.expect_record("launch")["stack"].is_u64());
    daemon.history_when(job.pid(), has_launches(1));
}
