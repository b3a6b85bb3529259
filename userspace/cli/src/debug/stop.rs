//! One stop: announces it, then runs commands until one of them or something else ends it.

use std::{ops::ControlFlow, time::Duration};

use acctrace_debugger::{
    HaltCause, Notice,
    commands::{Caller, Outcome, Output},
};
use acctrace_model::record::{self, Record};
use acctrace_remote::CLIENT_GONE;
use acctrace_tracer::monotonic_ns;
use crossbeam_channel::select_biased;

use super::{Debugger, Stop, handing_off::is_at_chosen_place};
use crate::{
    debug_files,
    printer::status,
    prompt::{Input, KeptCtrlC},
    signals,
};

pub(super) const TIME_LIMIT: &str = "max_stop";
const INTERRUPTED: &str = "interrupted";
const END_OF_BATCH: &str = "end_of_batch";

pub(super) enum AfterStop {
    Wait,
    /// With the `reason` of the `detach` record.
    Detach(&'static str),
}

enum Turn {
    Line(String),
    Message(acctrace_remote::Message),
    Tick,
    End(AfterStop),
}

impl Debugger {
    pub(super) fn serve(&mut self, stop: Stop) -> anyhow::Result<AfterStop> {
        let time_ns = monotonic_ns();
        let entered = match stop {
            Stop::Launch(stop) => self.session.enter_launch(*stop).then_some(None),
            Stop::Halt(process) => self.session.enter_halt(process).map(Some),
        };
        let Some(cause) = entered else {
            // Only a process that has died has no mappings to read.
            self.session.resume();
            return Ok(AfterStop::Wait);
        };
        self.stop_limit = self.max_stop;
        if self.is_client_in_charge() {
            return self.take_turns(Some(cause));
        }
        self.is_at_chosen_place =
            !self.session.is_on_device() && cause.as_ref().is_some_and(is_at_chosen_place);
        let (script, is_batch) = (
            self.console.script.iter().map(String::as_str),
            self.console.prompt.is_none() && self.serving.is_none(),
        );
        if let Some(count) = self.session.answer_from_copy(script, is_batch) {
            return Ok(self.serve_from_copy(time_ns, cause, count));
        }
        // The client can connect while the stop is being described.
        let is_offered = self.console.script.is_empty()
            && self.serving.as_ref().is_some_and(|serving| !serving.shares_terminal());
        if is_offered && let Some(after) = self.offer_stop(cause.clone()) {
            return Ok(after);
        }
        let is_step = matches!(cause, Some(HaltCause::Step | HaltCause::Finish { .. }));
        self.announce(time_ns, cause.clone());
        if let Some(limit) = self.max_stop.filter(|_| !is_batch && !is_step) {
            let hold = if self.serving.is_some() { "monitor hold" } else { "hold" };
            let limit = humantime::format_duration(limit);
            status!("the process runs on in {limit}, unless '{hold}' extends that");
        }
        self.take_turns((self.serving.is_some() && !is_offered).then_some(cause))
    }

    /// A client gets the stop of `unoffered` after the `--ex` commands.
    fn take_turns(
        &mut self,
        mut unoffered: Option<Option<HaltCause>>,
    ) -> anyhow::Result<AfterStop> {
        loop {
            let after = match unoffered.take_if(|_| self.console.script.is_empty()) {
                Some(cause) => self.offer_stop(cause),
                None => match self.next_turn()? {
                    Turn::Line(line) => self.execute(&line).break_value(),
                    Turn::Message(message) => self.on_message(message),
                    Turn::Tick => self.has_client_left().then_some(AfterStop::Detach(CLIENT_GONE)),
                    Turn::End(after) => Some(after),
                },
            };
            if let Some(after) = after {
                return Ok(after);
            }
        }
    }

    /// The process goes first, and so does not wait for debug information or for the output.
    fn serve_from_copy(
        &mut self,
        time_ns: u64,
        cause: Option<HaltCause>,
        count: usize,
    ) -> AfterStop {
        let lines: Vec<_> = self.console.script.drain(..count).collect();
        let ending = self.console.script.pop_front();
        let after = match ending.as_ref().map(|line| self.session.execute(line)) {
            Some(Ok(Outcome::Continue)) => AfterStop::Wait,
            Some(_) => AfterStop::Detach("requested"),
            None => AfterStop::Detach(END_OF_BATCH),
        };
        if let AfterStop::Detach(_) = after {
            self.close_helpers();
            self.watch.remote.detach();
            self.session.space().into_iter().for_each(debug_files::fetch);
        } else {
            self.session.resume();
        }
        self.announce(time_ns, cause);
        for line in lines {
            let _ = self.execute(&line);
        }
        ending.inspect(|line| self.console.show(&mut self.watch.printer, line.trim(), Ok(None)));
        after
    }

    /// With no cause, the stop is at a launch.
    fn announce(&mut self, time_ns: u64, cause: Option<HaltCause>) {
        self.session.take_notes().iter().for_each(|note| status!("{note}"));
        self.watch.print_pending();
        let (printer, max_stop_ms) = (&mut self.watch.printer, milliseconds(self.max_stop));
        if let Some(halt) = cause.and_then(|cause| self.session.describe(cause)) {
            printer.halt(&halt, time_ns, max_stop_ms);
        } else if let Some(about) = self.session.about()
            && let Some((launch, matched)) = about.launch.clone()
        {
            let Caller { frame: caller, via, source_line } = self.session.caller();
            if printer.json {
                printer.record(&Record::Launch(launch.clone()));
            }
            let (pid, tid, process) = (launch.pid, launch.tid, about.name.clone());
            let stop = record::Stop {
                time_ns,
                pid,
                tid,
                process,
                matched,
                launch,
                caller,
                via,
                source_line,
                max_stop_ms,
            };
            printer.record(&Record::Stop(stop.into()));
        }
        printer.flush();
    }

    /// What has happened to the stop comes before the next command, and can end the wait for one.
    fn next_turn(&mut self) -> anyhow::Result<Turn> {
        let detach = |reason| Ok(Turn::End(AfterStop::Detach(reason)));
        let (messages, ticks) = self.client_channels();
        let (watch, console) = (&mut self.watch, &mut self.console);
        signals::let_detach_wait(self.session.must_leave());
        loop {
            if watch.must_end() {
                return detach(if watch.interrupted.is_some() { INTERRUPTED } else { "error" });
            }
            let is_quiet = watch.interruptions.is_empty() && watch.notices.is_empty();
            let mut typed = crossbeam_channel::never();
            if is_quiet && (self.serving.is_none() || !console.script.is_empty()) {
                if let Some(line) = console.script.pop_front() {
                    return Ok(Turn::Line(line));
                }
                let Some(prompt) = &mut console.prompt else { return detach(END_OF_BATCH) };
                signals::let_ctrl_c_halt(false);
                prompt.ask();
                typed = prompt.answers.clone();
            }
            select_biased! {
                recv(watch.interruptions) -> interruption => {
                    watch.interrupted = interruption.ok().filter(|each| !each.only_halts)
                }
                recv(watch.notices) -> notice => match notice? {
                    Notice::Expired => {
                        self.session.abandon_helpers();
                        return detach(TIME_LIMIT);
                    }
                    Notice::Vanished => {
                        status!("the stopped process was killed");
                        self.session.resume();
                        return Ok(Turn::End(AfterStop::Wait));
                    }
                    Notice::Host(event) => self.session.on_event(event),
                    other => watch.on_notice(other),
                },
                recv(ticks) -> _ => return Ok(Turn::Tick),
                recv(messages) -> message => return Ok(Turn::Message(message?)),
                recv(typed) -> input => {
                    console.prompt.iter_mut().for_each(|prompt| prompt.answered());
                    return match input? {
                        Input::Line(line) => Ok(Turn::Line(line)),
                        Input::Interrupted => detach(INTERRUPTED),
                        Input::End => detach("end_of_input"),
                    };
                },
                recv(watch.events) -> event => watch.on_event(event?),
            }
        }
    }

    fn execute(&mut self, line: &str) -> ControlFlow<AfterStop> {
        let Some(line) = crate::console::command_in(line) else { return ControlFlow::Continue(()) };
        let (mut result, mut flow) = (Ok(None), ControlFlow::Continue(()));
        // The stopped command would find the signal waiting, and die of it.
        let kept = (self.is_own && self.is_interactive).then(KeptCtrlC::begin);
        let outcome = self.session.execute(line);
        drop(kept);
        match outcome {
            Ok(Outcome::Show(Output::Handoff(handoff))) => {
                return self.begin_handoff(line, handoff);
            }
            Ok(Outcome::Show(output)) => result = self.arm_if_needed().map(|()| Some(output)),
            Ok(Outcome::Hold(limit)) => {
                self.stop_limit = limit;
                self.watch.remote.limit_stop(limit);
                result = Ok(Some(Output::Held { max_stop_ms: milliseconds(limit) }));
            }
            Ok(Outcome::Continue) => {
                self.session.resume();
                flow = ControlFlow::Break(AfterStop::Wait);
            }
            Ok(Outcome::Detach) => flow = ControlFlow::Break(AfterStop::Detach("requested")),
            Err(error) => result = Err(error.into()),
        }
        self.console.show(&mut self.watch.printer, line, result);
        // After a resume they come once Ctrl-C is served.
        if flow.is_continue() {
            self.session.take_notes().iter().for_each(|note| status!("{note}"));
        }
        flow
    }

    pub(super) fn arm_if_needed(&mut self) -> anyhow::Result<()> {
        let Some(settings) =
            self.late_probes.as_ref().filter(|_| self.session.has_launch_breakpoints()).cloned()
        else {
            return Ok(());
        };
        let armed = self.watch.arm(settings);
        self.session.on_armed(armed.is_ok());
        armed.map(|()| self.late_probes = None)
    }
}

fn milliseconds(limit: Option<Duration>) -> Option<u64> {
    limit.map(|limit| limit.as_millis().try_into().unwrap_or(u64::MAX))
}
