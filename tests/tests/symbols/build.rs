//! Builds the programs of this tier.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{CommandExt as _, Workshop, device_code::LLVM, program_source};

pub(crate) const C: &[&str] = &["stacks.c", "second_unit.c"];
pub(crate) const CPP: &[&str] = &["classes.cpp"];
pub(crate) const RUST: &[&str] = &["methods.rs"];

pub(crate) struct Program {
    pub(crate) workshop: Workshop,
    pub(crate) path: PathBuf,
}

pub(crate) fn source(name: &str) -> PathBuf {
    program_source(&format!("symbols/{name}"))
}

impl Program {
    /// `command` is a compiler and its flags. The result is called `program`.
    pub(crate) fn build(command: &str, sources: &[&str]) -> Self {
        let workshop = Workshop::default();
        let program = Self { path: workshop.path("program"), workshop };
        let mut compiler = program.command(&format!("{command} -o program"));
        compiler.args(sources.iter().map(|name| source(name))).run().with_status(0);
        program
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(match words.next().unwrap() {
            tool @ ("clang" | "clang++" | "llvm-dwp") => format!("{tool}-{LLVM}"),
            tool => tool.into(),
        });
        command.args(words).current_dir(self.folder());
        command
    }

    /// Runs each line in the program's folder.
    pub(crate) fn then(self, lines: &[&str]) -> Self {
        for line in lines {
            self.command(line).run().with_status(0);
        }
        self
    }

    /// Moves the debug information and the symbols into `program.debug`.
    pub(crate) fn stripped(self) -> Self {
        self.then(&["objcopy --only-keep-debug program program.debug", "strip program"])
    }
}
