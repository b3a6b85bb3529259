//! Writes records: data to standard output or a file, status to standard error.

mod calls;
mod launch_json;
mod status;
mod summary;
mod text;

use std::{
    fmt,
    fs::File,
    io::{self, Write as _},
    os::fd::AsFd as _,
};

use acctrace_debugger::Halt;
use acctrace_model::{
    origin::Origin,
    record::{FORMAT_VERSION, Header, Record},
};
use acctrace_ptrace::unix_time_ns;
use acctrace_report::Summary;
use acctrace_symbols::Process;
use acctrace_tracer::monotonic_ns;
use anyhow::anyhow;
use serde::Serialize;

pub(crate) use self::status::{status, write_answer, write_status};
use self::{
    calls::CallText,
    launch_json::LaunchJson,
    text::{describe_stop, status_of},
};
use crate::{arguments::Output, screen};

const FLUSH_AT_BYTES: usize = 128 << 10;

#[derive(Serialize)]
struct WithOrigin<'a> {
    #[serde(flatten)]
    record: &'a Record,
    #[serde(flatten)]
    origin: &'a Origin,
}

#[derive(Serialize)]
struct LaunchStop<'a> {
    #[serde(flatten)]
    record: &'a Record,
    cause: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "stop")]
struct OtherStop<'a> {
    time_ns: u64,
    #[serde(flatten)]
    halt: &'a Halt,
    max_stop_ms: Option<u64>,
}

pub(crate) struct Printer {
    file: File,
    destination: String,
    pub(crate) json: bool,
    /// Someone at a prompt cannot see the output, so stops and answers go to standard error too.
    pub(crate) echo: bool,
    /// Other records give neither data nor status.
    pub(crate) wanted: fn(&Record) -> bool,
    /// Whole lines only, since a command may share the destination.
    buffer: Vec<u8>,
    launch_json: LaunchJson,
    call_text: CallText,
    ready_ns: u64,
    /// When set, calls are counted here and not printed.
    summary: Option<Summary>,
    failure: Option<io::Error>,
}

impl Printer {
    /// JSON output begins with its header. A file keeps what it has until `begin`.
    pub(crate) fn open(output: &Output, start_ns: u64) -> anyhow::Result<Self> {
        let (file, destination) = match &output.file {
            Some(path) => (
                File::options().write(true).create(true).truncate(false).open(path),
                path.display().to_string(),
            ),
            None => (
                io::stdout().as_fd().try_clone_to_owned().map(File::from),
                "standard output".into(),
            ),
        };
        let file = file.map_err(|error| {
            anyhow!("cannot write to {destination}: {error}; choose another file with -o")
        })?;
        let call_text = CallText::new(start_ns, screen::width(&file), screen::has_colour(&file));
        let mut printer = Self {
            file,
            destination,
            json: output.json,
            echo: false,
            wanted: |_| true,
            buffer: Vec::new(),
            launch_json: LaunchJson::default(),
            call_text,
            ready_ns: 0,
            summary: None,
            failure: None,
        };
        printer.record(&header());
        Ok(printer)
    }

    /// Empties the file of `-o`, and writes what has been recorded so far.
    pub(crate) fn begin(&mut self, output: &Output) {
        if output.file.is_some() && self.is_file() {
            self.failure = self.file.set_len(0).err();
        }
        self.flush();
    }

    pub(crate) fn record(&mut self, record: &Record) {
        if let Some(summary) = &mut self.summary {
            summary.add(record);
        }
        if let Record::Ready { time_ns } = record {
            self.ready_ns = *time_ns;
        }
        let origin = match record {
            Record::RuntimeLoad(load) => Process(load.pid).live_thread().origin(),
            _ => Origin::default(),
        };
        match record {
            _ if !(self.wanted)(record) => return,
            Record::RuntimeLoad(_) if self.json => {
                self.json_line(&WithOrigin { record, origin: &origin })
            }
            Record::Launch(launch) if self.json => {
                self.launch_json.write(launch, &mut self.buffer);
                self.text("\n");
            }
            Record::Stop(_) if self.json => self.json_line(&LaunchStop { record, cause: "launch" }),
            _ if self.json => self.json_line(record),
            Record::Launch(launch) => {
                drop(write!(self.buffer, "{}", self.call_text.launch(launch)))
            }
            Record::Operation(call) => {
                drop(write!(self.buffer, "{}", self.call_text.operation(call)))
            }
            Record::Stop(stop) => self.text(describe_stop(stop)),
            _ => {}
        }
        self.flush_if_full();
        if let Record::Stop(stop) = record {
            self.echo(describe_stop(stop));
        }
        if let Some(message) = status_of(record, &origin, self.ready_ns) {
            self.flush();
            status!("{message}");
        }
    }

    pub(crate) fn halt(&mut self, halt: &Halt, time_ns: u64, max_stop_ms: Option<u64>) {
        match self.json {
            true => self.json_line(&OtherStop { time_ns, halt, max_stop_ms }),
            false => self.text(halt),
        }
        self.echo(halt);
    }

    pub(crate) fn is_file(&self) -> bool {
        self.file.metadata().is_ok_and(|about| about.is_file())
    }

    pub(crate) fn echo(&self, lines: impl fmt::Display) {
        if self.echo {
            let _ = io::stderr().write_all(lines.to_string().as_bytes());
        }
    }

    pub(crate) fn json_line(&mut self, value: &impl Serialize) {
        // Writing plain data to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.buffer, value);
        self.buffer.push(b'\n');
        self.flush_if_full();
    }

    pub(crate) fn text(&mut self, lines: impl fmt::Display) {
        let _ = write!(self.buffer, "{lines}");
        self.flush_if_full();
    }

    fn flush_if_full(&mut self) {
        if self.buffer.len() >= FLUSH_AT_BYTES {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.file.write_all(&self.buffer).err();
        }
        self.buffer.clear();
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// A reader that has left, or a terminal that was closed, is no error.
    pub(crate) fn finish(&mut self) -> anyhow::Result<()> {
        self.flush();
        let is_terminal_gone =
            |error: &io::Error| error.raw_os_error() == Some(libc::EIO) && !self.is_file();
        match &self.failure {
            Some(error)
                if error.kind() != io::ErrorKind::BrokenPipe && !is_terminal_gone(error) =>
            {
                Err(anyhow!(
                    "cannot write to {}: {error}; the output ends early. Make room, or choose another file with -o",
                    self.destination
                ))
            }
            _ => Ok(()),
        }
    }
}

fn header() -> Record {
    Record::Header(Header {
        format: "acctrace",
        version: FORMAT_VERSION,
        acctrace: env!("CARGO_PKG_VERSION"),
        host: acctrace_agent::host_name(),
        clock: "monotonic",
        time_ns: monotonic_ns(),
        unix_time_ns: unix_time_ns(),
    })
}
