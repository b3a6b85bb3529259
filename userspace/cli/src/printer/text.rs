//! Records as people read them.

use std::fmt;

use acctrace_model::{
    origin::Origin,
    record::{Record, RuntimeLoad, Stop},
    text::{Safe, counted},
};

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
        let captured = if launch.captured { ", captured into a graph and not run" } else { "" };
        writeln!(f, "  {}  {}{captured}", launch.api, launch.shape())?;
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
pub(super) fn status_of(record: &Record, origin: &Origin, ready_ns: u64) -> Option<String> {
    Some(match record {
        Record::RuntimeLoad(RuntimeLoad { time_ns, pid, process, backend, path, late, .. }) => {
            let gap = match late {
                true if *time_ns < ready_ns => "; earlier launches may be missing",
                true => {
                    "; it is probed from a moment after the load, so launches in that moment may be missing"
                }
                false => "",
            };
            let container = origin.container.as_ref().map(|id| format!(", container {id:.12}"));
            let pod = origin.pod.as_ref().map(|pod| format!(", pod {}", Safe(pod)));
            let rank = origin.rank.map(|rank| format!(", rank {rank}"));
            let origin: String = [container, pod, rank].into_iter().flatten().collect();
            let is_mock = crate::backends::plugin(backend).is_some_and(|plugin| plugin.is_mock);
            let (process, path) = (Safe(process), Safe(path));
            let label = if is_mock { " (a mock)" } else { "" };
            format!("process {pid} ({process}{origin}) uses {backend}{label}: {path}{gap}")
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
            let (one, many) = cause.nouns();
            format!("{} {}", counted(*count, one, many), cause.explanation())
        }
        Record::Warning { message, .. } => format!("warning: {message}"),
        Record::Exit { pid, status: None | Some(0), .. } => format!("process {pid} has exited"),
        Record::Exit { pid, status: Some(status), .. } => {
            format!("process {pid} has exited with status {status}")
        }
        _ => return None,
    })
}
