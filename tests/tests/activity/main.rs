//! All that a trace says beyond the launch itself, on the stand-ins and the real runtimes.

mod arguments;
mod conditions;
mod graphs;
mod names;
mod operations;
mod output;
mod stacks;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{CommandExt as _, Finished, Runtime, Service, Workshop, acctrace, wait_until};
use nix::sys::signal::Signal;
use serde_json::Value;

const STAND_INS: [Runtime; 2] = [Runtime::CudaHeader, Runtime::HipStandIn];

fn built(program: &str, runtime: Runtime) -> (Workshop, PathBuf) {
    let workshop = Workshop::default();
    let path = workshop.program(program, runtime);
    (workshop, path)
}

fn trace(options: &[&str]) -> Command {
    let mut command = acctrace(&["trace", "--json"]);
    command.args(options);
    command
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

/// Runs acctrace on a program that it starts itself.
fn from_the_start(mut acctrace: Command, program: &Path, arguments: &[&str]) -> Finished {
    acctrace.launching(program, arguments).run().with_status(0)
}

/// Runs acctrace on a program from the moment at which that says `ready`.
fn attached_late(mut acctrace: Command, program: &Path, arguments: &[&str]) -> Finished {
    let mut target = Service::start(program, arguments);
    let mut tracer = acctrace.on(&target).start();
    tracer.expect_record("ready");
    target.finish().with_status(0);
    tracer.finish()
}

/// As `attached_late`, but acctrace gets no turn until `done` is printed; without it, until the
/// program has exited.
fn while_frozen(
    mut acctrace: Command,
    program: &Path,
    arguments: &[&str],
    done: Option<&str>,
) -> Finished {
    let mut target = Service::start(program, arguments);
    let mut tracer = acctrace.on(&target).start();
    tracer.expect_record("ready");
    tracer.signal(Signal::SIGSTOP);
    wait_until("acctrace is frozen", || tracer.all_threads_are('T'));
    target.send("");
    match done {
        Some(line) => drop(target.expect(line)),
        None => drop(target.wait()),
    }
    tracer.signal(Signal::SIGCONT);
    tracer.expect_record("launch");
    target.finish().with_status(0);
    tracer.finish().with_status(0)
}

/// Some fields of a record, on one line.
fn fields(record: &Value, names: &str) -> String {
    let values: Vec<_> =
        names.split(' ').map(|name| record[name].to_string().replace('"', "")).collect();
    values.join(" ")
}

/// Those fields of each record that has one of the types.
fn table(run: &Finished, types: &str, names: &str) -> Vec<String> {
    let records = run.records();
    let chosen =
        records.iter().filter(|record| types.split(' ').any(|kind| record["type"] == kind));
    chosen.map(|record| fields(record, names)).collect()
}
