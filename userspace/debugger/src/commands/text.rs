//! What commands answer, as people read it.

use std::{fmt, time::Duration};

use acctrace_model::{
    kernel::Kernel,
    launch::{Launch, by},
    pattern::Match,
    target::{Backtrace, Frame, Register, Thread},
    text::{Safe, counted},
};
use acctrace_values::Variable;

use super::{Output, output::ThreadRow, source::InstructionRow, table::COMMANDS};
use crate::run::BreakpointRow;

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
            Self::Help {} => COMMANDS.iter().try_for_each(|(topic, commands)| {
                writeln!(f, "{topic}:")?;
                commands
                    .iter()
                    .try_for_each(|each| writeln!(f, "  {:<39}{}", each.usage, each.summary))
            }),
            Self::Done {} => Ok(()),
            Self::Message { message } => writeln!(f, "{message}"),
            Self::Frame { number, frame, source_line } => {
                write_frame(f, *number, frame)?;
                frame
                    .line
                    .iter()
                    .zip(source_line)
                    .try_for_each(|(number, line)| writeln!(f, "  {number:>5}  {}", Safe(line)))
            }
            Self::FullBacktrace { frames, incomplete } => {
                for (number, each) in frames.iter().enumerate() {
                    write_frame(f, number, &each.frame)?;
                    write_variables(f, "        ", each.arguments.iter().chain(&each.locals))?;
                }
                incomplete.iter().try_for_each(|reason| writeln!(f, "({})", Safe(reason)))
            }
            Self::Variables { variables, are_arguments } if variables.is_empty() => {
                writeln!(f, "No {}.", if *are_arguments { "arguments" } else { "locals" })
            }
            Self::Variables { variables, .. } => write_variables(f, "", variables),
            Self::Value { history, value, .. } => writeln!(f, "${history} = {value}"),
            Self::Type { type_name } => writeln!(f, "type = {type_name}"),
            Self::Source { lines, .. } => lines.iter().try_for_each(|each| {
                let mark = if each.current { "=>" } else { "" };
                writeln!(f, "{mark:<2}{:>5}  {}", each.line, Safe(&each.text))
            }),
            Self::Instructions { instructions, with_bytes } => {
                write_instructions(f, instructions, *with_bytes)
            }
            Self::Modules { modules } => {
                writeln!(f, "{:<19} {:<6} File", "Start", "DWARF")?;
                modules.iter().try_for_each(|each| {
                    let has = if each.debug_info { "yes" } else { "no" };
                    writeln!(f, "{:#018x}  {has:<6} {}", each.start, Safe(&each.path))
                })
            }
            Self::Breakpoint { breakpoint } => write_new_breakpoint(f, breakpoint),
            Self::Breakpoints { breakpoints } if breakpoints.is_empty() => {
                writeln!(f, "No breakpoints.")
            }
            Self::Breakpoints { breakpoints } => {
                writeln!(f, "{:<4} {:<11} {:<4} {:<6} What", "Num", "Type", "On", "Hits")?;
                breakpoints.iter().try_for_each(|row| write_breakpoint(f, row))
            }
            Self::Saved { snapshot, core, threads } => {
                let threads = counted(*threads as u64, "thread", "threads");
                writeln!(f, "Saved {threads} to {}", Safe(&snapshot.path))?;
                core.iter()
                    .try_for_each(|core| writeln!(f, "Saved the core to {}", Safe(&core.path)))
            }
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
        write_frame(f, number, frame)?;
    }
    backtrace.incomplete.iter().try_for_each(|reason| writeln!(f, "({})", Safe(reason)))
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

fn write_frame(f: &mut fmt::Formatter<'_>, number: usize, frame: &Frame) -> fmt::Result {
    match frame.is_python() {
        true => writeln!(f, "#{number:<2} {:<18} in {frame}", Frame::PYTHON),
        false => writeln!(f, "#{number:<2} {:#018x} in {frame}", frame.address),
    }
}

fn write_variables<'a>(
    f: &mut fmt::Formatter<'_>,
    indent: &str,
    variables: impl IntoIterator<Item = &'a Variable>,
) -> fmt::Result {
    variables.into_iter().try_for_each(|each| writeln!(f, "{indent}{} = {}", each.name, each.text))
}

fn write_instructions(
    f: &mut fmt::Formatter<'_>,
    rows: &[InstructionRow],
    with_bytes: bool,
) -> fmt::Result {
    let mut function = &None;
    for row in rows {
        if std::mem::replace(&mut function, &row.function) != &row.function {
            writeln!(f, "{}:", Safe(row.function.as_deref().unwrap_or("??")))?;
        }
        let offset = row.offset.map(|offset| format!("<+{offset}>")).unwrap_or_default() + ":";
        write!(f, "{:<3}{:#018x} {offset:<9}", if row.current { "=>" } else { "" }, row.address)?;
        if with_bytes {
            write!(f, "{:<24} ", row.bytes)?;
        }
        writeln!(f, "{}", Safe(&row.text))?;
    }
    Ok(())
}

fn write_new_breakpoint(f: &mut fmt::Formatter<'_>, row: &BreakpointRow) -> fmt::Result {
    let BreakpointRow { number, what, .. } = row;
    match (row.kind, &row.places[..]) {
        ("watchpoint", _) => writeln!(f, "Watchpoint {number}: {}", Safe(what)),
        ("launch", _) => writeln!(f, "Breakpoint {number} at launches of {what}"),
        (_, []) => {
            writeln!(f, "Breakpoint {number} at {what} is pending: no loaded code has it yet")
        }
        (_, [place]) => writeln!(f, "Breakpoint {number} at {:#x}: {place}", place.address),
        (_, places) => writeln!(f, "Breakpoint {number} at {what}, in {} places", places.len()),
    }
}

fn write_breakpoint(f: &mut fmt::Formatter<'_>, row: &BreakpointRow) -> fmt::Result {
    let BreakpointRow { number, kind, what, hits, .. } = row;
    let on = match (row.enabled, row.temporary) {
        (false, _) => "no",
        (true, true) => "once",
        (true, false) => "yes",
    };
    write!(f, "{number:<4} {kind:<11} {on:<4} {hits:<6} {}", Safe(what))?;
    row.condition.iter().try_for_each(|condition| write!(f, " if {}", Safe(condition)))?;
    if row.ignore > 0 {
        write!(f, ", after {} more", row.ignore)?;
    }
    writeln!(f, "{}", if row.pending { " (pending)" } else { "" })?;
    row.places.iter().try_for_each(|place| writeln!(f, "     {:#018x} in {place}", place.address))
}
