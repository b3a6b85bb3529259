//! `acctrace trace`.

use std::time::Instant;

use acctrace_model::{selection::Selection, text::counted};
use acctrace_tracer::Mode;
use crossbeam_channel::{at, never, select_biased, tick};

use crate::{
    arguments::{Trace, UsageError},
    no_match::{NoMatch, PROGRESS_PERIOD},
    printer::status,
    watch::{Intent, Watch},
};

pub(crate) fn run(arguments: Trace) -> anyhow::Result<u8> {
    let Trace {
        patterns,
        condition,
        args,
        stacks,
        summary,
        duration,
        no_stop,
        groups,
        output,
        target,
    } = arguments;
    let mode =
        if no_stop { Mode::RecordUnnamed } else { Mode::Record { filtered: !patterns.is_empty() } };
    let mut selection = Selection::default();
    (selection.patterns, selection.condition) = (patterns, condition);
    (selection.arguments, selection.stacks) = (args, stacks);
    if selection.condition.as_ref().is_some_and(|condition| condition.reads_memory()) {
        let message = "has_nan and has_inf read device memory, which takes a stop, and a trace makes \
                       none; use 'acctrace --break-on-launch PATTERN --if CONDITION'";
        return Err(UsageError(message.into()).into());
    }
    if no_stop && selection.needs_arguments() {
        let message = "a kernel's parameters are looked up while its first launch waits; leave out \
                       --no-stop, or the condition on arguments";
        return Err(UsageError(message.into()).into());
    }
    let mut no_match = (!selection.patterns.is_empty() || selection.condition.is_some())
        .then(|| NoMatch::new(&selection));
    let progress = tick(PROGRESS_PERIOD);
    let summarised = summary.then(|| selection.patterns.clone());
    let settings = groups.settings(mode, selection)?;
    let mut watch = Watch::start(&target, &output, Intent::trace(settings, "tracing launches"))?;
    if let Some(patterns) = summarised {
        watch.printer.summarise(patterns);
    }
    // Where a target keeps every processor busy, an equal share would not keep up with it.
    acctrace_tracer::raise_thread_share();
    let deadline =
        duration.and_then(|limit| Instant::now().checked_add(limit.0?)).map_or_else(never, at);
    while !watch.must_end() && !watch.target_exited {
        select_biased! {
            recv(watch.interruptions) -> interruption => watch.interrupted = interruption.ok(),
            recv(deadline) -> _ => break,
            recv(progress) -> _ => match &mut no_match {
                Some(no_match) if watch.launches == 0 => no_match.report_progress(&mut watch),
                _ => watch.printer.show_progress(watch.launches),
            },
            recv(watch.events) -> event => watch.on_event(event?),
            recv(watch.notices) -> notice => watch.on_notice(notice?),
        }
    }
    watch.printer.end_of_span();
    watch.detach();
    watch.printer.print_summary();
    match no_match {
        Some(mut no_match) if watch.launches == 0 => no_match.conclude(&mut watch),
        _ if watch.saw_runtime => {
            status!("traced {}", counted(watch.launches, "launch", "launches"))
        }
        _ => status!("no accelerator runtime was loaded, so there was nothing to trace"),
    }
    watch.finish(0)
}
