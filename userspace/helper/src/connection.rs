//! acctrace's side: a helper process that may crash, hang or talk nonsense.

use std::{
    io::{self, BufReader, Read as _},
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt as _},
    },
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use acctrace_model::text::Safe;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{Ask, Greeting, Outcome, Process, Request, VERSION, messages::Said, wire};

/// For one request.
const PATIENCE: Duration = Duration::from_secs(10);
/// A vendor's debugger takes seconds to attach, or to list a full device.
const LONG_PATIENCE: Duration = Duration::from_secs(30);
const CORE_PATIENCE: Duration = Duration::from_secs(600);
/// For taking its breakpoints out, before it is killed.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// For one that has said that its death would leave something behind.
const CLEARING_PATIENCE: Duration = Duration::from_secs(12);
const KEPT_OUTPUT_BYTES: usize = 400;

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum HelperError {
    #[error("cannot be started: {}", Safe(.0))]
    Start(String),
    #[error("has ended ({}){}", .status, match .output.trim() {
        "" => String::new(),
        output => format!(", after printing: {}", Safe(output)),
    })]
    Ended { status: String, output: String },
    #[error("gave no answer within {} s, and was stopped", .0.as_secs())]
    Hung(Duration),
    #[error("broke the protocol, and was stopped: {}", Safe(.0))]
    Protocol(String),
    /// The only one after which the helper still works.
    #[error("{}", Safe(.0))]
    Refused(String),
}

/// Dropping it ends the helper.
pub struct Connection {
    pub greeting: Greeting,
    child: Child,
    socket: UnixStream,
    lines: Receiver<io::Result<Vec<u8>>>,
    /// The end of what it printed, once it has ended.
    output: Receiver<Vec<u8>>,
    exit_patience: Duration,
}

impl Connection {
    /// `wake` gets a message when the helper wants a `poll`, or has ended.
    pub fn start(
        mut command: Command,
        process: Option<Process>,
        wake: Sender<()>,
    ) -> Result<Self, HelperError> {
        let start = || -> io::Result<_> {
            let ((socket, theirs), (printed, print)) = (UnixStream::pair()?, io::pipe()?);
            socket.set_write_timeout(Some(PATIENCE))?;
            command.stdin(OwnedFd::from(theirs)).stdout(print.try_clone()?).stderr(print);
            // A signal to our process group must leave it the time to take its breakpoints out.
            let child = command.process_group(0).spawn()?;
            drop(command);
            let (lines, output) = (read_lines(socket.try_clone()?, wake)?, keep_end(printed)?);
            let (greeting, exit_patience) = (Greeting::default(), EXIT_PATIENCE);
            Ok(Self { greeting, child, socket, lines, output, exit_patience })
        };
        let mut connection = start().map_err(|error| HelperError::Start(error.to_string()))?;
        let hello = Request::Hello { protocol: VERSION, process };
        connection.greeting = connection.request(&hello, |_| Err::<(), _>("too early".into()))?;
        match connection.greeting.protocol {
            1..=VERSION => Ok(connection),
            other => Err(HelperError::Start(format!(
                "it speaks version {other} of the protocol, and acctrace {VERSION}; upgrade acctrace"
            ))),
        }
    }

    /// `serve` answers what the helper asks meanwhile.
    pub fn request<T: DeserializeOwned, A: Serialize>(
        &mut self,
        request: &Request,
        mut serve: impl FnMut(Ask) -> Outcome<A>,
    ) -> Result<T, HelperError> {
        let patience = match request {
            Request::Attach { .. }
            | Request::Prepare
            | Request::Leave
            | Request::Residents
            | Request::CodeObjects
            | Request::ReadBuffer { .. } => LONG_PATIENCE,
            Request::SaveCore { .. } => CORE_PATIENCE,
            _ => PATIENCE,
        };
        let deadline = Instant::now() + patience;
        // A failure to send shows as the lack of an answer.
        let _ = wire::send(&self.socket, request);
        loop {
            let line = match self.lines.recv_deadline(deadline) {
                Ok(Ok(line)) if Instant::now() < deadline => line,
                Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(HelperError::Protocol(error.to_string()));
                }
                Ok(Ok(_)) | Err(RecvTimeoutError::Timeout) => {
                    self.exit_patience = EXIT_PATIENCE;
                    return Err(HelperError::Hung(patience));
                }
                _ => return Err(self.ended()),
            };
            match serde_json::from_slice(&line) {
                Ok(Said::Reply(value)) => return Ok(value),
                Ok(Said::Error(reason)) => return Err(HelperError::Refused(reason)),
                Ok(Said::Ask(ask)) => {
                    if let Ask::Bequeath { legacy } = &ask {
                        self.exit_patience =
                            if legacy.is_some() { CLEARING_PATIENCE } else { EXIT_PATIENCE };
                    }
                    let _ = wire::send(&self.socket, &Said::from(serve(ask)));
                }
                Ok(Said::Wake(_)) => {}
                Err(error) => {
                    let reason = error.to_string().chars().take(KEPT_OUTPUT_BYTES).collect();
                    return Err(HelperError::Protocol(reason));
                }
            }
        }
    }

    fn ended(&mut self) -> HelperError {
        let status = self.end();
        let output = self.output.recv_timeout(Duration::from_millis(100)).unwrap_or_default();
        HelperError::Ended { status, output: String::from_utf8_lossy(&output).into() }
    }

    /// Says how it ended.
    fn end(&mut self) -> String {
        let _ = self.socket.shutdown(Shutdown::Both);
        let started = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(Some(status)) => return status.to_string(),
                // One that is stuck in a driver does not die of SIGKILL either.
                Ok(None) if started.elapsed() < self.exit_patience + EXIT_PATIENCE => {}
                _ => return "its socket was closed".into(),
            }
            if started.elapsed() > self.exit_patience {
                let _ = self.child.kill();
            }
            thread::sleep((started.elapsed() / 4).max(Duration::from_micros(100)));
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.end();
    }
}

fn read_lines(socket: UnixStream, wake: Sender<()>) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (mut reader, (read, lines)) = (BufReader::new(socket), crossbeam_channel::bounded(1));
    let is_wake = |line: &Vec<u8>| {
        line.len() < 32 && matches!(serde_json::from_slice(line), Ok(Said::<IgnoredAny>::Wake(_)))
    };
    thread::Builder::new().name("helper".into()).spawn(move || {
        loop {
            let line = wire::receive(&mut reader);
            let (is_last, wakes) = (line.is_err(), line.as_ref().is_ok_and(is_wake));
            if is_last || wakes {
                let _ = wake.try_send(());
            }
            if (!wakes && read.send(line).is_err()) || is_last {
                return;
            }
        }
    })?;
    Ok(lines)
}

fn keep_end(mut printed: io::PipeReader) -> io::Result<Receiver<Vec<u8>>> {
    let (keep, kept) = crossbeam_channel::bounded(1);
    thread::Builder::new().name("helper-output".into()).spawn(move || {
        let (mut end, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(count @ 1..) = printed.read(&mut buffer) {
            end.extend(&buffer[..count]);
            end.drain(..end.len().saturating_sub(KEPT_OUTPUT_BYTES));
        }
        keep.send(end)
    })?;
    Ok(kept)
}
