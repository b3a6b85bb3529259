//! Lets gdb run a program to its crash, and save it for acctrace.

use std::fs;

use acctrace_saved::{Core, OpenOptions};
use acctrace_symbols::ModuleCache;
use acctrace_tests::CommandExt as _;
use serde_json::{Value, json};

use crate::build::{Program, source};

/// The core, and what gdb says of its stacks and of each of `breakpoints`.
pub(crate) fn crash(
    program: &Program,
    argument: &str,
    breakpoints: &[String],
    in_libraries: bool,
) -> (Core, Value) {
    let asked = json!({ "places": breakpoints, "in_libraries": in_libraries });
    fs::write(program.workshop.path("asked.json"), asked.to_string()).unwrap();
    let mut gdb = program.command("gdb -nx -batch");
    gdb.env_remove("DEBUGINFOD_URLS").env("MALLOC_ARENA_MAX", "1");
    gdb.args(["-iex", "set auto-load off", "-ex", "set backtrace past-main"]);
    // Only one program has a handler for its fault.
    let faults = if argument.is_empty() { "SIGSEGV" } else { "" };
    gdb.args(["-ex", &format!("handle SIGUSR1 {faults} nostop noprint pass")]);
    gdb.args(["-ex", &format!("run {argument}"), "-ex", "gcore core", "-x"]);
    let said = gdb.arg(source("oracle.py")).arg(&program.path).run();
    let answers = fs::read(program.workshop.path("answers.json")).unwrap_or_default();
    let answers = serde_json::from_slice(&answers)
        .unwrap_or_else(|_| panic!("gdb failed:\n{}\n{}", said.stdout, said.stderr));
    let core = program.workshop.path("core");
    (Core::open(&core, &OpenOptions::default(), &ModuleCache::default()).unwrap(), answers)
}
