//! The same jobs in each debugger. Every run's output is checked.

use std::{
    fs::{self, File},
    path::Path,
    process::{Child, Command, Stdio},
};

use acctrace_tests::{CommandExt as _, acctrace_at};

use super::Subject;

pub(super) const NEWER_LLDB: &str = "lldb-22";
pub(super) const PEAK_FILE: &str = "peak";

const SNAPSHOT_FILE: &str = "service.snapshot";
const ALL_BACKTRACES: &str = "thread apply all bt";
const WORKERS: usize = 198;

#[derive(Clone, Copy)]
pub(super) enum Tool<'a> {
    Acctrace(&'a Path),
    Gdb,
    Lldb,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Job {
    Backtrace,
    AllBacktraces,
    Locals,
    /// Stops the service wherever it is. The peers print all backtraces.
    Snapshot,
}

impl Tool<'_> {
    /// `meanwhile` gets a process of which the tool is a descendant.
    pub(super) fn run(self, job: Job, subject: &Subject, meanwhile: impl FnOnce(&mut Child)) {
        let path = |name| subject.workshop.path(name);
        let (tool, output) = (self.command(job, subject), File::create(path("output")).unwrap());
        let mut timed = Command::new("timeout");
        timed.args(["300", "time", "--format=%M", "--output", PEAK_FILE]);
        timed.arg(tool.get_program()).args(tool.get_args()).env_remove("DEBUGINFOD_URLS");
        timed.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let mut wrapper = timed.current_dir(path("")).spawn().unwrap();
        meanwhile(&mut wrapper);
        let status = wrapper.wait().unwrap();
        let mut output = fs::read_to_string(path("output")).unwrap();
        if let (Self::Acctrace(binary), Job::Snapshot, true) = (self, job, status.success()) {
            let mut open = acctrace_at(binary, &["open", "--batch", "--ex", ALL_BACKTRACES]);
            output = open.arg(path(SNAPSHOT_FILE)).run().with_status(0).stdout;
            fs::remove_file(path(SNAPSHOT_FILE)).unwrap();
        }
        let is_whole = |(part, times): &(&str, usize)| output.matches(part).count() >= *times;
        assert!(status.success() && self.expected(job).iter().all(is_whole), "{tool:?}\n{output}");
    }

    fn command(self, job: Job, subject: &Subject) -> Command {
        let (pid, function) = (subject.service.pid().to_string(), subject.launch_function);
        let commands: &[&str] = match job {
            Job::Backtrace => &["bt"],
            Job::AllBacktraces | Job::Snapshot => &[ALL_BACKTRACES],
            Job::Locals => &["frame 1", "info locals"],
        };
        let (program, options, flag): (&Path, &[&str], _) = match self {
            Self::Acctrace(binary) if job == Job::Snapshot => {
                let mut command = Command::new(binary);
                command.args(["snapshot", &pid, "-o", SNAPSHOT_FILE]);
                return command;
            }
            Self::Acctrace(binary) => (binary, &["--break-on-launch", "matmul"], "--ex"),
            Self::Gdb => ("gdb".as_ref(), &["-nx", "-iex", "set debuginfod enabled off"], "-ex"),
            Self::Lldb => (lldb().as_ref(), &["--no-lldbinit"], "-o"),
        };
        let breakpoint = match self {
            Self::Lldb => format!("breakpoint set --name {function}"),
            _ => format!("break {function}"),
        };
        let script = match (self, job) {
            (Self::Acctrace(_), _) => commands.to_vec(),
            (_, Job::Snapshot) => [commands, &["detach"]].concat(),
            _ => [&[&breakpoint, "continue"], commands, &["detach"]].concat(),
        };
        let mut command = Command::new(program);
        command.args(options).args(["--batch", "-p", &pid]);
        command.args(script.iter().flat_map(|line| [flag, line]));
        command
    }

    /// What the output must have, and how often. Only acctrace is asked for Python frames.
    fn expected(self, job: Job) -> Vec<(&'static str, usize)> {
        let (native, python) = match job {
            Job::Locals => return vec![("started_at = ", 1)],
            Job::Backtrace => (vec![("launch_matmul", 1), ("_PyEval_", 1)], ("serve_products", 1)),
            _ => (vec![("_PyEval_", WORKERS)], ("serve_requests", WORKERS)),
        };
        native.into_iter().chain(matches!(self, Self::Acctrace(_)).then_some(python)).collect()
    }
}

fn lldb() -> &'static str {
    if Path::new("/usr/bin").join(NEWER_LLDB).exists() { NEWER_LLDB } else { "lldb" }
}
