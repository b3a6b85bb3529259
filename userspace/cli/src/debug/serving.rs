//! Carries out what a server's client wishes.

use acctrace_debugger::HaltCause;
use acctrace_remote::{Ending, Message, Wish};
use crossbeam_channel::{Receiver, never};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Debugger, Setup, debug_settings, late_settings, stop::AfterStop};
use crate::{
    arguments::{Holding, Output, Script, Target},
    printer::status,
    serve::Serving,
};

impl Debugger {
    /// The command starts, or the process is attached, when the client of `serve_with` says so.
    pub(crate) fn unstarted(
        mut target: Target,
        script: Script,
        holding: Holding,
        device_debug: bool,
    ) -> anyhow::Result<Self> {
        if device_debug {
            target.settings = debug_settings(&target)?;
        }
        let setup = Setup { script, holding, device_debug, serving: None, is_started_late: true };
        let mut debugger = Self::start(&target, setup, None)?;
        (debugger.late_probes, debugger.late_process) = (Some(late_settings()?), target.pid);
        Ok(debugger)
    }

    pub(crate) fn command_pid(&self) -> Option<u32> {
        self.watch.command_pid()
    }

    pub(crate) fn serve_with(&mut self, serving: Serving) {
        self.serving.insert(serving).is_open = true;
    }

    pub(super) fn client_channels(&self) -> (Receiver<Message>, Receiver<std::time::Instant>) {
        self.serving
            .as_ref()
            .map_or((never(), never()), |it| (it.messages.clone(), it.ticks.clone()))
    }

    pub(super) fn is_client_in_charge(&self) -> bool {
        self.serving.as_ref().is_some_and(|serving| serving.is_open)
    }

    pub(super) fn has_client_left(&mut self) -> bool {
        self.serving.as_mut().is_some_and(|serving| serving.has_client_left())
    }

    /// `None` while the process is to stay as it is.
    pub(super) fn offer_stop(&mut self, cause: Option<HaltCause>) -> Option<AfterStop> {
        let (command, printer) = (self.watch.command_pid(), &mut self.watch.printer);
        let wish = self.serving.as_mut()?.on_stop(&mut self.session, cause, (printer, command));
        self.grant(wish)
    }

    pub(super) fn on_message(&mut self, message: Message) -> Option<AfterStop> {
        let wish = self.serving.as_mut()?.server.on_message(&mut self.session, message);
        self.grant(wish)
    }

    fn grant(&mut self, wish: Option<Wish>) -> Option<AfterStop> {
        if let Err(error) = self.arm_if_needed() {
            self.tell_of_error(&error);
        }
        match wish? {
            Wish::Start => match self.start_late() {
                Ok(()) => self.serving.as_mut()?.server.on_started(),
                Err(error) => {
                    self.tell_of_error(&error);
                    return Some(AfterStop::Detach("error"));
                }
            },
            Wish::Resume => {
                self.session.resume();
                return Some(AfterStop::Wait);
            }
            Wish::Hold(limit) => {
                self.stop_limit = limit;
                self.watch.remote.limit_stop(limit);
            }
            Wish::Terminate => {
                self.ends_command = true;
                return Some(AfterStop::Detach("requested"));
            }
            Wish::Detach(reason) => return Some(AfterStop::Detach(reason)),
            _ => {}
        }
        None
    }

    fn start_late(&mut self) -> anyhow::Result<()> {
        match self.late_process.take() {
            Some(id) => self.watch.attach(&mut self.session, id),
            None => self.watch.start_command(&Output { json: false, file: None })?,
        }
        Ok(())
    }

    fn tell_of_error(&mut self, error: &anyhow::Error) {
        status!("error: {error}");
        self.serving.iter_mut().for_each(|serving| serving.server.on_error(&error.to_string()));
    }

    /// The process has been let go. Returns whether a debugger has failed.
    pub(super) fn finish_serving(&mut self, reason: Option<&'static str>) -> bool {
        let Some(serving) = self.serving.take() else { return false };
        if let Some(pid) = self.watch.command_pid().filter(|_| self.ends_command) {
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGTERM);
        }
        let pid = self.session.about().map(|about| about.pid);
        let is_root = pid.is_none_or(|pid| self.watch.is_root(pid));
        let ending = match reason {
            None if self.session.has_exited() || self.watch.target_exited && is_root => {
                Ending::Exited(self.watch.exit_status(pid))
            }
            _ => Ending::Detached(reason.unwrap_or("interrupted")),
        };
        crate::dap::flush_output();
        serving.finish(ending)
    }
}
