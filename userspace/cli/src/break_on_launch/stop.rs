//! One stop: announces it, then runs commands until one of them or something else ends it.

use std::{ops::ControlFlow, time::Duration};

use acctrace_debugger::{
    HostTarget, LaunchStop, Notice,
    commands::{Caller, CommandError, Outcome, Output, Session},
};
use acctrace_model::record::{Record, Stop};
use acctrace_symbols::Process;
use acctrace_tracer::monotonic_ns;
use crossbeam_channel::select_biased;
use serde::Serialize;

use super::Debugger;
use crate::{printer::status, prompt::Input};

pub(super) const TIME_LIMIT: &str = "max_stop";
const INTERRUPTED: &str = "interrupted";

pub(super) enum AfterStop {
    Wait,
    /// With the `reason` of the `detach` record.
    Detach(&'static str),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "result")]
struct CommandResult<'a> {
    command: &'a str,
    ok: bool,
    text: String,
    value: Option<&'a Output>,
    error: Option<String>,
}

impl Debugger {
    pub(super) fn serve(&mut self, stop: LaunchStop) -> anyhow::Result<AfterStop> {
        let LaunchStop { launch, matched, process } = stop;
        let Ok(target) = HostTarget::new(process, &self.modules) else {
            // Only a process that has died has no mappings to read.
            self.watch.remote.resume();
            return Ok(AfterStop::Wait);
        };
        let mut session =
            Session::new(Box::new(target), launch.clone(), matched.clone(), self.max_stop);
        let Caller { frame: caller, via, source_line } = session.caller();
        self.watch.print_pending();
        if self.watch.printer.json {
            self.watch.printer.record(&Record::Launch(launch.clone()));
        }
        self.watch.printer.record(&Record::Stop(Box::new(Stop {
            time_ns: monotonic_ns(),
            pid: launch.pid,
            tid: launch.tid,
            process: Process(launch.pid).name(),
            matched,
            launch,
            caller,
            via,
            source_line,
            max_stop_ms: milliseconds(self.max_stop),
        })));
        self.watch.printer.flush();
        if let (Some(limit), Some(_)) = (self.max_stop, &self.prompt) {
            status!(
                "the process runs on in {}, unless 'hold' extends that",
                humantime::format_duration(limit)
            );
        }
        loop {
            let flow = match self.next_line()? {
                ControlFlow::Continue(line) => self.execute(&mut session, line.trim()),
                ControlFlow::Break(after) => ControlFlow::Break(after),
            };
            if let ControlFlow::Break(after) = flow {
                return Ok(after);
            }
        }
    }

    /// What has happened to the stop comes before the next command, and can end the wait for one.
    fn next_line(&mut self) -> anyhow::Result<ControlFlow<AfterStop, String>> {
        let detach = |reason| Ok(ControlFlow::Break(AfterStop::Detach(reason)));
        let watch = &mut self.watch;
        loop {
            if watch.must_end() {
                return detach(if watch.interrupted.is_some() { INTERRUPTED } else { "error" });
            }
            let is_quiet = watch.interruptions.is_empty() && watch.notices.is_empty();
            let mut typed = crossbeam_channel::never();
            if is_quiet {
                if let Some(line) = self.script.pop_front() {
                    return Ok(ControlFlow::Continue(line));
                }
                let Some(prompt) = &mut self.prompt else { return detach("end_of_batch") };
                prompt.ask();
                typed = prompt.answers.clone();
            }
            select_biased! {
                recv(watch.interruptions) -> interruption => watch.interrupted = interruption.ok(),
                recv(watch.notices) -> notice => match notice? {
                    Notice::Expired => return detach(TIME_LIMIT),
                    Notice::Vanished => {
                        status!("the stopped process was killed");
                        return Ok(ControlFlow::Break(AfterStop::Wait));
                    }
                    _ => {}
                },
                recv(typed) -> input => {
                    self.prompt.iter_mut().for_each(|prompt| prompt.answered());
                    return match input? {
                        Input::Line(line) => Ok(ControlFlow::Continue(line)),
                        Input::Interrupted => detach(INTERRUPTED),
                        Input::End => detach("end_of_input"),
                    };
                },
                recv(watch.events) -> event => watch.on_event(event?),
            }
        }
    }

    fn execute(&mut self, session: &mut Session, line: &str) -> ControlFlow<AfterStop> {
        if line.is_empty() || line.starts_with('#') {
            return ControlFlow::Continue(());
        }
        let (result, flow) = match session.execute(line) {
            Ok(Outcome::Show(output)) => (Ok(Some(output)), ControlFlow::Continue(())),
            Ok(Outcome::Hold(limit)) => {
                self.watch.remote.limit_stop(limit);
                (
                    Ok(Some(Output::Held { max_stop_ms: milliseconds(limit) })),
                    ControlFlow::Continue(()),
                )
            }
            Ok(Outcome::Continue) => {
                self.watch.remote.resume();
                (Ok(None), ControlFlow::Break(AfterStop::Wait))
            }
            Ok(Outcome::Detach) => (Ok(None), ControlFlow::Break(AfterStop::Detach("requested"))),
            Err(error) => (Err(error), ControlFlow::Continue(())),
        };
        self.show(line, result);
        flow
    }

    fn show(&mut self, command: &str, result: Result<Option<Output>, CommandError>) {
        let printer = &mut self.watch.printer;
        let value = result.as_ref().ok().and_then(Option::as_ref);
        let error = result.as_ref().err().map(ToString::to_string);
        let text = value.map(ToString::to_string).unwrap_or_default();
        if let Some(error) = &error {
            self.command_failed = true;
            status!("error: {error}");
        }
        printer.echo(&text);
        match printer.json {
            true => printer.json_line(&CommandResult {
                command,
                ok: error.is_none(),
                text,
                value,
                error,
            }),
            false => printer.text(text),
        }
        printer.flush();
    }
}

fn milliseconds(limit: Option<Duration>) -> Option<u64> {
    limit.map(|limit| limit.as_millis().try_into().unwrap_or(u64::MAX))
}
