//! `acctrace trace`.

use std::time::Instant;

use acctrace_debugger::Purpose;
use acctrace_model::text::counted;
use acctrace_tracer::Mode;
use crossbeam_channel::{at, never, select_biased};

use crate::{arguments::Trace, printer::status, watch::Watch};

pub(crate) fn run(arguments: Trace) -> anyhow::Result<u8> {
    let Trace { patterns, duration, no_stop, output, target } = arguments;
    let mode =
        if no_stop { Mode::RecordUnnamed } else { Mode::Record { filtered: !patterns.is_empty() } };
    let mut watch =
        Watch::start(&target, &output, mode, patterns, Purpose::Trace, "tracing launches")?;
    let deadline =
        duration.and_then(|limit| Instant::now().checked_add(limit.0?)).map_or_else(never, at);
    while !watch.must_end() && !watch.target_exited {
        select_biased! {
            recv(watch.interruptions) -> interruption => watch.interrupted = interruption.ok(),
            recv(deadline) -> _ => break,
            recv(watch.events) -> event => watch.on_event(event?),
        }
    }
    watch.detach();
    match watch.saw_runtime {
        true => status!("traced {}", counted(watch.launches, "launch", "launches")),
        false => status!("no accelerator runtime was loaded, so there was nothing to trace"),
    }
    watch.finish(0)
}
