//! Runs commands at one stop.

use std::time::Duration;

use acctrace_model::{
    launch::Launch,
    pattern::Match,
    target::{Backtrace, Frame, Register, Target, TargetError, Thread},
};

use super::{
    CommandError, Output,
    output::{ThreadRow, ThreadStack},
    parse::{Command, parse},
};

/// Runaway recursion is cut here; `bt COUNT` shows more.
const DEFAULT_FRAMES: usize = 1024;
const MAX_FRAMES: usize = 1 << 20;
/// How far up the stack the caller's source line is looked for.
const CALLER_FRAMES: usize = 24;

/// What a command leaves for the owner of the stop to do.
#[derive(Debug)]
pub enum Outcome {
    Show(Output),
    /// Give the stop this time limit, counted from now.
    Hold(Option<Duration>),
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

pub struct Session {
    target: Box<dyn Target>,
    launch: Launch,
    matched: Match,
    max_stop: Option<Duration>,
    current: u32,
}

impl Session {
    pub fn new(
        target: Box<dyn Target>,
        launch: Launch,
        matched: Match,
        max_stop: Option<Duration>,
    ) -> Self {
        Self { target, current: launch.tid, launch, matched, max_stop }
    }

    /// Who made the launch.
    pub fn caller(&self) -> Caller {
        let frames = self.top_frames(self.launch.tid);
        let mut outside = outside_first_module(&frames);
        let Some(nearest) = outside.next() else { return Caller::default() };
        let with_line =
            nearest.line.is_none().then(|| outside.find(|frame| frame.line.is_some())).flatten();
        let frame = with_line.unwrap_or(nearest);
        Caller {
            frame: Some(frame.clone()),
            via: with_line.map(|_| nearest.clone()),
            source_line: self.target.source_line(frame),
        }
    }

    fn top_frames(&self, tid: u32) -> Vec<Frame> {
        self.target.backtrace(tid, CALLER_FRAMES).unwrap_or_default().frames
    }

    pub fn execute(&mut self, line: &str) -> Result<Outcome, CommandError> {
        Ok(Outcome::Show(match parse(line)? {
            Command::Continue => return Ok(Outcome::Continue),
            Command::Detach => return Ok(Outcome::Detach),
            Command::Hold(limit) => return Ok(Outcome::Hold(limit.unwrap_or(self.max_stop))),
            Command::Help => Output::Help {},
            Command::InfoLaunch => Output::Launch {
                launch: Box::new(self.launch.clone()),
                matched: self.matched.clone(),
            },
            Command::Backtrace { limit, all_threads } => {
                self.backtraces(limit.unwrap_or(DEFAULT_FRAMES).min(MAX_FRAMES), all_threads)?
            }
            Command::InfoThreads => Output::Threads {
                threads: self.numbered_threads().map(|each| self.row(each)).collect(),
            },
            Command::Thread(wanted) => {
                Output::Thread { thread: self.choose_thread(wanted)?.into() }
            }
            Command::InfoRegisters(names) if names.is_empty() => {
                Output::Registers { registers: self.target.registers(self.current)? }
            }
            Command::InfoRegisters(names) => Output::Registers {
                registers: names
                    .iter()
                    .map(|name| self.register(name))
                    .collect::<Result<_, _>>()?,
            },
            Command::Examine(examine) => Output::Memory {
                rows: examine.run(&*self.target, |name| Ok(self.register(name)?.value))?,
            },
        }))
    }

    fn backtraces(&self, limit: usize, all_threads: bool) -> Result<Output, TargetError> {
        if !all_threads {
            return self.target.backtrace(self.current, limit).map(Output::Backtrace);
        }
        let stack = |(number, thread): (usize, Thread)| {
            let failed = |error: TargetError| Backtrace {
                frames: Vec::new(),
                incomplete: Some(error.to_string()),
            };
            let backtrace = self.target.backtrace(thread.tid, limit).unwrap_or_else(failed);
            ThreadStack { number, thread, backtrace }
        };
        Ok(Output::Backtraces { threads: self.numbered_threads().map(stack).collect() })
    }

    fn numbered_threads(&self) -> impl Iterator<Item = (usize, Thread)> + use<> {
        (1..).zip(self.target.threads())
    }

    fn row(&self, (number, thread): (usize, Thread)) -> ThreadRow {
        let frames = self.top_frames(thread.tid);
        let caller = outside_first_module(&frames).find(|frame| frame.function.is_some()).cloned();
        ThreadRow {
            number,
            current: thread.tid == self.current,
            thread,
            frame: frames.into_iter().next(),
            caller,
        }
    }

    /// A number from `info threads` wins over a tid of the same value.
    fn choose_thread(&mut self, wanted: Option<u32>) -> Result<ThreadRow, TargetError> {
        let tid = wanted.unwrap_or(self.current);
        let chosen = (wanted
            .and_then(|wanted| self.numbered_threads().find(|each| each.0 == wanted as usize)))
        .or_else(|| self.numbered_threads().find(|each| each.1.tid == tid))
        .ok_or(TargetError::NoThread(tid))?;
        self.current = chosen.1.tid;
        Ok(self.row(chosen))
    }

    fn register(&self, written: &str) -> Result<Register, CommandError> {
        let name = match written.trim_start_matches('$') {
            "pc" => "rip",
            "sp" => "rsp",
            "fp" => "rbp",
            name => name,
        };
        let found = self.target.registers(self.current)?.into_iter().find(|each| each.name == name);
        found.ok_or_else(|| CommandError::Register(written.into()))
    }
}

fn outside_first_module(frames: &[Frame]) -> impl Iterator<Item = &Frame> {
    frames.iter().skip_while(|frame| frame.module == frames[0].module)
}
