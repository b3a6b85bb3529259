//! A debugger gets the process at a launch.

use std::process::Command;

use acctrace_tests::{
    CommandExt as _, Container, Runtime, assert_contains, batch, device_code::cuda_gdb_folder,
};
use serde_json::json;

use crate::{
    Bench, GDB, IS_RIGHT, LLDB, STATUS, WORK_GROUP, assert_stopped_in_that_launch,
    assert_took_over, stopped_at_launch,
};

#[test]
fn gdb_starts_in_the_launch_and_stops_in_its_kernel() {
    let run = assert_took_over(Bench::new(Runtime::Pocl).run(&[GDB, "bt"], "once"));
    let (stop, value) = (&run.each("stop", "")[0], &run.each("result", "/value")[0]);
    assert_eq!((&value["pid"], &value["tid"]), (&stop["pid"], &stop["tid"]));
    assert_eq!((&value["breakpoints"], &value["at_launch"]), (&json!([WORK_GROUP]), &json!(true)));
    assert_eq!(value["arguments"][7], "print launches");
    assert_eq!(run.each("detach", "/reason"), ["handoff"]);
    assert_contains(&run.stderr, "after 'handoff' do not run");
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn lldb_does_the_same() {
    assert_took_over(Bench::new(Runtime::Pocl).run(&[LLDB], "once"));
}

#[test]
fn traps_and_the_helper_are_gone_first_also_without_bpf() {
    let bench = Bench::new(Runtime::Pocl);
    let commands = ["break ticked", "watch ticks", "print arg0[0]", "info devices", GDB];
    for no_bpf in ["0", "1"] {
        let mut session = bench.batch(&commands);
        session.env("ACCTRACE_NO_BPF", no_bpf).launching(&bench.program, &["matmul", "once"]);
        assert_eq!(assert_took_over(session.run()).each("result", "/ok"), [true; 5]);
    }
}

/// As cuda-gdb does while it attaches.
#[test]
fn the_launch_waits_while_the_debugger_runs_all_threads_and_calls_in_them() {
    let bench = Bench::new(Runtime::Pocl);
    // The ticks take longer than a hold that nobody renews. Thread 2 is the one that is held.
    let wrapper = r#"#!/bin/sh
        pid=$3 && shift 3
        exec gdb -q -p $pid -ex 'handle SIGUSR1 nostop noprint' -ex 'tbreak ticked' -ex continue \
            -ex 'thread 2' -ex 'printf "first %ld\n", wait_for_ticks(200)' \
            -ex 'thread 1' -ex 'printf "second %ld\n", wait_for_ticks(5000)' "$@"
    "#;
    let command = GDB.replace("gdb", &bench.script("resuming-gdb", wrapper));
    let run = bench.run(&[&command], "once").with_status(STATUS);
    assert_contains(&run.stdout, "first 0\n");
    assert_contains(&run.stdout, "second 0\n");
    assert_stopped_in_that_launch(&run.stdout.replace("hit Breakpoint 2", "hit Breakpoint 1"));
    assert_contains(&run.stdout, IS_RIGHT);
}

#[test]
fn a_process_in_a_container_is_passed_on_and_outlives_the_debugger() {
    let bench = Bench::new(Runtime::Pocl);
    let container = Container::start(&bench.workshop);
    // Only the container has the program under this name.
    let inside = bench.workshop.path("inside");
    container.command("cp").arg(&bench.program).arg(&inside).run().with_status(0);
    for command in [GDB, LLDB] {
        let mut service = bench.service(container.command(&inside));
        let mut session = stopped_at_launch(&mut service, container.pid_of("inside"), &[]);
        session.ok(command);
        assert_stopped_in_that_launch(&session.finish().with_status(0).stdout);
        service.send("launch");
        assert_contains(&service.finish().with_status(STATUS).stdout, "launch 2 is right");
    }
}

#[test]
fn under_sudo_a_command_and_its_debugger_are_the_invoking_users() {
    let bench = Bench::new(Runtime::CudaStandIn);
    let mut session = bench.batch(&["handoff gdb -nx -batch -ex 'shell id -u' -ex bt"]);
    session.envs([("SUDO_UID", "65534"), ("SUDO_GID", "65534"), ("SHELL", "/bin/sh")]);
    let run = session.launching(&bench.program, &["matmul", "once"]).run().with_status(STATUS);
    for part in ["\n65534\n", "cuLaunchKernel", "sees only host code; cuda-gdb", IS_RIGHT] {
        assert_contains(&run.stdout, part);
    }
}

#[test]
fn a_mangled_name_is_found_and_a_hostile_one_is_left_out() {
    let bench = Bench::new(Runtime::CudaStandIn);
    let witness = bench.workshop.path("witness");
    let touch = format!("touch {}", witness.display());
    let run = |name: &str, command: &str| {
        let run = batch("*", &[command]).launching(&bench.program, &[name, "once"]).run();
        assert_contains(&run.stdout, IS_RIGHT);
        run.with_status(STATUS)
    };
    for (command, found) in [
        ("handoff gdb -nx -batch", "Breakpoint 1 at 0x"),
        ("handoff lldb -x -b", "Breakpoint 1: where"),
    ] {
        assert_contains(&run("_ZN2ns6matmulIfEEvPT_", command).stdout, found);
        let name =
            format!("k' if $_shell(\"{touch}\")\nshell {touch}\n`(int)system(\"{touch}\")`\x1b[2J");
        let run = run(&name, command);
        assert_eq!(run.each("result", "/value/breakpoints"), [json!([])]);
        assert_contains(run.each("result", "/text")[0].as_str().unwrap(), "is no plain symbol");
        assert!(!witness.exists() && !run.stdout.contains('\x1b'));
    }
}

/// Without a device its attach never ends, so it runs no start-up command, and reads its input.
#[test]
fn the_real_cuda_gdb_finds_the_launch_held_and_understands_the_commands() {
    let bench = Bench::new(Runtime::Pocl);
    let cuda_gdb = cuda_gdb_folder().join("bin/cuda-gdb");
    let wrapper = r#"#!/bin/bash
        pid=$3 && shift 3
        coproc CUDA_GDB -nx -q -p $pid 2>&1
        say() { echo "$1" >&${COPROC[1]}; }
        await() { while read -r line <&${COPROC[0]}; do echo "$line"; [[ $line = *$1* ]] && break; done; }
        await ' in '
        for word; do [ "$word" = -ex ] || say "$word"; done
        say bt; say continue; await 'hit Breakpoint'
        say 'print launches'; say detach; await detached; say quit
    "#;
    let wrapper =
        bench.script("cuda-gdb", &wrapper.replace("CUDA_GDB", cuda_gdb.to_str().unwrap()));
    let mut service = bench.service(Command::new(&bench.program));
    let pid = service.pid();
    let mut session = stopped_at_launch(&mut service, pid, &[]);
    let value = session.ok(&format!("handoff {wrapper}"))["value"].take();
    assert_eq!(value["breakpoints"], json!(["matmul", WORK_GROUP]));
    let output = session.finish().with_status(0).stdout;
    assert_stopped_in_that_launch(&output.replace("hit Breakpoint 2", "hit Breakpoint 1"));
    assert_contains(&service.finish().with_status(STATUS).stdout, IS_RIGHT);
}
