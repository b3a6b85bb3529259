//! Stops that are not at a launch.

use std::process::Command;

use acctrace_tests::{CommandExt as _, Runtime, acctrace, assert_contains, line_of};
use serde_json::json;

use crate::{Bench, IS_RIGHT, STATUS, WORK_GROUP};

#[test]
fn after_attach_there_is_no_breakpoint() {
    let bench = Bench::new(Runtime::CudaStandIn);
    let mut service = bench.service(Command::new(&bench.program));
    let handoff = "handoff gdb -nx -batch -ex 'thread apply all bt'";
    let arguments = ["attach", &service.pid().to_string(), "--batch", "--ex", handoff];
    let output = acctrace(&arguments).run().with_status(0).stdout;
    assert_contains(&output, "no kernel to break on");
    assert_contains(&output, "read_line");
    service.send("launch");
    assert_contains(&service.finish().with_status(STATUS).stdout, IS_RIGHT);
}

#[test]
fn a_thread_stays_at_its_breakpoint() {
    let commands = ["break ticked", "continue", "handoff gdb -nx -batch -ex frame"];
    let bench = Bench::new(Runtime::CudaStandIn);
    let mut service = bench.service(Command::new(&bench.program));
    let mut session = acctrace(&["attach", &service.pid().to_string(), "--batch"]);
    let run = session.args(commands.iter().flat_map(|each| ["--ex", each])).run().with_status(0);
    assert_contains(&run.stdout, "#2  ticked () at");
    service.finish().with_status(STATUS);
}

#[test]
fn a_fatal_signal_waits_for_the_debugger() {
    let bench = Bench::new(Runtime::CudaStandIn);
    let commands = ["break exit", "continue", "handoff gdb -nx -batch -ex continue -ex bt"];
    let fault = format!("handoff.c:{}", line_of("handoff.c", "the fault"));
    for (ending, signal, number, place) in
        [("fault", "SIGSEGV", 11, &*fault), ("abort", "SIGABRT", 6, "abort")]
    {
        let run = bench.run(&commands, ending).with_status(128 + number);
        let (_, after) =
            run.stdout.split_once(&format!("received signal {signal}")).expect(&run.stdout);
        assert_contains(after, place);
    }
}

#[test]
fn a_kernel_that_was_entered_runs_on() {
    let bench = Bench::new(Runtime::Pocl);
    let mut service = bench.service(Command::new(&bench.program));
    let pid = service.pid();
    let mut session = crate::stopped_at_launch(&mut service, pid, &[]);
    session.run("enter");
    let value = session.ok("handoff gdb -nx")["value"].take();
    assert_eq!((&value["breakpoints"], &value["at_launch"]), (&json!([WORK_GROUP]), &json!(false)));
    session.expect("Breakpoint 1 at");
    session.send("continue");
    service.expect(IS_RIGHT);
    service.send("launch");
    session.expect("hit Breakpoint 1");
    session.finish().with_status(0);
    assert_contains(&service.finish().with_status(STATUS).stdout, "launch 2 is right");
}
