//! `acctrace report`: summaries, damaged files, and exports as their real readers see them.

mod exports;
mod inputs;
mod limits;
mod outputs;
mod summary;
mod traces;

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Finished, Workshop, acctrace};

/// What acctrace 0.1.0 wrote for a CUDA and an OpenCL program, with a line of theirs in between.
const FORMAT_1: &str = include_str!("../../traces/format-1.jsonl");

/// A folder with these files.
fn folder(files: &[(&str, &dyn AsRef<[u8]>)]) -> Workshop {
    let workshop = Workshop::default();
    files.iter().for_each(|(name, bytes)| fs::write(workshop.path(name), bytes).unwrap());
    workshop
}

fn command(folder: &Workshop, arguments: &str) -> Command {
    let mut command = acctrace(&["report"]);
    command.args(arguments.split(' ')).current_dir(folder.path(""));
    command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
    command
}

fn report(folder: &Workshop, arguments: &str) -> Finished {
    command(folder, arguments).run()
}

/// Runs a script in which `$0` is acctrace.
fn shell(folder: &Workshop, script: &str) -> Finished {
    let mut bash = Command::new("bash");
    bash.args(["-o", "pipefail", "-c", script]).arg(acctrace_tests::binary());
    bash.current_dir(folder.path("")).run()
}
