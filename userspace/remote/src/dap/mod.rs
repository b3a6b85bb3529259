//! The Debug Adapter Protocol. The host's threads and the device's lanes are in one list.

mod breakpoints;
mod frames;
mod memory;
mod opening;
mod running;
mod sources;
mod variables;
mod wire;

use std::time::{Duration, Instant};

use acctrace_debugger::{
    HaltCause,
    commands::{Session, TargetKind},
};
use crossbeam_channel::Receiver;
use serde::Deserialize;
use serde_json::{Value, json};

use self::{
    breakpoints::Breakpoints, frames::Place, sources::Sources, variables::Holder, wire::Request,
};
pub use self::{
    opening::{Configuration, Opening, Subject},
    wire::Outlet,
};
use crate::{CLIENT_GONE, Content, Ending, Message, REQUESTED, Server, Wish};

/// After the end, for the editor's `disconnect`.
const FAREWELL_PATIENCE: Duration = Duration::from_secs(5);
/// Lanes are numbered from here. No thread of the host has such an id.
const FIRST_LANE: u32 = 1 << 30;

pub(crate) enum Arrival {
    Request(Request),
    Damaged(String),
    Closed,
}

/// For the editor's user.
struct Failure(String);

impl<T: std::fmt::Display> From<T> for Failure {
    fn from(error: T) -> Self {
        Self(error.to_string())
    }
}

type Answer = Result<Value, Failure>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Configuring,
    /// With whether a stop that is only for acctrace's own sake is to be passed over.
    Running {
        hides_interrupt: bool,
    },
    Stopped,
}

pub struct DapServer {
    outlet: Outlet,
    messages: Receiver<Message>,
    subject: Subject,
    pid: Option<u32>,
    /// Answered once the configuration is done.
    opening: Option<Request>,
    stops_on_entry: bool,
    state: State,
    /// A file's stop, until the editor is ready for it.
    early_stop: Option<Option<HaltCause>>,
    has_stopped: bool,
    /// The user has asked for a step, an entry or a pause.
    awaits_stop: bool,
    /// The stop is about the device, or the user has turned to it.
    shows_lanes: bool,
    /// The thread that a command has turned to without running.
    refresh: Option<(TargetKind, u32)>,
    wish: Option<Wish>,
    /// Answered once the process has been let go.
    farewell: Option<Request>,
    is_closed: bool,
    breakpoints: Breakpoints,
    sources: Sources,
    /// By id less one. Both last until the process is resumed.
    frames: Vec<Place>,
    holders: Vec<(Place, Holder)>,
}

fn thread_id(target: TargetKind, tid: u32) -> u32 {
    if target == TargetKind::Device { FIRST_LANE + tid } else { tid }
}

fn thread_of(id: u32) -> (TargetKind, u32) {
    id.checked_sub(FIRST_LANE).map_or((TargetKind::Host, id), |tid| (TargetKind::Device, tid))
}

impl DapServer {
    fn new(
        (subject, pid, opening): (Subject, Option<u32>, Request),
        configuration: &Configuration,
        (outlet, messages): (Outlet, Receiver<Message>),
        sources: Sources,
    ) -> Self {
        Self {
            outlet,
            messages,
            subject,
            pid,
            opening: Some(opening),
            stops_on_entry: configuration.stop_on_entry,
            state: State::Configuring,
            early_stop: None,
            has_stopped: false,
            awaits_stop: false,
            shows_lanes: false,
            refresh: None,
            wish: None,
            farewell: None,
            is_closed: false,
            breakpoints: Breakpoints::new(&configuration.break_on_launch),
            sources,
            frames: Vec::new(),
            holders: Vec::new(),
        }
    }

    fn answer(&mut self, session: &mut Session, request: &Request) -> Answer {
        match &*request.command {
            "setBreakpoints" => self.set_source_breakpoints(session, request.arguments()?),
            "setFunctionBreakpoints" => {
                self.set_function_breakpoints(session, request.arguments()?)
            }
            "setExceptionBreakpoints" => Ok(json!(null)),
            "configurationDone" => self.start(session),
            "threads" => Ok(self.threads(session)),
            "pause" => self.pause(session),
            "source" => self.sources.contents(request.arguments()?),
            _ if self.state != State::Stopped => {
                Err("the process is running; pause it first".into())
            }
            "continue" | "next" | "stepIn" | "stepOut" => {
                self.go(session, &request.command, request.arguments()?)
            }
            "stackTrace" => self.stack(session, request.arguments()?),
            "scopes" => self.scopes(session, request.arguments()?),
            "variables" => self.variables(session, request.arguments()?),
            "setVariable" => self.set_variable(session, request.arguments()?),
            "evaluate" => self.evaluate(session, request.arguments()?),
            "readMemory" => memory::read(session, request.arguments()?),
            "writeMemory" => memory::write(session, request.arguments()?),
            other => Err(format!("acctrace does not have the request '{other}'").into()),
        }
    }

    fn disconnect(&mut self, request: Request) -> Wish {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Disconnect {
            terminate_debuggee: Option<bool>,
        }
        let Disconnect { terminate_debuggee } = request.arguments().unwrap_or_default();
        self.farewell = Some(request);
        // A process that acctrace has not started is never ended.
        match self.subject == Subject::Command && terminate_debuggee != Some(false) {
            true => Wish::Terminate,
            false => Wish::Detach(REQUESTED),
        }
    }
}

impl Server for DapServer {
    fn messages(&self) -> Receiver<Message> {
        self.messages.clone()
    }

    fn on_message(&mut self, session: &mut Session, Message(content): Message) -> Option<Wish> {
        match content {
            Content::Dap(Arrival::Request(request)) if request.command == "disconnect" => {
                return Some(self.disconnect(request));
            }
            Content::Dap(Arrival::Request(request)) => {
                let result = self.answer(session, &request).map_err(|Failure(error)| error);
                self.outlet.respond(&request, result);
                self.after_response(session);
            }
            Content::Dap(Arrival::Damaged(error)) => {
                self.outlet.output("important", &format!("{error}\n"))
            }
            Content::Dap(Arrival::Closed) => {
                self.is_closed = true;
                return Some(Wish::Detach(CLIENT_GONE));
            }
            Content::Gdb(_) => {}
        }
        self.wish.take()
    }

    fn on_stop(&mut self, session: &mut Session, cause: Option<HaltCause>) -> Option<Wish> {
        self.arrive(session, cause);
        self.wish.take()
    }

    fn on_error(&mut self, error: &str) {
        match self.opening.take() {
            Some(request) => self.outlet.respond(&request, Err(error.into())),
            None => self.outlet.output("important", &format!("{error}\n")),
        }
    }

    fn on_started(&mut self) {
        self.opening.take().inspect(|request| self.outlet.respond(request, Ok(json!(null))));
    }

    fn on_end(&mut self, ending: Ending) {
        match ending {
            Ending::Exited(Some(status)) => {
                self.outlet.event("exited", json!({"exitCode": status}))
            }
            Ending::Detached(why) if self.farewell.is_none() && why != "error" => {
                let why = why.replace('_', " ");
                self.outlet.output(
                    "important",
                    &format!("acctrace has detached ({why}); the process runs on\n"),
                );
            }
            _ => {}
        }
        self.outlet.event("terminated", json!(null));
        let deadline = Instant::now() + FAREWELL_PATIENCE;
        while self.farewell.is_none() && !self.is_closed {
            match self.messages.recv_deadline(deadline).map(|Message(content)| content) {
                Ok(Content::Dap(Arrival::Request(request))) => match &*request.command {
                    "disconnect" => self.farewell = Some(request),
                    _ => self.outlet.respond(&request, Err("the session is over".into())),
                },
                _ => break,
            }
        }
        self.farewell.take().inspect(|request| self.outlet.respond(request, Ok(json!(null))));
    }
}
