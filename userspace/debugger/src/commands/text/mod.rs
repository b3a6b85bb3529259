//! What commands answer, as people read it.

mod breakpoints;
mod device;
mod launch;

use std::{fmt, time::Duration};

use acctrace_model::{
    target::{Backtrace, Frame, Register, Thread},
    text::{Safe, counted},
};
use acctrace_values::Variable;

use self::{
    breakpoints::{write_breakpoint, write_new_breakpoint},
    launch::write_launch,
};
use super::{Output, code::InstructionRow, examine::Row, output::ThreadRow, table::COMMANDS};
use crate::device::{point, state_name};

/// Whole lines, each with its newline.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch { launch, matched } => write_launch(f, launch, matched),
            Self::Backtrace(backtrace) => write_backtrace(f, 0, backtrace),
            Self::OuterFrames { first, backtrace } => write_backtrace(f, *first, backtrace),
            Self::Backtraces { threads } => threads.iter().try_for_each(|stack| {
                write_heading(f, stack.number, &stack.thread)?;
                write_backtrace(f, 0, &stack.backtrace)
            }),
            Self::Answers { threads } => threads.iter().try_for_each(|answer| {
                write_heading(f, answer.number, &answer.thread)?;
                answer.value.iter().try_for_each(|value| value.fmt(f))?;
                write_note(f, &answer.error)
            }),
            Self::Facts(facts) => facts.0.iter().try_for_each(|(label, fact)| {
                writeln!(f, "{:<13}{}", label.replace('_', " "), Safe(fact))
            }),
            Self::Threads { threads } => {
                writeln!(f, "  {:<4} {:<8} {:<16} Frame", "Id", "Tid", "Name")?;
                threads.iter().try_for_each(|row| write_thread(f, row))
            }
            Self::Thread { thread } => write_thread(f, thread),
            Self::Registers { registers } => write_registers(f, registers),
            Self::MoreRegisters { registers, others } => {
                write_registers(f, registers)?;
                others.iter().try_for_each(|each| writeln!(f, "{:<8} {}", each.name, each.text))
            }
            Self::Memory { rows } => write_memory(f, rows),
            Self::DoubtedMemory { rows, note } => {
                write_memory(f, rows)?;
                write_note(f, &Some(note.clone()))
            }
            Self::Stats(stats) => stats.fmt(f).and_then(|()| write_note(f, &stats.note)),
            Self::Dumped(dumped) => dumped.fmt(f).and_then(|()| write_note(f, &dumped.note)),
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
            Self::Handoff(handoff) => handoff.fmt(f),
            Self::Done {} => Ok(()),
            Self::Message { message } => writeln!(f, "{message}"),
            Self::Frame { number, frame, source_line, note } => {
                write_frame(f, *number, frame)?;
                write_source_line(f, frame, source_line)?;
                write_note(f, note)
            }
            Self::FullBacktrace { first, frames, incomplete } => {
                for (number, each) in (*first..).zip(frames) {
                    write_frame(f, number, &each.frame)?;
                    write_variables(f, "        ", each.arguments.iter().chain(&each.locals))?;
                }
                write_note(f, incomplete)
            }
            Self::Variables { variables, are_arguments } if variables.is_empty() => {
                writeln!(f, "No {}.", if *are_arguments { "arguments" } else { "locals" })
            }
            Self::Variables { variables, .. } => write_variables(f, "", variables),
            Self::Value { history, value, note, .. } => {
                writeln!(f, "${history} = {value}")?;
                write_note(f, note)
            }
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
            Self::Targets { targets } => device::write_targets(f, targets),
            Self::Devices { devices } => device::write_devices(f, devices),
            Self::Spaces { spaces } => device::write_spaces(f, spaces),
            Self::Kernels { kernels } => device::write_kernels(f, kernels),
            Self::Warps { warps, truncated } => {
                device::write_ranges(f, (warps, *truncated), "warp", |at| {
                    (at.block, at.warp.to_string())
                })
            }
            Self::Lanes { lanes, truncated } => {
                device::write_ranges(f, (lanes, *truncated), "thread", |at| {
                    (at.block, point(at.thread).to_string())
                })
            }
            Self::Place { target, tid, focus, frame, source_line, note } => {
                match focus {
                    Some(focus) => writeln!(f, "{focus}, {}", state_name(focus.state))?,
                    None if *target == "host" => writeln!(f, "The host, thread {tid}")?,
                    None => writeln!(f, "The device")?,
                }
                if let Some(frame) = frame {
                    writeln!(f, "  in {frame}")?;
                    write_source_line(f, frame, source_line)?;
                }
                write_note(f, note)
            }
            Self::LaneRegisters { registers, warp_registers } => {
                write_registers(f, registers)?;
                if !warp_registers.is_empty() && !registers.is_empty() {
                    writeln!(f, "Of the whole warp:")?;
                }
                write_registers(f, warp_registers)
            }
            Self::DeviceCore { device_core } => {
                writeln!(f, "Saved the device's core to {}", Safe(&device_core.path))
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

fn write_source_line(
    f: &mut fmt::Formatter<'_>,
    frame: &Frame,
    text: &Option<String>,
) -> fmt::Result {
    frame
        .line
        .iter()
        .zip(text)
        .try_for_each(|(number, line)| writeln!(f, "  {number:>5}  {}", Safe(line)))
}

fn write_note(f: &mut fmt::Formatter<'_>, note: &Option<String>) -> fmt::Result {
    note.iter().try_for_each(|note| writeln!(f, "({})", Safe(note)))
}

fn write_memory(f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
    rows.iter().try_for_each(|row| writeln!(f, "{:#x}:  {}", row.address, row.values.join("  ")))
}

fn write_backtrace(f: &mut fmt::Formatter<'_>, first: usize, stack: &Backtrace) -> fmt::Result {
    (first..).zip(&stack.frames).try_for_each(|(number, frame)| write_frame(f, number, frame))?;
    write_note(f, &stack.incomplete)
}

fn write_registers(f: &mut fmt::Formatter<'_>, registers: &[Register]) -> fmt::Result {
    registers.iter().try_for_each(|Register { name, value }| {
        writeln!(f, "{name:<8} {value:<#18x}  {}", *value as i64)
    })
}

fn write_heading(f: &mut fmt::Formatter<'_>, number: usize, thread: &Thread) -> fmt::Result {
    writeln!(f, "Thread {number} (tid {}, {}):", thread.tid, Safe(&thread.name))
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
        write!(f, "{:<3}{:#018x} {offset:<8} ", if row.current { "=>" } else { "" }, row.address)?;
        if with_bytes {
            write!(f, "{:<24} ", row.bytes)?;
        }
        writeln!(f, "{}", Safe(&row.text))?;
    }
    Ok(())
}
