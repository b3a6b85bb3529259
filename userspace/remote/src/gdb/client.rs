//! One connection, and what its debugger knows.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Write as _,
    net::Shutdown,
    os::unix::net::UnixStream,
};

use acctrace_debugger::commands::{Sight, TargetKind, Trap};

use super::{Reply, libraries::Library, packet, registers::Layout, threads::Thread};

pub(super) struct Client {
    pub(super) target: TargetKind,
    pub(super) connection: u64,
    stream: UnixStream,
    /// Kept while packets are acknowledged.
    pub(super) last_sent: Option<Vec<u8>>,
    pub(super) is_lldb: bool,
    pub(super) has_process_ids: bool,
    pub(super) errors: ErrorStyle,
    pub(super) last_error: Option<String>,
    /// The thread of `Hg`, and that of `Hc`.
    pub(super) tid: Option<u32>,
    pub(super) stepping_tid: Option<u32>,
    /// The thread that `monitor` is to choose first.
    pub(super) chosen_tid: Option<u32>,
    /// Of the current stop.
    pub(super) sight: Option<Result<Sight, String>>,
    /// Fixed once the client has been told of it.
    pub(super) layout: Option<Layout>,
    /// What `qXfer` is giving out.
    pub(super) transfer: Option<(String, Vec<u8>)>,
    /// As the client has last read them.
    pub(super) threads: Vec<Thread>,
    /// They are those of `sight`.
    pub(super) has_current_threads: bool,
    pub(super) libraries: Vec<Library>,
    pub(super) plugin_libraries: Vec<Library>,
    /// It has reported a breakpoint of the accelerator plugin.
    pub(super) has_launched: bool,
    pub(super) traps: HashMap<Trap, Planted>,
    /// Those that it has removed since the process last ran.
    pub(super) lifted: HashSet<Trap>,
    /// Those that stopped any lane when it last continued.
    pub(super) standing: HashSet<Trap>,
    /// The number of the trap that stands in for a lifted one during a step.
    pub(super) guard: Option<u32>,
    pub(super) files: HashMap<u64, File>,
    /// The `monitor` command that the next `continue` carries out.
    pub(super) deferred: Option<String>,
    /// It has continued, and waits for a stop.
    pub(super) is_waiting: bool,
    /// What it has last asked for was a step.
    pub(super) is_stepping: bool,
    /// The current stop is about its target, and it has not been told.
    pub(super) has_news: bool,
    /// The other client has run the process since this one was told of a stop.
    pub(super) has_missed: bool,
    /// As `has_missed`, and it has not read a register since.
    pub(super) is_stale: bool,
    pub(super) reported_signal: u8,
}

pub(super) struct Planted {
    pub(super) number: u32,
    /// It only tells the client of libraries.
    pub(super) is_in_loader: bool,
}

pub(super) enum ErrorStyle {
    Number,
    Text,
    NumberAndText,
}

impl Client {
    pub(super) fn new(target: TargetKind, connection: u64, stream: UnixStream) -> Self {
        Self {
            target,
            connection,
            stream,
            last_sent: Some(Vec::new()),
            is_lldb: false,
            has_process_ids: false,
            errors: ErrorStyle::Number,
            last_error: None,
            tid: None,
            stepping_tid: None,
            chosen_tid: None,
            sight: None,
            layout: None,
            transfer: None,
            threads: Vec::new(),
            has_current_threads: false,
            libraries: Vec::new(),
            plugin_libraries: Vec::new(),
            has_launched: false,
            traps: HashMap::new(),
            lifted: HashSet::new(),
            standing: HashSet::new(),
            guard: None,
            files: HashMap::new(),
            deferred: None,
            is_waiting: false,
            is_stepping: false,
            has_news: false,
            has_missed: false,
            is_stale: false,
            reported_signal: 0,
        }
    }

    /// A client that does not read is cut off, and so is gone.
    fn write(&self, bytes: &[u8]) {
        if (&self.stream).write_all(bytes).is_err() {
            let _ = self.stream.shutdown(Shutdown::Both);
        }
    }

    /// Returns whether the packet is to be served.
    pub(super) fn acknowledge(&self, is_intact: bool) -> bool {
        if self.last_sent.is_some() {
            self.write(if is_intact { b"+" } else { b"-" });
        }
        is_intact || self.last_sent.is_none()
    }

    pub(super) fn repeat(&self) {
        self.last_sent.iter().for_each(|packet| self.write(packet));
    }

    pub(super) fn send(&mut self, contents: impl AsRef<[u8]>) {
        let framed = packet::frame(contents.as_ref());
        self.write(&framed);
        if let Some(last) = &mut self.last_sent {
            *last = framed;
        }
    }

    pub(super) fn reply(&mut self, reply: Reply) {
        let refusal = match reply {
            Ok(contents) => return self.send(contents),
            Err(refusal) => refusal.0,
        };
        self.send(match self.errors {
            ErrorStyle::Number => "E01".into(),
            ErrorStyle::Text => format!("E.{}", refusal.replace(['$', '#', '}', '*'], "?")),
            ErrorStyle::NumberAndText => format!("E01;{}", hex::encode(&refusal)),
        });
        self.last_error = Some(refusal);
    }

    /// For the client's console. It listens only while it waits for a stop or for `monitor`.
    pub(super) fn say(&mut self, text: &str) {
        for part in text.as_bytes().chunks(4096) {
            self.send(format!("O{}", hex::encode(part)));
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
