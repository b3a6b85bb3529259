//! A process that a test has started.

use std::{
    fs,
    io::{BufRead as _, BufReader, Read, Write as _},
    os::unix::process::CommandExt as _,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use serde_json::Value;

use crate::{of_type, patience, summary, wait_until};

struct Stream {
    lines: Receiver<String>,
    text: String,
}

impl Stream {
    fn read(source: impl Read + Send + 'static) -> Self {
        let (send, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(source).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| send.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Self { lines, text: String::new() }
    }

    fn find(&mut self, wanted: impl Fn(&str) -> bool) -> Result<String, RecvTimeoutError> {
        let deadline = std::time::Instant::now() + patience();
        loop {
            let line = self
                .lines
                .recv_timeout(deadline.saturating_duration_since(std::time::Instant::now()))?;
            self.text.extend([&line, "\n"]);
            if wanted(&line) {
                return Ok(line);
            }
        }
    }
}

/// Dropping it kills its whole process group.
pub struct Running {
    child: Child,
    stdout: Stream,
    stderr: Stream,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = Stream::read(child.stdout.take().unwrap());
        let stderr = Stream::read(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn nix_pid(&self) -> Pid {
        Pid::from_raw(self.pid() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.nix_pid(), signal).unwrap();
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// The next line of standard output that has `part`.
    #[track_caller]
    pub fn expect(&mut self, part: &str) -> String {
        self.expect_any(&[part])
    }

    #[track_caller]
    pub fn expect_any(&mut self, parts: &[&str]) -> String {
        let found = self.stdout.find(|line| parts.iter().any(|part| line.contains(part)));
        found.unwrap_or_else(|_| self.fail(&parts.join(" or ")))
    }

    /// The next line of standard error that has `part`.
    #[track_caller]
    pub fn expect_status(&mut self, part: &str) -> String {
        let found = self.stderr.find(|line| line.contains(part));
        found.unwrap_or_else(|_| self.fail(part))
    }

    #[track_caller]
    pub fn expect_record(&mut self, kind: &str) -> Value {
        serde_json::from_str(&self.expect(&format!(r#"{{"type":"{kind}""#))).unwrap()
    }

    /// Sends a command to a `--json` prompt, and returns its result.
    #[track_caller]
    pub fn ask(&mut self, command: &str) -> Value {
        self.send(command);
        self.expect_record("result")
    }

    #[track_caller]
    fn fail(&mut self, missing: &str) -> ! {
        let unread: Vec<_> = self.stderr.lines.try_iter().collect();
        let lines: Vec<_> = self.stdout.text.split_inclusive('\n').collect();
        let (stdout, stderr) =
            (lines[lines.len().saturating_sub(30)..].concat(), &self.stderr.text);
        panic!(
            "{missing:?} never came\n--- stdout\n{stdout}--- stderr\n{stderr}{}",
            unread.join("\n")
        );
    }

    /// Whether every thread has this state letter: `t` under ptrace, `T` by job control.
    pub fn all_threads_are(&self, state: char) -> bool {
        self.thread_status("State").iter().all(|each| each.starts_with(state))
    }

    pub fn is_traced(&self) -> bool {
        self.thread_status("TracerPid").iter().any(|tracer| tracer != "0")
    }

    /// One field of each thread's status.
    pub fn thread_status(&self, field: &str) -> Vec<String> {
        let value = |task: fs::DirEntry| {
            let status = fs::read_to_string(task.path().join("status")).ok()?;
            status
                .lines()
                .find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().into()))
        };
        fs::read_dir(format!("/proc/{}/task", self.pid()))
            .unwrap()
            .flatten()
            .filter_map(value)
            .collect()
    }

    /// How many BPF links the process holds.
    pub fn links(&self) -> usize {
        let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", self.pid())).unwrap().flatten();
        descriptors
            .flat_map(|entry| fs::read_to_string(entry.path()))
            .filter(|info| info.contains("link_id"))
            .count()
    }

    /// Waits for the exit, with standard input still open.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Ends the input, and waits for the exit and for all output.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        self.close_input();
        if self.stdout.find(|_| false) == Err(RecvTimeoutError::Timeout) {
            self.fail("the end of the output");
        }
        let _ = self.stderr.find(|_| false);
        Finished {
            status: self.wait(),
            stdout: self.stdout.text.clone(),
            stderr: self.stderr.text.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = killpg(self.nix_pid(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn with_status(self, code: i32) -> Self {
        assert_eq!(
            self.status.code(),
            Some(code),
            "{}\n{}{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    /// The JSON lines of standard output; a command may have printed others.
    pub fn records(&self) -> Vec<Value> {
        let lines = self.stdout.lines().filter(|line| line.starts_with('{'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each record of a type, given as a JSON pointer.
    pub fn each(&self, kind: &str, pointer: &str) -> Vec<Value> {
        let field = |record: &Value| record.pointer(pointer).cloned().unwrap_or_default();
        of_type(&self.records(), kind).into_iter().map(field).collect()
    }

    /// Checks the traced launches against those that the program announced with `expect`.
    #[track_caller]
    pub fn assert_launches_as_announced(&self, count: usize) {
        let announced: Vec<_> =
            self.stderr.lines().filter_map(|line| line.strip_prefix("expect ")).collect();
        let traced: Vec<_> = of_type(&self.records(), "launch").into_iter().map(summary).collect();
        assert_eq!(traced, announced, "{}", self.stderr);
        assert_eq!(traced.len(), count);
    }
}
