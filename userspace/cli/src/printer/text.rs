//! Records as people read them.

use std::fmt;

use acctrace_model::{
    launch::Launch,
    record::{Record, RuntimeLoad, Stop},
    text::{Safe, counted},
};

/// The name comes last, since it can be very long.
pub(super) fn describe_launch(launch: &Launch, start_ns: u64) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let Launch { pid, tid, api, .. } = launch;
        let elapsed = launch.time_ns.saturating_sub(start_ns) / 1000;
        let (seconds, micros) = (elapsed / 1_000_000, elapsed % 1_000_000);
        writeln!(
            f,
            "{seconds:4}.{micros:06}  {pid}/{tid}  {api}  {}  {}",
            launch.shape(),
            launch.title()
        )
    })
}

pub(super) fn describe_stop(stop: &Stop) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let Stop { pid, tid, process, matched, launch, .. } = stop;
        writeln!(
            f,
            "Process {pid} ({}), thread {tid}, stopped at a launch of {}",
            Safe(process),
            launch.title()
        )?;
        writeln!(f, "  matched '{}': {}", Safe(&matched.pattern), matched.reason)?;
        writeln!(f, "  {}  {}", launch.api, launch.shape())?;
        let Some(caller) = &stop.caller else { return Ok(()) };
        if let Some(via) = &stop.via {
            writeln!(f, "  called from {via}")?;
        }
        writeln!(f, "  {} {caller}", if stop.via.is_some() { "under" } else { "called from" })?;
        match (caller.line, &stop.source_line) {
            (Some(number), Some(line)) => writeln!(f, "  {number:>5}  {}", Safe(line)),
            _ => Ok(()),
        }
    })
}

/// What standard error says about a record, in text and JSON mode alike.
pub(super) fn status_of(record: &Record) -> Option<String> {
    Some(match record {
        Record::RuntimeLoad(RuntimeLoad { pid, process, backend, path, late, .. }) => {
            let gap = if *late { "; earlier launches may be missing" } else { "" };
            format!("process {pid} ({}) uses {backend}: {}{gap}", Safe(process), Safe(path))
        }
        Record::ContainerExit { container, .. } => {
            format!("container {container:.12} has no process left")
        }
        Record::BackendRelease { backend, .. } => {
            format!("nothing uses {backend} any more; its probes are removed")
        }
        Record::Detach { reason, .. } => {
            format!("detached ({})", reason.replace('_', " "))
        }
        Record::Lost { cause, count, .. } => {
            format!("{} {}", counted(*count, "launch", "launches"), cause.explanation())
        }
        Record::Warning { message, .. } => format!("warning: {message}"),
        Record::Exit { pid, status: None | Some(0), .. } => format!("process {pid} has exited"),
        Record::Exit { pid, status: Some(status), .. } => {
            format!("process {pid} has exited with status {status}")
        }
        _ => return None,
    })
}
