//! The parts of a history as people read them.

use acctrace_model::{
    history::{Call, End, Gap, History, Launched, Level, Stream},
    launch::by,
    name::shortened,
    origin::Origin,
    text::{Safe, counted},
};

const NAME_WIDTH: usize = 72;

pub(crate) fn span(nanoseconds: u64) -> String {
    match nanoseconds as f64 / 1e9 {
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..120.0 => format!("{seconds:.1} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

/// An estimate has a `~`.
pub(crate) fn count(seen: u64, estimate: Option<u64>) -> String {
    estimate.map_or(seen.to_string(), |estimate| format!("~{estimate}"))
}

fn since(history: &History, time_ns: u64) -> String {
    span(history.time_ns.saturating_sub(time_ns))
}

/// Times count back from the moment that the history describes.
fn ago(history: &History, time_ns: u64) -> String {
    format!("{} {}", since(history, time_ns), if history.end.is_some() { "earlier" } else { "ago" })
}

pub(crate) fn heading(pid: u32, process: &str, origin: &Origin, host: &str) -> String {
    let rank = origin.rank.map(|rank| format!(", rank {rank}"));
    let pod = origin.pod.as_ref().map(|pod| format!(", pod {}", Safe(pod)));
    let origin = String::from_iter([rank, pod].into_iter().flatten());
    format!("Process {pid} ({}{origin}) on {}", Safe(process), Safe(host))
}

pub(crate) fn ending(end: &End) -> String {
    match (&end.signal, end.status, end.time_ns) {
        (Some(signal), ..) if end.crashed => format!("crashed with {}", Safe(signal)),
        (Some(signal), ..) => format!("was killed by {}", Safe(signal)),
        (_, Some(status), _) => format!("exited with status {status}"),
        (.., Some(_)) => "ended, and its status is unknown".into(),
        _ => "ended unwatched, after its history was saved".into(),
    }
}

/// Completes the heading.
pub(crate) fn state(history: &History) -> String {
    let then = std::time::UNIX_EPOCH + std::time::Duration::from_nanos(history.unix_time_ns);
    let launches = count(history.launches, history.estimated_launches);
    let noun = if launches == "1" { "launch" } else { "launches" };
    let work = format!("{launches} {noun} in {}", since(history, history.since_ns));
    match &history.end {
        Some(end) => {
            format!("{} at {}, with {work}", ending(end), humantime::format_rfc3339_seconds(then))
        }
        None => format!("has made {work}"),
    }
}

pub(crate) fn stream(stream: &Stream) -> String {
    let number = stream.stream.map_or("?".into(), |number| format!("{number:#x}"));
    format!("{} stream {number}", Safe(&stream.backend))
}

pub(crate) fn wait(history: &History, call: &Call) -> String {
    let verb = if history.end.is_some() { "had" } else { "has" };
    let stream = call.stream.map(|it| format!(" on stream {it:#x}")).unwrap_or_default();
    format!(
        "Thread {} {verb} waited {} in {}{stream}",
        call.tid,
        since(history, call.time_ns),
        Safe(&call.api)
    )
}

pub(crate) fn outcomes(history: &History) -> impl Iterator<Item = String> {
    let when = |call: &Call| format!("{}, {}", Safe(&call.api), ago(history, call.time_ns));
    let error = |call: &Call| format!("{} from {}", Safe(&call.failure()), when(call));
    let fault = history.fault.as_ref().map(|fault| {
        let doubt = if fault.is_own { "" } else { " (maybe another process's)" };
        format!(
            "Device fault{doubt}: {}, {}",
            Safe(&fault.description),
            ago(history, fault.time_ns)
        )
    });
    let none = || "none seen".into();
    let sync =
        format!("Last good sync: {}", history.last_good_sync.as_ref().map_or_else(none, when));
    [sync, format!("Last error: {}", history.last_error.as_ref().map_or_else(none, error))]
        .into_iter()
        .chain(fault)
}

/// What the history may lack.
pub(crate) fn caveats(history: &History) -> impl Iterator<Item = String> {
    let gaps = counted(history.gaps, "gap", "gaps");
    let gap = history.last_gap.map(|Gap { from_ns, to_ns }| {
        let end =
            to_ns.map_or("has not ended".into(), |to_ns| format!("ended {}", ago(history, to_ns)));
        format!(
            "It had no probes in {gaps}, so ~ marks an estimate. The last began {} and {end}; \
             its launches and waits are missing.",
            ago(history, from_ns)
        )
    });
    let is_unprobed = matches!(history.watch, Level::Off | Level::Loads);
    let level = is_unprobed
        .then(|| format!("The daemon's config has watch = \"{}\" for it.", history.watch.name()));
    let lost = (history.lost_on_host > 0).then(|| {
        format!(
            "The probes lost {} on the host, maybe its own.",
            counted(history.lost_on_host, "call", "calls")
        )
    });
    let start = (history.missed_start && !is_unprobed)
        .then(|| "It ran without probes at first, so its earlier launches are missing.".into());
    let unseen = (history.unseen_results > 0).then(|| {
        let calls = counted(history.unseen_results, "call", "calls");
        format!("The result of {calls} was not seen, as the first from a place can be; a sync or an error may be missing.")
    });
    [start, gap, level, unseen, lost].into_iter().flatten()
}

/// One line for each run of like launches.
pub(crate) fn launches<'a>(
    history: &History,
    all: impl Iterator<Item = &'a Launched>,
) -> Vec<String> {
    let all = Vec::from_iter(all);
    let runs = all.chunk_by(|a, b| {
        a.kernel == b.kernel && [a.grid, a.block, a.work_items] == [b.grid, b.block, b.work_items]
    });
    let line = |run: &[&Launched]| {
        let Launched { time_ns, kernel, grid, block, work_items, graph, .. } = run[run.len() - 1];
        let times = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
        let detail = match graph {
            Some(kernels) => Safe(&shortened(&kernels.join(", "), NAME_WIDTH)).to_string(),
            None if grid.is_none() && work_items.is_some() => {
                format!("work-items {}", by(*work_items))
            }
            None => format!("grid {} block {}", by(*grid), by(*block)),
        };
        format!(
            "{:>15}  {}{times}  {detail}",
            ago(history, *time_ns),
            Safe(&shortened(kernel, NAME_WIDTH))
        )
    };
    runs.map(line).collect()
}
