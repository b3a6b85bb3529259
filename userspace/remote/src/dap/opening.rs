//! A session's first messages, up to the one that says what to debug. They are read before any
//! thread starts, since a command is forked.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader},
    path::PathBuf,
    thread,
};

use serde::Deserialize;
use serde_json::json;

use super::{
    Arrival, DapServer,
    wire::{self, Outlet, Request},
};
use crate::{Content, Message};

/// The fields of a launch configuration. Editors add their own.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Configuration {
    pub program: Option<PathBuf>,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub device_debug: Option<bool>,
    pub files: Vec<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub max_stop: Option<String>,
    pid: Option<serde_json::Value>,
    pub(super) break_on_launch: Vec<String>,
    pub(super) stop_on_entry: bool,
    pub(super) source_map: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Command,
    Process(u32),
    Files,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialise {
    lines_start_at1: Option<bool>,
}

pub struct Opening {
    pub subject: Subject,
    pub configuration: Configuration,
    request: Request,
    outlet: Outlet,
    /// The number that the editor gives a file's first line.
    first_line: u32,
    source: BufReader<File>,
}

fn subject(request: &Request) -> Result<(Subject, Configuration), String> {
    let configuration: Configuration = request.arguments()?;
    // An editor's variables give a text.
    let pid =
        configuration.pid.as_ref().map(|pid| pid.as_str().map_or(pid.to_string(), Into::into));
    let subject = match (&*request.command, pid) {
        _ if !configuration.files.is_empty() => Subject::Files,
        ("launch", _) if configuration.program.is_some() => Subject::Command,
        ("launch", _) => return Err("the configuration needs \"program\"".into()),
        (_, None) => return Err("the configuration needs \"pid\", or \"files\" for a core".into()),
        (_, Some(pid)) => match pid.trim().parse::<i32>() {
            Ok(pid @ 1..) => Subject::Process(pid as u32),
            _ => return Err("\"pid\" must be the number of a process".into()),
        },
    };
    Ok((subject, configuration))
}

impl Opening {
    /// `None` if the editor leaves before that.
    pub fn wait(input: File, output: File) -> io::Result<Option<Self>> {
        let (mut source, outlet, mut first_line) = (BufReader::new(input), Outlet::new(output), 1);
        loop {
            let request = match wire::read(&mut source) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
                read => match read? {
                    Ok(request) => request,
                    Err(error) => {
                        outlet.output("important", &format!("{error}\n"));
                        continue;
                    }
                },
            };
            let result = match &*request.command {
                "initialize" => request.arguments().map(|Initialise { lines_start_at1 }| {
                    first_line = lines_start_at1.unwrap_or(true).into();
                    json!({
                        "supportsConfigurationDoneRequest": true,
                        "supportsFunctionBreakpoints": true,
                        "supportsConditionalBreakpoints": true,
                        "supportsEvaluateForHovers": true,
                        "supportsSetVariable": true,
                        "supportsReadMemoryRequest": true,
                        "supportsWriteMemoryRequest": true,
                        "supportsSteppingGranularity": true,
                        "supportsDelayedStackTraceLoading": true,
                        "supportTerminateDebuggee": true,
                    })
                }),
                "launch" | "attach" => match subject(&request) {
                    Ok((subject, configuration)) => {
                        return Ok(Some(Self {
                            subject,
                            configuration,
                            request,
                            outlet,
                            first_line,
                            source,
                        }));
                    }
                    Err(error) => Err(error),
                },
                "disconnect" => {
                    outlet.respond(&request, Ok(json!(null)));
                    return Ok(None);
                }
                _ => Err("there is no target yet; send 'launch' or 'attach' first".into()),
            };
            outlet.respond(&request, result);
        }
    }

    pub fn outlet(&self) -> Outlet {
        self.outlet.clone()
    }

    pub fn refuse(self, error: &str) {
        self.outlet.respond(&self.request, Err(error.into()));
    }

    /// `pid` is that of the process, or of the command that is yet to start.
    pub fn accept(self, pid: Option<u32>) -> io::Result<DapServer> {
        let Self { subject, configuration, request, outlet, first_line, mut source } = self;
        let (post, messages) = crossbeam_channel::bounded(16);
        let stalled = post.clone();
        outlet.on_stall(move || drop(stalled.send(Message(Content::Dap(Arrival::Closed)))));
        thread::Builder::new().name("client".into()).spawn(move || {
            let tell = |arrival| post.send(Message(Content::Dap(arrival))).is_ok();
            let mut next = || {
                wire::read(&mut source).map_err(|error| {
                    let has_left = error.kind() == io::ErrorKind::UnexpectedEof;
                    has_left || tell(Arrival::Damaged(error.to_string()))
                })
            };
            while next()
                .is_ok_and(|read| tell(read.map_or_else(Arrival::Damaged, Arrival::Request)))
            {
            }
            tell(Arrival::Closed);
        })?;
        outlet.event("initialized", json!(null));
        let places = super::sources::Sources::new(configuration.source_map.clone(), first_line);
        Ok(DapServer::new((subject, pid, request), &configuration, (outlet, messages), places))
    }
}
