//! Keeps a command off the terminal while the live view has it.
//!
//! The output goes to a file. A pipe or a terminal of acctrace's own would block the command
//! when acctrace is suspended, and kill it when acctrace dies.

use std::{
    env,
    fs::{self, File},
    io::{self, IsTerminal as _, Seek as _, Write as _},
    os::{
        fd::{AsFd as _, OwnedFd},
        unix::fs::{FileExt as _, fchown},
    },
    path::PathBuf,
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::anyhow;
use crossbeam_channel::{RecvTimeoutError, Sender};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};

use crate::printer::status;

const TAIL_BYTES: u64 = 4096;
const RELAY_PERIOD: Duration = Duration::from_millis(50);

/// Dropping it removes the file, unless something still writes to it.
pub(super) struct CommandOutput {
    path: PathBuf,
    reader: File,
}

impl CommandOutput {
    pub(super) fn create() -> anyhow::Result<Self> {
        let file = tempfile::Builder::new().prefix("acctrace-top-").suffix(".log").tempfile();
        let (reader, path) = file.and_then(|file| Ok(file.keep()?)).map_err(|error| {
            anyhow!("cannot keep the command's output: {error}; set TMPDIR to a writable folder")
        })?;
        // The command runs as that user, and may open /dev/stdout.
        let _ = fchown(&reader, env::var("SUDO_UID").ok().and_then(|id| id.parse().ok()), None);
        Ok(Self { path, reader })
    }

    /// A process that `start` forks has the file, and no input, in place of the terminal.
    pub(super) fn inherited_during<T>(&self, start: impl FnOnce() -> T) -> io::Result<T> {
        let writer = File::options().append(true).open(&self.path)?;
        // The lock lasts as long as any process has this open.
        let _ = writer.try_lock();
        let _streams = OwnStreams::save()?;
        if io::stdin().is_terminal() {
            dup2_stdin(File::open("/dev/null")?)?;
        }
        if io::stderr().is_terminal() {
            dup2_stderr(&writer)?;
        }
        dup2_stdout(&writer)?;
        Ok(start())
    }

    /// A carriage return ends a line too, so that a progress bar shows its latest state.
    pub(super) fn last_line(&self) -> Option<String> {
        let start = self.reader.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
        let mut tail = [0; TAIL_BYTES as usize];
        let length = self.reader.read_at(&mut tail, start).ok()?;
        let text = String::from_utf8_lossy(&tail[..length]);
        let mut lines = text.rsplit(['\n', '\r']).map(without_styles);
        lines.find(|line| !line.trim().is_empty() && !line.starts_with("acctrace: "))
    }

    /// Passes on all that was written, and all that follows until the result is dropped.
    pub(super) fn relay(mut self) -> Relay {
        self.pass_on();
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let follow = move || {
            while stopped.recv_timeout(RELAY_PERIOD) == Err(RecvTimeoutError::Timeout) {
                self.pass_on();
            }
            self.pass_on();
        };
        Relay {
            stop: Some(stop),
            thread: thread::Builder::new().name("relay".into()).spawn(follow).ok(),
        }
    }

    fn pass_on(&mut self) {
        let length = self.reader.metadata().map_or(0, |about| about.len());
        let mut position = self.reader.stream_position().unwrap_or(0);
        // `> /dev/stdout` in a script empties the file.
        if position > length && self.reader.rewind().is_ok() {
            position = 0;
        }
        let mut news = io::Read::take(&self.reader, length.saturating_sub(position));
        let _ = io::copy(&mut news, &mut io::stdout()).and_then(|_| io::stdout().flush());
    }
}

impl Drop for CommandOutput {
    fn drop(&mut self) {
        match self.reader.try_lock() {
            Err(fs::TryLockError::WouldBlock) => {
                status!("the command's output goes on in {}", self.path.display())
            }
            _ => drop(fs::remove_file(&self.path)),
        }
    }
}

pub(super) struct Relay {
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop = None;
        self.thread.take().map(JoinHandle::join);
    }
}

/// Puts the standard streams back when dropped.
struct OwnStreams([OwnedFd; 3]);

impl OwnStreams {
    fn save() -> io::Result<Self> {
        Ok(Self([
            io::stdin().as_fd().try_clone_to_owned()?,
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ]))
    }
}

impl Drop for OwnStreams {
    fn drop(&mut self) {
        let [input, output, errors] = &self.0;
        let _ = (dup2_stdin(input), dup2_stdout(output), dup2_stderr(errors));
    }
}

/// Colours would be shown escaped, and bury the text.
fn without_styles(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let rest =
        pieces.filter_map(|piece| Some(piece.split_once(|c: char| c.is_ascii_alphabetic())?.1));
    first.into_iter().chain(rest).collect()
}
