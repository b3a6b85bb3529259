//! `acctrace trace`.

use std::time::Instant;

use acctrace_debugger::{Notice, Purpose};
use acctrace_model::text::counted;
use acctrace_tracer::Mode;
use crossbeam_channel::{at, never, select_biased, tick};

use crate::{
    arguments::Trace,
    no_match::{NoMatch, PROGRESS_PERIOD},
    printer::status,
    watch::Watch,
};

pub(crate) fn run(arguments: Trace) -> anyhow::Result<u8> {
    let Trace { patterns, duration, no_stop, output, target } = arguments;
    let mode =
        if no_stop { Mode::RecordUnnamed } else { Mode::Record { filtered: !patterns.is_empty() } };
    let mut no_match = (!patterns.is_empty()).then(|| NoMatch::new(patterns.clone()));
    let progress = tick(PROGRESS_PERIOD);
    let mut watch =
        Watch::start(&target, &output, mode, patterns, Purpose::Trace, "tracing launches")?;
    // Where a target keeps every processor busy, an equal share would not keep up with it.
    acctrace_tracer::raise_thread_share();
    let deadline =
        duration.and_then(|limit| Instant::now().checked_add(limit.0?)).map_or_else(never, at);
    while !watch.must_end() && !watch.target_exited {
        select_biased! {
            recv(watch.interruptions) -> interruption => watch.interrupted = interruption.ok(),
            recv(deadline) -> _ => break,
            recv(watch.events) -> event => watch.on_event(event?),
            recv(watch.notices) -> notice => if let (Notice::Seen(kernel), Some(no_match)) = (notice?, &mut no_match) {
                no_match.add(kernel);
            },
            recv(progress) -> _ => if let (Some(no_match), 0) = (&mut no_match, watch.launches) {
                no_match.report_progress(&mut watch);
            },
        }
    }
    watch.detach();
    match no_match {
        Some(mut no_match) if watch.launches == 0 => no_match.conclude(&mut watch),
        _ if watch.saw_runtime => {
            status!("traced {}", counted(watch.launches, "launch", "launches"))
        }
        _ => status!("no accelerator runtime was loaded, so there was nothing to trace"),
    }
    watch.finish(0)
}
