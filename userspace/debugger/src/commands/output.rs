//! What commands answer: data for JSON, and the same as text.

use std::{fmt, time::Duration};

use acctrace_model::{
    kernel::Kernel,
    launch::{Launch, by},
    pattern::Match,
    target::{Backtrace, Frame, Register, Thread},
    text::Safe,
};
use serde::Serialize;

use super::{examine::Row, parse::COMMANDS};

#[derive(Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Output {
    Launch {
        launch: Box<Launch>,
        #[serde(flatten)]
        matched: Match,
    },
    Backtrace(Backtrace),
    Backtraces {
        threads: Vec<ThreadStack>,
    },
    Threads {
        threads: Vec<ThreadRow>,
    },
    Thread {
        thread: Box<ThreadRow>,
    },
    Registers {
        registers: Vec<Register>,
    },
    Memory {
        rows: Vec<Row>,
    },
    Held {
        max_stop_ms: Option<u64>,
    },
    Help {},
}

#[derive(Debug, Serialize)]
pub struct ThreadRow {
    pub number: usize,
    #[serde(flatten)]
    pub thread: Thread,
    pub current: bool,
    pub frame: Option<Frame>,
    /// The nearest named frame in another module: most threads wait somewhere in libc.
    pub caller: Option<Frame>,
}

#[derive(Debug, Serialize)]
pub struct ThreadStack {
    pub number: usize,
    #[serde(flatten)]
    pub thread: Thread,
    #[serde(flatten)]
    pub backtrace: Backtrace,
}

/// Whole lines, each with its newline.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch { launch, matched } => write_launch(f, launch, matched),
            Self::Backtrace(backtrace) => write_backtrace(f, backtrace),
            Self::Backtraces { threads } => threads.iter().try_for_each(|stack| {
                let Thread { tid, name, .. } = &stack.thread;
                writeln!(f, "Thread {} (tid {tid}, {}):", stack.number, Safe(name))?;
                write_backtrace(f, &stack.backtrace)
            }),
            Self::Threads { threads } => {
                writeln!(f, "  {:<4} {:<8} {:<16} Frame", "Id", "Tid", "Name")?;
                threads.iter().try_for_each(|row| write_thread(f, row))
            }
            Self::Thread { thread } => write_thread(f, thread),
            Self::Registers { registers } => {
                registers.iter().try_for_each(|Register { name, value }| {
                    writeln!(f, "{name:<8} {value:<#18x}  {}", *value as i64)
                })
            }
            Self::Memory { rows } => rows
                .iter()
                .try_for_each(|row| writeln!(f, "{:#x}:  {}", row.address, row.values.join("  "))),
            Self::Held { max_stop_ms: None } => writeln!(f, "This stop has no time limit."),
            Self::Held { max_stop_ms: Some(limit) } => {
                let limit = humantime::format_duration(Duration::from_millis(*limit));
                writeln!(f, "The process runs on in {limit}.")
            }
            Self::Help {} => COMMANDS
                .iter()
                .try_for_each(|command| writeln!(f, "{:<31} {}", command.usage, command.summary)),
        }
    }
}

fn write_launch(f: &mut fmt::Formatter<'_>, launch: &Launch, matched: &Match) -> fmt::Result {
    let mut row = |label: &str, value: &dyn fmt::Display| writeln!(f, "{label:<13}{value}");
    row("kernel", &launch.title())?;
    match &*launch.kernel {
        Kernel::Named(name) => {
            if name.symbol != name.demangled {
                row("symbol", &Safe(&name.symbol))?;
            }
            row("named by", &name.source)?;
        }
        Kernel::Unnamed { reason } => row("unnamed", &Safe(reason))?,
    }
    row("matched", &format_args!("'{}': {}", Safe(&matched.pattern), matched.reason))?;
    row("call", &format_args!("{} ({})", launch.api, launch.backend))?;
    row("thread", &format_args!("{} of process {}", launch.tid, launch.pid))?;
    row("handle", &format_args!("{:#x}", launch.handle))?;
    let unstated = "not stated in this call";
    for (label, dimensions) in [("grid", launch.grid), ("block", launch.block)] {
        row(label, &dimensions.map_or(unstated.into(), |_| by(dimensions).to_string()))?;
    }
    if launch.work_items.is_some() {
        row("work-items", &by(launch.work_items))?;
    }
    row("shared bytes", &launch.shared_bytes.map_or(unstated.into(), |bytes| bytes.to_string()))?;
    row("stream", &launch.stream.map_or(unstated.into(), |stream| format!("{stream:#x}")))?;
    if launch.captured {
        row("captured", &"it goes into a graph, and does not run now")?;
    }
    let mut rows = |label, lines: Vec<String>| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(lines).try_for_each(|(label, line)| row(label, &line))
    };
    rows("kernels", launch.graph.iter().flat_map(|graph| graph.lines()).collect())?;
    rows("arguments", launch.arguments.iter().flat_map(|arguments| arguments.lines()).collect())
}

fn write_backtrace(f: &mut fmt::Formatter<'_>, backtrace: &Backtrace) -> fmt::Result {
    for (number, frame) in backtrace.frames.iter().enumerate() {
        writeln!(f, "#{number:<2} {:#018x} in {frame}", frame.address)?;
    }
    backtrace.incomplete.iter().try_for_each(|reason| writeln!(f, "({reason})"))
}

fn write_thread(f: &mut fmt::Formatter<'_>, row: &ThreadRow) -> fmt::Result {
    let Thread { tid, name, running } = &row.thread;
    let mark = if row.current { '*' } else { ' ' };
    write!(f, "{mark} {:<4} {tid:<8} {:<16}", row.number, Safe(name))?;
    if let Some(frame) = &row.frame {
        write!(f, " {frame}")?;
    }
    if let Some(function) = row.caller.as_ref().and_then(|caller| caller.function.as_ref()) {
        write!(f, ", under {}", Safe(function))?;
    }
    if let Some(reason) = running {
        write!(f, " [running: {reason}]")?;
    }
    writeln!(f)
}
