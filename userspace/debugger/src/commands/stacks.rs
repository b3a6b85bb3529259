//! A thread's stack, and the choice of a frame.

use acctrace_model::target::{Backtrace, Frame, TargetError};

use super::{
    Answer, Caller, CommandError, Output, Session,
    parse::{nothing, optional},
    view::{NEARBY_FRAMES, View},
};

/// Runaway recursion is cut here; `bt COUNT` shows more.
pub(super) const DEFAULT_FRAMES: usize = 1024;
const MAX_FRAMES: usize = 1 << 20;

/// Which frames a backtrace shows.
#[derive(Clone, Copy)]
pub(super) enum Depth {
    Innermost(usize),
    Outermost(usize),
}

impl Depth {
    pub(super) fn parse(count: &str) -> Result<Self, CommandError> {
        Ok(match optional::<isize>(count)? {
            Some(count @ ..0) => Self::Outermost(count.unsigned_abs()),
            count => Self::Innermost(count.map_or(DEFAULT_FRAMES, isize::unsigned_abs)),
        })
    }

    /// How many to unwind.
    pub(super) fn limit(self) -> usize {
        match self {
            Self::Innermost(count) => count.min(MAX_FRAMES),
            Self::Outermost(_) => MAX_FRAMES,
        }
    }

    pub(super) fn first(self, unwound: usize) -> usize {
        match self {
            Self::Innermost(_) => 0,
            Self::Outermost(count) => unwound.saturating_sub(count),
        }
    }
}

impl Session {
    /// Who made the launch. Where Python did, that is its line, unless the program's own native
    /// code is nearer.
    pub fn caller(&self) -> Caller {
        let Some(view) = &self.view else { return Caller::default() };
        let frames =
            view.machine.backtrace(view.about.tid, 4 * NEARBY_FRAMES).unwrap_or_default().frames;
        let outside = outside_first_module(&frames);
        let Some(nearest) = outside.clone().next() else { return Caller::default() };
        let with_source =
            outside.clone().find_map(|frame| Some((frame, Some(view.machine.source_line(frame)?))));
        let with_line = || Some((outside.clone().find(|frame| frame.line.is_some())?, None));
        let (frame, source_line) = with_source.or_else(with_line).unwrap_or((nearest, None));
        Caller {
            frame: Some(frame.clone()),
            via: (!std::ptr::eq(frame, nearest)).then(|| nearest.clone()),
            source_line,
        }
    }

    pub(super) fn info_launch(&mut self, rest: &str) -> Answer {
        nothing(rest)?;
        let views = [&self.view, &self.other_view].into_iter().flatten();
        let launch = views.into_iter().find_map(|view| view.about.launch.clone());
        let (launch, matched) = self.view().map(|_| launch)?.ok_or(CommandError::NoLaunch)?;
        Output::Launch { launch: launch.into(), matched }.into()
    }

    pub(super) fn backtrace(&mut self, count: &str) -> Answer {
        let (view, depth) = (self.view()?, Depth::parse(count)?);
        match view.frames(view.tid, depth)? {
            (0, backtrace) => Output::Backtrace(backtrace).into(),
            (first, backtrace) => Output::OuterFrames { first, backtrace }.into(),
        }
    }

    pub(super) fn python_backtrace(&mut self, rest: &str) -> Answer {
        let view = nothing(rest).and(Ok(self.view()?))?;
        let mut backtrace = view.machine.backtrace(view.tid, 16 * DEFAULT_FRAMES)?;
        backtrace.frames.retain(Frame::is_python);
        if backtrace.frames.is_empty() {
            backtrace.incomplete.get_or_insert("this thread runs no Python code".into());
        }
        Output::Backtrace(backtrace).into()
    }

    pub(super) fn frame(&mut self, wanted: &str) -> Answer {
        let view = self.view_mut()?;
        let name = wanted.strip_prefix("function ").unwrap_or(wanted);
        let number = match optional(wanted) {
            Ok(number) => number.unwrap_or(view.frame),
            Err(_) => view.frame_of(name)?,
        };
        view.choose_frame(number, false)
    }

    pub(super) fn move_frame(&mut self, count: &str, direction: isize) -> Answer {
        let view = self.view_mut()?;
        let distance = optional::<isize>(count)?.unwrap_or(1).saturating_mul(direction);
        if view.frame == 0 && distance < 0 {
            return Err(CommandError::Innermost);
        }
        view.choose_frame(view.frame.saturating_add_signed(distance), distance > 1)
    }
}

impl View {
    /// With `or_last`, a number beyond the stack means its end.
    pub(super) fn choose_frame(&mut self, wanted: usize, or_last: bool) -> Answer {
        let Backtrace { mut frames, incomplete } =
            self.machine.backtrace(self.tid, wanted.saturating_add(1).min(MAX_FRAMES))?;
        let frame = frames
            .pop()
            .filter(|_| or_last || frames.len() == wanted)
            .ok_or(CommandError::NoFrame(wanted))?;
        self.frame = frames.len();
        let note = (self.frame < wanted)
            .then(|| incomplete.unwrap_or_else(|| "this is the outermost frame".into()));
        let source_line = self.machine.source_line(&frame);
        Output::Frame { number: self.frame, source_line, frame, note }.into()
    }

    /// With the number of the first.
    pub(super) fn frames(&self, tid: u32, depth: Depth) -> Result<(usize, Backtrace), TargetError> {
        let mut backtrace = self.machine.backtrace(tid, depth.limit())?;
        let first = depth.first(backtrace.frames.len());
        backtrace.frames.drain(..first);
        Ok((first, backtrace))
    }

    fn frame_of(&self, name: &str) -> Result<usize, CommandError> {
        let is_named = |frame: &Frame| {
            let function = frame.function.as_deref();
            function.is_some_and(|each| each == name || each.split('(').next() == Some(name))
        };
        let mut incomplete = None;
        // A deep stack takes long, and most searches end early.
        for limit in [DEFAULT_FRAMES, MAX_FRAMES] {
            let backtrace = self.machine.backtrace(self.tid, limit)?;
            if let Some(number) = backtrace.frames.iter().position(is_named) {
                return Ok(number);
            }
            incomplete = backtrace.incomplete;
        }
        Err(CommandError::NoFrameOf { name: name.into(), incomplete })
    }
}

pub(super) fn outside_first_module(frames: &[Frame]) -> impl Iterator<Item = &Frame> + Clone {
    frames.iter().skip_while(|frame| frame.module == frames[0].module)
}
