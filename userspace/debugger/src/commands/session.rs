//! A user's dealings with a target: one stop, many stops of live processes, or a file.

use std::{collections::VecDeque, time::Duration};

use acctrace_listing::Syntax;
use acctrace_model::{
    api::Api,
    launch::Launch,
    pattern::Match,
    target::{Frame, TargetError},
};
use acctrace_saved::{About, Opened};
use acctrace_symbols::AddressSpace;
use acctrace_values::History;

use super::{
    Answer, CommandError, Output, Saving,
    parse::{parse, parse_time_limit},
    source::Listed,
    view::View,
};
use crate::{device::Device, run::Runner};

/// What a command leaves for the owner of the stop to do.
#[derive(Debug)]
pub enum Outcome {
    Show(Output),
    /// Give the stop this time limit, counted from now.
    Hold(Option<Duration>),
    /// Resume the process: with `Session::resume`, if the session is a live one.
    Continue,
    Detach,
}

#[derive(Default)]
pub struct Caller {
    /// The nearest frame outside the runtime that has a line, or else the nearest.
    pub frame: Option<Frame>,
    /// The frame that called the runtime, where that is not `frame`.
    pub via: Option<Frame>,
    pub source_line: Option<String>,
}

#[derive(Default)]
pub struct Session {
    /// `None` before the first stop.
    pub(super) view: Option<View>,
    /// That of the target which is not the current one.
    pub(super) other_view: Option<View>,
    /// The launch that stays held while the device runs alone.
    pub(super) kept_launch: Option<(Launch, Match)>,
    /// The device was the current target at the resume, so an interrupt is about it.
    pub(super) returns_to_device: bool,
    /// The device is attached at a launch even if no command has looked at it.
    pub(super) catches_faults: bool,
    /// `None` unless the session is live.
    pub(super) runner: Option<Runner>,
    pub(super) device_core: Option<Device>,
    pub(super) apis: &'static [&'static Api],
    pub(super) history: History,
    pub(super) max_stop: Option<Duration>,
    pub(super) is_saved: bool,
    /// The user has heard that `has_nan` may have looked too early.
    pub(super) has_doubted_screening: bool,
    pub(super) syntax: Syntax,
    pub(super) listed: Option<Listed>,
    /// The breakpoint of an `advance`, which is not to outlast the next stop.
    pub(super) destination: Option<u32>,
    /// For the `snapshot` commands that are to run after the process was let go.
    pub(super) savings: VecDeque<Result<Saving, CommandError>>,
}

impl Session {
    /// For a snapshot or a core.
    pub fn saved(opened: Opened) -> Self {
        Self {
            view: Some(View::new(opened.machine, opened.about)),
            is_saved: true,
            ..Self::default()
        }
    }

    pub fn execute(&mut self, line: &str) -> Result<Outcome, CommandError> {
        if let Some((number, runner)) = self.destination.take().zip(self.runner.as_mut()) {
            runner.breakpoints.remove(number);
        }
        let (syntax, arguments) = parse(line)?;
        (syntax.run)(self, arguments).map_err(|error| match error {
            CommandError::Usage("") => CommandError::Usage(syntax.usage),
            error => error,
        })
    }

    /// The process and the launch, as of the current stop.
    pub fn about(&self) -> Option<&About> {
        self.host_view().ok().map(|view| &view.about)
    }

    pub fn space(&self) -> Option<&AddressSpace> {
        self.host_view().ok().map(|view| view.machine.space())
    }

    pub(super) fn view(&self) -> Result<&View, TargetError> {
        self.view.as_ref().ok_or(TargetError::Resumed)
    }

    pub(super) fn view_mut(&mut self) -> Result<&mut View, TargetError> {
        self.listed = None;
        self.view.as_mut().ok_or(TargetError::Resumed)
    }

    pub(super) fn live_parts(&mut self) -> Result<(&mut Runner, &mut View), CommandError> {
        let runner = self.runner.as_mut().ok_or(CommandError::NotLive)?;
        Ok((runner, self.view.as_mut().ok_or(TargetError::Resumed)?))
    }

    pub(super) fn hold(&mut self, time: &str) -> Answer {
        let limit = (!time.is_empty()).then(|| parse_time_limit(time)).transpose()?;
        if self.is_saved {
            Err(CommandError::NotLive)
        } else {
            let limit = limit.unwrap_or(self.max_stop);
            self.runner.iter_mut().for_each(|runner| runner.limit_stop(limit));
            Ok(Outcome::Hold(limit))
        }
    }
}
