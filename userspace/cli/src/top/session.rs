//! Feeds the records of a watch into the tally, and keeps the time.

use std::{
    mem,
    time::{Duration, Instant},
};

use acctrace_agent::Event;
use acctrace_model::{record::Record, selection::Selection};
use acctrace_symbols::Process;
use acctrace_tracer::{Mode, monotonic_ns};
use crossbeam_channel::{Receiver, at, never, select_biased};

use super::{Top, rows::Snapshot, tally::Tally};
use crate::{
    arguments::Output,
    watch::{Intent, Watch},
};

pub(super) enum Turn {
    Sample(Box<Snapshot>),
    Tick,
}

/// A watch whose records are counted instead of printed.
pub(super) struct Session {
    pub(super) watch: Watch,
    events: Receiver<Event>,
    tally: Tally,
    interval: Duration,
    next_sample: Receiver<Instant>,
    deadline: Receiver<Instant>,
}

impl Session {
    pub(super) fn start(top: &Top, is_live: bool) -> anyhow::Result<Self> {
        let mut selection = Selection::default();
        selection.patterns.clone_from(&top.patterns);
        let mode = Mode::Record { filtered: !top.patterns.is_empty() };
        let mut watch = Watch::start(
            &top.target,
            &Output { json: top.json, file: None },
            Intent::trace(top.groups.settings(mode, selection)?, "counting launches"),
        )?;
        watch.printer.wanted = match is_live {
            true => |_| false,
            false => |record| {
                !matches!(record, Record::Launch(_) | Record::Operation(_) | Record::Stack(_))
            },
        };
        acctrace_tracer::raise_thread_share();
        let now = Instant::now();
        let deadline = top.duration.and_then(|limit| now.checked_add(limit.0?));
        Ok(Self {
            // Taken, so that the last records are counted too.
            events: mem::replace(&mut watch.events, never()),
            watch,
            tally: Tally::new(monotonic_ns(), top.patterns.clone(), |pid| Process(pid).name()),
            interval: top.interval,
            next_sample: at(now + top.interval),
            deadline: deadline.map_or_else(never, at),
        })
    }

    /// Counts until an interval is over or `ticks` has something. `None` is the end.
    pub(super) fn next(&mut self, ticks: &Receiver<Instant>) -> Option<Turn> {
        while !self.watch.must_end() && !self.watch.target_exited {
            select_biased! {
                recv(self.watch.interruptions) -> by => self.watch.interrupted = by.ok(),
                recv(self.deadline) -> _ => break,
                recv(self.next_sample) -> _ => {
                    self.next_sample = at(Instant::now() + self.interval);
                    let time_ns = monotonic_ns();
                    self.count_pending();
                    return Some(Turn::Sample(Box::new(self.tally.sample(time_ns))));
                },
                recv(ticks) -> _ => return Some(Turn::Tick),
                recv(self.events) -> event => self.count(event.ok()?),
                recv(self.watch.notices) -> notice => drop(notice.ok()?),
            }
        }
        None
    }

    fn count(&mut self, event: Event) {
        if let Event::Records(batch) = &event {
            batch.records().iter().for_each(|record| self.tally.add(record));
        }
        self.watch.on_event(event);
    }

    /// Only what is queued now, so that a busy target cannot keep this from returning.
    fn count_pending(&mut self) {
        let events = self.events.clone();
        events.try_iter().take(events.len()).for_each(|event| self.count(event));
    }

    /// Removes the probes, and returns what the last, shorter interval ends with.
    pub(super) fn conclude(&mut self) -> Snapshot {
        let time_ns = monotonic_ns();
        self.watch.detach();
        self.count_pending();
        self.tally.sample(time_ns)
    }
}
