//! The host debugger on live processes: breakpoints, steps, values and files, and that none of
//! it harms the process.

mod attach;
mod breakpoints;
mod corners;
mod debug_files;
mod habits;
mod inspection;
mod launches;
mod parameters;
mod safety;
mod saving;
mod stepping;
mod watchpoints;

use std::{
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
};

use acctrace_tests::{CommandExt as _, Running, Runtime, Service, Workshop, acctrace};
use serde_json::Value;

/// A `--json` prompt at a stop.
struct Prompt(Running);

impl Prompt {
    fn at_first_stop(command: &mut std::process::Command) -> Self {
        let mut running = command.start();
        running.expect_record("stop");
        Self(running)
    }

    /// At the program's launch of matmul.
    fn launching(program: &Path, arguments: &[&str]) -> Self {
        Self::at_first_stop(
            acctrace(&["--break-on-launch", "matmul", "--json"]).launching(program, arguments),
        )
    }

    fn attached(service: &Service, options: &[&str]) -> Self {
        Self::at_first_stop(
            acctrace(&["attach", &service.pid().to_string(), "--json"]).args(options),
        )
    }

    /// The result of a command that must succeed.
    #[track_caller]
    fn ok(&mut self, command: &str) -> Value {
        let result = self.ask(command);
        assert_eq!(result["ok"], true, "{result}");
        result
    }

    #[track_caller]
    fn all_ok(&mut self, commands: &[&str]) {
        commands.iter().for_each(|command| drop(self.ok(command)));
    }

    #[track_caller]
    fn text(&mut self, command: &str) -> String {
        self.ok(command)["text"].as_str().unwrap().into()
    }

    #[track_caller]
    fn print(&mut self, expression: &str) -> String {
        self.ok(&format!("print {expression}"))["value"]["value"].as_str().unwrap().into()
    }

    #[track_caller]
    fn error(&mut self, command: &str) -> String {
        self.ask(command)["error"].as_str().unwrap_or_else(|| panic!("{command} succeeded")).into()
    }

    /// The stop that a command leads to.
    #[track_caller]
    fn run(&mut self, command: &str) -> Value {
        self.ok(command);
        self.expect_record("stop")
    }

    /// Deletes the breakpoints, and returns the output once the program has succeeded.
    #[track_caller]
    fn run_out(mut self) -> String {
        self.ok("delete");
        self.send("continue");
        self.finish().with_status(0).stdout
    }
}

impl Deref for Prompt {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.0
    }
}

impl DerefMut for Prompt {
    fn deref_mut(&mut self) -> &mut Running {
        &mut self.0
    }
}

fn built(name: &str, flags: &[&str]) -> (Workshop, PathBuf) {
    let workshop = Workshop::default();
    let frame_pointer = if flags.contains(&"-O0") { &["-fno-omit-frame-pointer"][..] } else { &[] };
    let path = workshop.program_with(name, Runtime::CudaStandIn, &[flags, frame_pointer].concat());
    (workshop, path)
}

/// `pushfq` in it must not meet the red zone.
fn counted() -> (Workshop, PathBuf) {
    built("debugger/counted", &["-mno-red-zone"])
}

fn events() -> (Workshop, PathBuf) {
    let workshop = Workshop::default();
    let path = workshop.build("debugger/events", "cpp", Runtime::CudaStandIn, &["-O0", "-lstdc++"]);
    (workshop, path)
}

fn line_of(program: &str, marker: &str) -> usize {
    acctrace_tests::line_of(&format!("debugger/{program}"), marker)
}
