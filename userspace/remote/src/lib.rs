//! Serves a session to other debuggers: gdb and lldb by the GDB remote protocol, editors by DAP.
//!
//! Threads only read from the clients. The session's owner passes what they have read to the
//! [`Server`], and carries out its [`Wish`]es.

pub mod dap;
pub mod gdb;
mod reason;
mod sys;

use std::time::Duration;

use acctrace_debugger::{HaltCause, commands::Session};
use crossbeam_channel::Receiver;

pub trait Server {
    fn messages(&self) -> Receiver<Message>;

    fn on_message(&mut self, session: &mut Session, message: Message) -> Option<Wish>;

    /// With no cause, the stop is at a launch. A file has one stop, which lasts.
    fn on_stop(&mut self, session: &mut Session, cause: Option<HaltCause>) -> Option<Wish>;

    /// `Wish::Start` has been carried out.
    fn on_started(&mut self) {}

    /// A wish could not be carried out, or the launch breakpoints have no probes.
    fn on_error(&mut self, _error: &str) {}

    /// The process has been let go. This may wait a moment for the clients to take their leave.
    fn on_end(&mut self, ending: Ending);
}

/// What a client has sent.
pub struct Message(Content);

enum Content {
    Gdb(gdb::Arrival),
    Dap(dap::Arrival),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wish {
    /// The client has set its breakpoints: start the command, or attach.
    Start,
    Resume,
    /// The stop's new time limit.
    Hold(Option<Duration>),
    /// With the `reason` of the `detach` record.
    Detach(&'static str),
    /// Detach, and ask the command that the client has started to end.
    Terminate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// With the status as a shell reports it, where that is known.
    Exited(Option<u8>),
    /// With the `reason` of the `detach` record.
    Detached(&'static str),
}

const REQUESTED: &str = "requested";
/// The `reason` of the `detach` record when a client has left without a word.
pub const CLIENT_GONE: &str = "client_gone";
