//! Starting, continuing, stepping and stopping.

use acctrace_debugger::{
    HaltCause,
    commands::{Outcome, Output, Session, TargetKind},
};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, DapServer, Failure, State, Subject, thread_id, thread_of};
use crate::{Server as _, Wish, reason};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Go {
    thread_id: u32,
    granularity: Option<String>,
}

impl DapServer {
    pub(super) fn start(&mut self, session: &mut Session) -> Answer {
        if self.state != State::Configuring {
            return Err("the configuration is done already".into());
        }
        self.state = State::Running { hides_interrupt: false };
        if self.subject == Subject::Command {
            self.place_breakpoints(session);
            // Otherwise a launch in any of its processes may bring the first stop.
            if let Some(pid) = self.pid.filter(|_| !self.breakpoints.are_all_launches()) {
                session.keep_to(pid);
            }
        }
        self.wish = Some(Wish::Start);
        Ok(json!(null))
    }

    /// The events that must follow a response.
    pub(super) fn after_response(&mut self, session: &mut Session) {
        if let Some(cause) = self.early_stop.take_if(|_| self.state != State::Configuring) {
            self.on_file_ready(session, cause);
        }
        if let Some((target, tid)) = self.refresh.take() {
            self.shows_lanes |= target == TargetKind::Device;
            self.tell_of_stop((target, tid), "goto", "chosen by a command", None);
        }
    }

    fn on_file_ready(&mut self, session: &mut Session, cause: Option<HaltCause>) {
        self.on_started();
        self.arrive(session, cause);
    }

    pub(super) fn pause(&mut self, session: &mut Session) -> Answer {
        if let State::Running { hides_interrupt } = &mut self.state {
            (*hides_interrupt, self.awaits_stop) = (false, true);
            self.interrupt(session);
        }
        Ok(json!(null))
    }

    pub(super) fn interrupt(&self, session: &mut Session) {
        self.pid.into_iter().filter(|_| !self.has_stopped).for_each(|pid| session.keep_to(pid));
        session.interrupt();
    }

    pub(super) fn go(&mut self, session: &mut Session, request: &str, go: Go) -> Answer {
        let (target, tid) = thread_of(go.thread_id);
        let is_at_launch = |session: &Session| {
            session
                .about()
                .and_then(|it| it.launch.as_ref())
                .is_some_and(|it| it.0.tid == go.thread_id)
        };
        let command = match (request, go.granularity.as_deref() == Some("instruction")) {
            ("continue", _) => "continue",
            ("stepOut", _) => "finish",
            ("next", true) => "nexti",
            ("next", false) => "next",
            (_, true) => "stepi",
            (_, false) if is_at_launch(session) => "enter",
            (_, false) => "step",
        };
        if request != "continue" {
            session.select(target, tid, None)?;
        }
        self.carry_out(session, command)?;
        Ok(json!((request == "continue").then(|| json!({"allThreadsContinued": true}))))
    }

    /// Returns the command's text.
    pub(super) fn carry_out(
        &mut self,
        session: &mut Session,
        command: &str,
    ) -> Result<String, Failure> {
        let place = |session: &mut Session| {
            let target = session.current_target();
            session
                .sight(target)
                .ok()
                .map(|it| (target, it.tid, it.hidden, it.focus(it.tid).map(|it| it.block)))
        };
        let before = place(session);
        let output = match session.execute(command)? {
            Outcome::Show(Output::Handoff(_)) => {
                return Err("an editor's process cannot be handed off".into());
            }
            Outcome::Show(output) => output,
            Outcome::Hold(limit) => {
                self.wish = Some(Wish::Hold(limit));
                Output::Held { max_stop_ms: limit.map(|limit| limit.as_millis() as u64) }
            }
            Outcome::Continue => {
                self.resume();
                self.awaits_stop = !matches!(command, "continue" | "c");
                return Ok(String::new());
            }
            Outcome::Detach => {
                self.wish = Some(Wish::Detach(crate::REQUESTED));
                Output::Done {}
            }
        };
        let after = place(session).filter(|after| Some(*after) != before && after.1 != 0);
        self.refresh = after.map(|(target, tid, ..)| (target, tid));
        Ok(output.to_string())
    }

    fn resume(&mut self) {
        (self.state, self.wish) = (State::Running { hides_interrupt: false }, Some(Wish::Resume));
    }

    pub(super) fn arrive(&mut self, session: &mut Session, cause: Option<HaltCause>) {
        if self.state == State::Configuring {
            self.early_stop = Some(cause);
            return;
        }
        // Any stop has ended a step.
        let is_awaited = std::mem::take(&mut self.awaits_stop);
        let is_hidden = match (&cause, std::mem::replace(&mut self.state, State::Stopped)) {
            (Some(HaltCause::Interrupt), State::Running { hides_interrupt }) => hides_interrupt,
            (Some(HaltCause::Attach), _) => session.is_live() && !self.stops_on_entry,
            _ => !is_awaited && self.breakpoints.is_unwanted(session, cause.as_ref()),
        };
        if let Some(pid) = session.about().map(|about| about.pid).filter(|_| session.is_live()) {
            self.has_stopped = true;
            session.keep_to(pid);
        }
        let (target, text) = (session.current_target(), reason::describe(session, cause.as_ref()));
        let hit = self.breakpoints.hit(session, cause.as_ref());
        self.place_breakpoints(session);
        if is_hidden {
            return self.resume();
        }
        let lane = session.sight(target).map_or(0, |sight| sight.tid);
        let thread = match session.about().filter(|_| lane == 0) {
            Some(about) => (TargetKind::Host, about.tid),
            None => (target, lane),
        };
        self.shows_lanes = thread.0 == TargetKind::Device;
        let reason = match cause {
            None => "function breakpoint",
            Some(HaltCause::Attach | HaltCause::Entered) => "entry",
            Some(HaltCause::Breakpoint { .. }) => "breakpoint",
            Some(HaltCause::Watchpoint { .. }) => "data breakpoint",
            Some(HaltCause::Step | HaltCause::Finish { .. } | HaltCause::LaneExited) => "step",
            Some(HaltCause::Signal { .. } | HaltCause::Fault { .. } | HaltCause::Error { .. }) => {
                "exception"
            }
            Some(_) => "pause",
        };
        self.tell_of_stop(thread, reason, &text, hit);
    }

    fn tell_of_stop(
        &mut self,
        (target, tid): (TargetKind, u32),
        reason: &str,
        text: &str,
        hit: Option<u32>,
    ) {
        (self.frames, self.holders) = Default::default();
        let body = json!({
            "reason": reason,
            "description": text,
            "text": (reason == "exception").then_some(text),
            "threadId": thread_id(target, tid),
            "allThreadsStopped": true,
            "hitBreakpointIds": hit.map(|id| [id]),
        });
        self.outlet.event("stopped", body);
    }
}
