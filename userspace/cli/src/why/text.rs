//! `why` for one process, on one screen.

use acctrace_model::{
    history::History,
    name::shortened,
    text::{Safe, counted},
};

use super::{
    report::Report,
    threads::{Frame, Thread},
};
use crate::history::lines;

const WAITS_SHOWN: usize = 3;
const PYTHON_FRAMES: usize = 4;
const NATIVE_FRAMES: usize = 5;
const STREAMS_SHOWN: usize = 3;
/// A stream runs in order, so its first suspects count as much as its last.
const SUSPECTS_AT_EACH_END: usize = 3;
const BUSY_PLACES_SHOWN: usize = 3;
pub(super) const CELL_WIDTH: usize = 40;

fn stack(thread: &Thread) -> Vec<String> {
    let (python, native): (Vec<_>, Vec<_>) = thread.frames.iter().partition(|it| it.is_python());
    // Of a waiting thread's innermost library only the way in says something, and a runtime has
    // no symbols for its insides.
    let is_inner = |it: &&&Frame| !thread.busy && it.module == native[0].module;
    let inner = native.iter().take_while(is_inner).count();
    let skipped = if inner < native.len() { inner.saturating_sub(1) } else { 0 };
    let mut native = Vec::from_iter(native.into_iter().skip(skipped));
    native.dedup_by(|next, last| next.function.is_none() && next.module == last.module);
    let is_call = |it: &&Frame| {
        it.function
            .as_ref()
            .zip(thread.call.as_ref())
            .is_some_and(|(own, call)| own.ends_with(call))
    };
    if let Some(call @ 2..) = native.iter().rposition(is_call) {
        native.drain(1..call);
    }
    let titled =
        |title, frames: Vec<&Frame>, limit| {
            let lines = frames.into_iter().take(limit).enumerate();
            Vec::from_iter(lines.map(|(depth, it)| {
                format!("  {:8}{}", if depth == 0 { title } else { "" }, it.text())
            }))
        };
    [titled("Python", python, PYTHON_FRAMES), titled("native", native, NATIVE_FRAMES)].concat()
}

fn waits(report: &Report) -> Vec<String> {
    let (waiting, mut text, mut stacks) = (report.waiting(), Vec::new(), Vec::new());
    for (tid, call) in waiting.iter().take(WAITS_SHOWN) {
        let recorded = report
            .history
            .as_ref()
            .and_then(|it| Some(lines::wait(it, it.waits.iter().find(|it| it.tid == *tid)?)));
        text.push(recorded.unwrap_or_else(|| {
            format!("Thread {tid} is in {}; its start was not recorded", Safe(call))
        }));
        let stack = report.threads.iter().find(|it| it.tid == *tid).map(stack).unwrap_or_default();
        if !stacks.contains(&stack) {
            text.extend(stack.clone());
            stacks.push(stack);
        }
    }
    if let more @ 1.. = waiting.len().saturating_sub(WAITS_SHOWN) {
        text.push(format!(
            "{} too; --json lists all",
            counted(more as u64, "more thread waits", "more threads wait")
        ));
    }
    if let Some(thread) = report.chief_thread().filter(|_| waiting.is_empty()) {
        let why = match report.history {
            Some(_) => "No wait for the device was recorded",
            None => "Without a history, a wait for the device may not be known as one",
        };
        text.push(format!("{why}. Thread {} ({}) is here:", thread.tid, Safe(&thread.name)));
        text.extend(stack(thread));
    }
    text
}

/// On a device that is made of host threads, these are in the kernel.
fn busy_places(report: &Report) -> Vec<String> {
    let chief = report.chief_thread().map(|it| it.tid);
    let busy =
        report.threads.iter().filter(|it| it.busy && it.call.is_none() && Some(it.tid) != chief);
    let mut places = Vec::from_iter(busy.filter_map(|it| Some(it.frames.first()?.text())));
    places.sort();
    let line = |same: &[String]| {
        format!(
            "{} in {}",
            counted(same.len() as u64, "thread computes", "threads compute"),
            same[0]
        )
    };
    places.chunk_by(String::eq).take(BUSY_PLACES_SHOWN).map(line).collect()
}

fn suspects(history: &History) -> Vec<String> {
    let mut streams = Vec::from_iter(history.streams.iter().filter(|it| it.suspects > 0));
    let is_awaited = |stream| history.waits.iter().any(|wait| wait.stream == stream);
    streams.sort_by_key(|it| {
        (!is_awaited(it.stream), u64::MAX - it.recent.back().map_or(0, |it| it.time_ns))
    });
    let total = counted(
        streams.iter().fold(0, |sum, it| it.suspects.saturating_add(sum)),
        "launch",
        "launches",
    );
    let mut text = vec![match (streams.is_empty(), history.last_launch()) {
        (false, _) => format!(
            "Suspects: {total} since the last good sync. Launches are asynchronous, so none is proven."
        ),
        (true, Some(last)) => format!(
            "Suspects: none; a good sync has followed the last launch seen, {}",
            Safe(&shortened(&last.kernel, CELL_WIDTH))
        ),
        (true, None) => "Suspects: none; no launch was seen".into(),
    }];
    for stream in streams.iter().take(STREAMS_SHOWN) {
        let forgotten = stream.suspects.saturating_sub(stream.recent.len() as u64);
        let earlier = (forgotten > 0).then(|| format!(", after {forgotten} that are forgotten"));
        text.push(format!("  {}{}", lines::stream(stream), earlier.unwrap_or_default()));
        let mut runs = lines::launches(history, stream.recent_suspects());
        if runs.len() > 2 * SUSPECTS_AT_EACH_END + 1 {
            runs.splice(
                SUSPECTS_AT_EACH_END..runs.len() - SUSPECTS_AT_EACH_END,
                [format!("{:>15}", "...")],
            );
        }
        text.extend(runs);
    }
    if let more @ 1.. = streams.len().saturating_sub(STREAMS_SHOWN) {
        text.push(format!("  and {more} more streams; 'acctrace history' lists all"));
    }
    text
}

pub(super) fn of_one(report: &Report) -> String {
    let heading = lines::heading(report.pid, &report.process, &report.origin, &report.host);
    let mut text =
        vec![report.history.iter().fold(heading, |heading, it| heading + " " + &lines::state(it))];
    text.extend(waits(report).into_iter().chain(busy_places(report)));
    if let Some(history) = &report.history {
        text.extend(
            suspects(history)
                .into_iter()
                .chain(lines::outcomes(history))
                .chain(lines::caveats(history)),
        );
    }
    text.extend(report.no_history.iter().map(|reason| format!("No history: {}", Safe(reason))));
    text.extend(report.no_stacks.iter().map(|reason| format!("No stacks: {}", Safe(reason))));
    text.join("\n") + "\n"
}
