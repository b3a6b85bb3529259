//! A session that is driven command by command.

use std::{
    ops::{Deref, DerefMut},
    path::Path,
};

use nix::unistd::Pid;
use serde_json::Value;

use crate::{
    CommandExt as _, Running, Service, acctrace,
    processes::{children_of, command_line},
};

/// A `--json` prompt at a stop.
pub struct Prompt(pub Running);

impl Prompt {
    pub fn at_first_stop(command: &mut std::process::Command) -> Self {
        Self::at_record("stop", command).0
    }

    /// With the first record of that type.
    pub fn at_record(kind: &str, command: &mut std::process::Command) -> (Self, Value) {
        let mut running = command.start();
        let record = running.expect_record(kind);
        (Self(running), record)
    }

    /// At the program's launch of matmul.
    pub fn launching(program: &Path, arguments: &[&str]) -> Self {
        Self::at_first_stop(
            acctrace(&["--break-on-launch", "matmul", "--json"]).launching(program, arguments),
        )
    }

    pub fn attached(service: &Service, options: &[&str]) -> Self {
        Self::at_first_stop(
            acctrace(&["attach", &service.pid().to_string(), "--json"]).args(options),
        )
    }

    /// The result of a command that must succeed.
    #[track_caller]
    pub fn ok(&mut self, command: &str) -> Value {
        let result = self.ask(command);
        assert_eq!(result["ok"], true, "{result}");
        result
    }

    #[track_caller]
    pub fn all_ok(&mut self, commands: &[&str]) {
        commands.iter().for_each(|command| drop(self.ok(command)));
    }

    #[track_caller]
    pub fn text(&mut self, command: &str) -> String {
        self.ok(command)["text"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn print(&mut self, expression: &str) -> String {
        self.ok(&format!("print {expression}"))["value"]["value"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn error(&mut self, command: &str) -> String {
        self.ask(command)["error"].as_str().unwrap_or_else(|| panic!("{command} succeeded")).into()
    }

    /// The stop that a command leads to.
    #[track_caller]
    pub fn run(&mut self, command: &str) -> Value {
        self.ok(command);
        self.expect_record("stop")
    }

    /// The child of acctrace that is not its warden.
    pub fn helper(&self) -> Pid {
        let mut children = children_of(self.pid()).into_iter();
        Pid::from_raw(children.find(|pid| command_line(*pid).contains("helper")).unwrap() as i32)
    }

    /// Deletes the breakpoints, and returns the output once the program has succeeded.
    #[track_caller]
    pub fn run_out(mut self) -> String {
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
