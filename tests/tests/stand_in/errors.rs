//! Each mistake gets one message that names the cause and the cure.

use std::{fs, os::unix::process::CommandExt as _, process::Command};

use acctrace_tests::{
    CommandExt as _, Finished, Running, Runtime, Service, acctrace, acctrace_at, assert_contains,
    batch, binary,
};
use nix::sys::signal::Signal;

use crate::{built, stopped_at_matmul};

const NOBODY: u32 = 65534;

#[track_caller]
fn assert_one_error(run: &Finished, cause: &str, cure: &str) {
    assert!(!run.status.success());
    let errors: Vec<_> = run.stderr.lines().filter(|line| line.contains("error")).collect();
    assert_eq!(errors.len(), 1, "{}", run.stderr);
    assert_contains(errors[0], cause);
    assert_contains(&run.stderr, cure);
}

fn gdb_on(target: &Running) -> Running {
    let mut gdb =
        Command::new("gdb").args(["-nx", "-q", "-ex", r"echo attached\n"]).on(target).start();
    gdb.expect("attached");
    gdb
}

#[test]
fn no_such_pid() {
    let run = batch("matmul", &[]).args(["-p", "2147483647"]).run();
    assert_one_error(&run, "there is no process 2147483647", "pgrep");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_bad_pattern_time_or_subcommand() {
    assert_one_error(&acctrace(&["tarce"]).run(), "no subcommand 'tarce'", "did you mean 'trace'");
    assert_one_error(&batch("", &[]).run(), "the pattern is empty", "'*' for every launch");
    assert_one_error(&batch("re:(", &[]).run(), "unclosed group", "leave out 're:'");
    assert_one_error(&acctrace(&["trace", "--duration", "5"]).run(), "'5' is not a time", "500ms");
    assert_one_error(&acctrace(&["attach", "python"]).run(), "invalid value 'python'", "pgrep");
    for (words, tip) in [(["-p1", "trace"], "comes first"), (["trace", "./job"], "after '--'")] {
        assert_contains(&acctrace(&words).run().with_status(2).stderr, tip);
    }
}

#[test]
fn a_command_that_cannot_run() {
    let run = batch("matmul", &[]).args(["--", "/no/such/program"]).run().with_status(127);
    assert_one_error(&run, "cannot run '/no/such/program'", "check its path");
}

#[test]
fn another_debugger_holds_the_process() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let mut gdb = gdb_on(&service);
    let run = batch("matmul", &[]).on(&service).run();
    assert_one_error(
        &run,
        &format!("held by another debugger, gdb (pid {})", gdb.pid()),
        "detach that one",
    );
    gdb.finish();
    service.assert_unharmed();
}

/// gdb keeps breakpoints in the dynamic loader, and puts back the bytes that it found there.
#[test]
fn a_debugger_that_arrives_later_is_named_and_leaves_no_trap() {
    let (workshop, steps) = built("steps");
    let (late_load, library) =
        (workshop.program("late_load", Runtime::None), workshop.cuda_stand_in());
    let arm_then_attach_gdb = |target: &Service| {
        let mut debugger = batch("matmul", &[]).on(target).start();
        debugger.expect_record("ready");
        (debugger, gdb_on(target))
    };

    let mut target = Service::start(&steps, &[":wait", "matmul"]);
    let (mut debugger, mut gdb) = arm_then_attach_gdb(&target);
    gdb.send("continue");
    target.send("");
    assert_contains(&debugger.expect_status("warning"), "held by another debugger, gdb");
    target.finish().with_status(0);

    let mut target = Service::start(&late_load, &[library.to_str().unwrap(), "matmul", "hurry"]);
    let (mut debugger, mut gdb) = arm_then_attach_gdb(&target);
    gdb.send("continue &\necho running\\n");
    gdb.expect("running");
    debugger.signal(Signal::SIGINT);
    debugger.wait();
    gdb.finish();
    target.finish().with_status(0);
}

#[test]
fn a_second_acctrace_is_another_debugger() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let _first = stopped_at_matmul(&service, &[]);
    assert_one_error(
        &batch("matmul", &[]).on(&service).run(),
        "another debugger, acctrace",
        "detach",
    );
}

#[test]
fn missing_privileges() {
    let (workshop, steps) = built("steps");
    let copy = workshop.path("acctrace");
    // A descriptor of ours would leak into other tests' children, and make the file busy.
    Command::new("cp").arg(binary()).arg(&copy).run().with_status(0);
    let as_nobody = |arguments: &[&str]| {
        let mut command = acctrace_at(&copy, arguments);
        command.uid(NOBODY).gid(NOBODY).current_dir("/");
        command
    };
    let run = as_nobody(&["--break-on-launch", "matmul"]).run();
    assert_one_error(&run, "not permitted to", "'-p PID' or '-- COMMAND', or run acctrace as root");
    let run = as_nobody(&["trace", "--no-stop"]).launching(&steps, &["matmul"]).run();
    assert_one_error(&run, "not permitted to", "leave out --no-stop, or run acctrace as root");
    assert_eq!(run.stdout, "", "the command must not have run");
    let roots = Service::start(&steps, &[":wait"]);
    assert_one_error(
        &as_nobody(&["trace"]).on(&roots).run(),
        "not permitted to trace process",
        "sudo",
    );

    let doctor = as_nobody(&["doctor", "--json"]).run().with_status(1).records();
    let bpf = doctor.iter().find(|check| check["name"] == "bpf").unwrap();
    assert_eq!(bpf["status"], "missing");
    assert_contains(bpf["fix"].as_str().unwrap(), "sudo acctrace");
}

/// The loader ignores the section table, so the program runs with any of these.
#[test]
fn a_damaged_library() {
    const SECTION_TABLE_AT: usize = 0x28;
    for (offset, cause) in [(u64::MAX / 2, "section header"), (0, "no launch function")] {
        let (workshop, steps) = built("steps");
        let mut bytes = fs::read(workshop.cuda_stand_in()).unwrap();
        bytes[SECTION_TABLE_AT..][..8].copy_from_slice(&offset.to_le_bytes());
        fs::write(workshop.cuda_stand_in(), bytes).unwrap();

        let run = batch("matmul", &[]).launching(&steps, &["matmul"]).run().with_status(1);
        assert_one_error(&run, cause, "reinstall that library");
        assert_contains(&run.stdout, "finished");
        let mut target = Service::start(&steps, &[":wait", "matmul"]);
        assert_one_error(&acctrace(&["trace"]).on(&target).run(), "libcuda.so.1", "reinstall");
        target.finish().with_status(0);
    }
}

#[test]
fn output_that_cannot_be_written() {
    let (workshop, steps) = built("steps");
    let run = acctrace(&["trace", "-o", "/dev/full"]).launching(&steps, &["matmul"]).run();
    assert_one_error(&run, "No space left", "choose another file");
    assert_contains(&run.stdout, "finished");

    let earlier = workshop.path("earlier.jsonl");
    fs::write(&earlier, "kept").unwrap();
    acctrace(&["trace", "-p", "2147483647", "-o"]).arg(&earlier).run().with_status(1);
    assert_eq!(fs::read_to_string(earlier).unwrap(), "kept");
}

#[test]
fn an_older_trace_is_replaced_only_once_the_command_runs() {
    let workshop = acctrace_tests::Workshop::default();
    let (file, older) = (workshop.path("trace.jsonl"), "older\n".repeat(1000));
    std::fs::write(&file, &older).unwrap();
    let trace =
        |command| acctrace(&["trace", "--json", "-o"]).arg(&file).args(["--", command]).run();
    trace("/no/such/program").with_status(127);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), older);
    trace("true").with_status(0);
    assert!(std::fs::read_to_string(&file).unwrap().lines().all(|line| line.starts_with('{')));
}
