//! Threads, their stacks, and the choice of a frame.

use acctrace_model::target::{Backtrace, Frame, Register, TargetError, Thread};
use acctrace_symbols::FrameRegisters;

use super::{
    Answer, Caller, CommandError, Output, Session,
    output::{ThreadRow, ThreadStack},
    parse::{nothing, optional},
    view::{NEARBY_FRAMES, View},
};

/// Runaway recursion is cut here; `bt COUNT` shows more.
pub(super) const DEFAULT_FRAMES: usize = 1024;
const MAX_FRAMES: usize = 1 << 20;

pub(super) fn frame_limit(count: &str) -> Result<usize, CommandError> {
    Ok(optional(count)?.unwrap_or(DEFAULT_FRAMES).min(MAX_FRAMES))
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
        let (launch, matched) = self.view()?.about.launch.clone().ok_or(CommandError::NoLaunch)?;
        Output::Launch { launch: launch.into(), matched }.into()
    }

    pub(super) fn backtrace(&mut self, count: &str) -> Answer {
        let view = self.view()?;
        Output::Backtrace(view.machine.backtrace(view.tid, frame_limit(count)?)?).into()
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

    pub(super) fn all_backtraces(&mut self, count: &str) -> Answer {
        let (view, limit) = (self.view()?, frame_limit(count)?);
        let stack = |(number, thread): (usize, Thread)| {
            let failed = |error: TargetError| Backtrace {
                frames: Vec::new(),
                incomplete: Some(error.to_string()),
            };
            let backtrace = view.machine.backtrace(thread.tid, limit).unwrap_or_else(failed);
            ThreadStack { number, thread, backtrace }
        };
        Output::Backtraces { threads: view.numbered_threads().map(stack).collect() }.into()
    }

    pub(super) fn info_threads(&mut self, rest: &str) -> Answer {
        let view = nothing(rest).and(Ok(self.view()?))?;
        Output::Threads { threads: view.numbered_threads().map(|each| view.row(each)).collect() }
            .into()
    }

    /// A number from `info threads` wins over a tid of the same value.
    pub(super) fn thread(&mut self, wanted: &str) -> Answer {
        if wanted.starts_with("apply") {
            return Err(CommandError::Usage("thread apply all bt [COUNT]"));
        }
        let (wanted, view) = (optional::<u32>(wanted)?, self.view_mut()?);
        let tid = wanted.unwrap_or(view.tid);
        let chosen = (wanted
            .and_then(|wanted| view.numbered_threads().find(|each| each.0 == wanted as usize)))
        .or_else(|| view.numbered_threads().find(|each| each.1.tid == tid))
        .ok_or(TargetError::NoThread(tid))?;
        if std::mem::replace(&mut view.tid, chosen.1.tid) != chosen.1.tid {
            (view.frame, view.hidden) = (0, 0);
        }
        Output::Thread { thread: view.row(chosen).into() }.into()
    }

    pub(super) fn frame(&mut self, wanted: &str) -> Answer {
        let view = self.view_mut()?;
        let name = wanted.strip_prefix("function ").unwrap_or(wanted);
        let number = match optional(wanted) {
            Ok(number) => number.unwrap_or(view.frame),
            Err(_) => {
                let frames = view.machine.backtrace(view.tid, DEFAULT_FRAMES)?.frames;
                let is_named = |function: &String| {
                    function == name || function.split('(').next() == Some(name)
                };
                let found =
                    frames.iter().position(|frame| frame.function.as_ref().is_some_and(is_named));
                found.ok_or_else(|| CommandError::NoFrameOf(name.into()))?
            }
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

    pub(super) fn info_registers(&mut self, names: &str) -> Answer {
        let view = self.view()?;
        let mut registers = view.machine.registers(view.tid)?;
        if view.frame > 0 {
            let frame = view.entry()?.activation.ok_or(CommandError::NoRegisters)?;
            // A call does not keep the others.
            registers.retain_mut(|register| {
                match FrameRegisters::NAMES.iter().position(|name| *name == register.name) {
                    Some(number) => {
                        frame.registers.0[number].map(|value| register.value = value).is_some()
                    }
                    None => frame.level == 0 || register.name != "eflags",
                }
            });
        }
        let find = |written: &str| -> Result<Register, CommandError> {
            let name = match written.trim_start_matches('$') {
                "pc" => "rip",
                "sp" => "rsp",
                "fp" => "rbp",
                name => name,
            };
            let found = registers.iter().find(|each| each.name == name).copied();
            found.ok_or_else(|| CommandError::Register(written.into()))
        };
        let named: Vec<_> = names.split_whitespace().map(find).collect::<Result<_, _>>()?;
        Output::Registers { registers: if named.is_empty() { registers } else { named } }.into()
    }
}

impl View {
    /// With `or_last`, a number beyond the stack means its end.
    pub(super) fn choose_frame(&mut self, wanted: usize, or_last: bool) -> Answer {
        let mut frames =
            self.machine.backtrace(self.tid, wanted.saturating_add(1).min(MAX_FRAMES))?.frames;
        let frame = frames
            .pop()
            .filter(|_| or_last || frames.len() == wanted)
            .ok_or(CommandError::NoFrame(wanted))?;
        self.frame = frames.len();
        Output::Frame { number: self.frame, source_line: self.machine.source_line(&frame), frame }
            .into()
    }

    fn numbered_threads(&self) -> impl Iterator<Item = (usize, Thread)> + use<> {
        (1..).zip(self.machine.threads())
    }

    fn row(&self, (number, thread): (usize, Thread)) -> ThreadRow {
        let frames = self.machine.backtrace(thread.tid, NEARBY_FRAMES).unwrap_or_default().frames;
        let named = || outside_first_module(&frames).find(|frame| frame.function.is_some());
        let caller = frames.iter().find(|frame| frame.is_python()).or_else(named).cloned();
        ThreadRow {
            number,
            current: thread.tid == self.tid,
            thread,
            frame: frames.into_iter().next(),
            caller,
        }
    }
}

fn outside_first_module(frames: &[Frame]) -> impl Iterator<Item = &Frame> + Clone {
    frames.iter().skip_while(|frame| frame.module == frames[0].module)
}
