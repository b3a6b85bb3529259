//! Counts, rates and shapes for each kernel, and totals for each operation.

mod grid;
mod kernels;
mod names;
mod notes;
mod operations;
mod span;
mod text;
mod units;

use std::{collections::BTreeMap, fmt};

use acctrace_model::{
    pattern::Pattern,
    record::{FORMAT_VERSION, Record},
};
use serde::Serialize;

use self::{
    kernels::{Counts, KernelSummary, Kernels},
    operations::{OperationSummary, Operations},
    span::Span,
};
use crate::{
    event::{Event, Kind, Launch, Lost, Sink},
    read::filter::Filter,
    source::{MAX_PROCESSES, ProcessId, Source},
    table::Table,
};

#[derive(Default)]
pub struct Summary {
    live_filter: Option<Box<Filter>>,
    source: Source,
    span: Span,
    kernels: Kernels,
    operations: Operations,
    /// Those that launched something.
    processes: Table<ProcessId, (), MAX_PROCESSES>,
    late: Table<ProcessId, (), MAX_PROCESSES>,
    more_processes: bool,
    launches: u64,
    replays: u64,
    incomplete_replays: u64,
    lost: Table<Box<str>, u64, 64, 4096>,
    lost_otherwise: u64,
    warnings: u64,
}

/// docs/report.md describes each field.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum SummaryRecord<'a> {
    Summary(Overview<'a>),
    KernelSummary(KernelSummary<'a>),
    OperationSummary(OperationSummary<'a>),
}

#[derive(Debug, Clone, Serialize)]
pub struct Overview<'a> {
    version: u32,
    hosts: Vec<&'a str>,
    processes: usize,
    more_processes: bool,
    duration_ns: u64,
    launches: u64,
    kernels: usize,
    #[serde(flatten)]
    counts: Counts,
    per_second: Option<f64>,
    replays: u64,
    incomplete_replays: u64,
    unlisted_kernels: Counts,
    unlisted_operations: u64,
    lost: BTreeMap<&'a str, u64>,
    late: Vec<LateProcess<'a>>,
    warnings: u64,
}

#[derive(Debug, Clone, Serialize)]
struct LateProcess<'a> {
    pid: u32,
    process: Option<&'a str>,
    host: Option<&'a str>,
}

impl Summary {
    /// `add` counts only the kernels that match, in replays too.
    pub fn of_kernels(patterns: Vec<Pattern>) -> Self {
        Self { live_filter: Some(Filter::new(patterns).into()), ..Self::default() }
    }

    /// Counts a live record. It allocates only for a replay, or for something not seen before.
    pub fn add(&mut self, record: &Record) {
        let mut filter = self.live_filter.take();
        crate::live::pass(record, filter.as_deref_mut(), self);
        self.live_filter = filter;
    }

    /// Says that tracing went on until this time, although no record shows it. Rates depend on it.
    pub fn extend_to(&mut self, time_ns: u64) {
        self.span.include(self.source.wall_clock(time_ns));
    }

    /// The launch records so far. A replay is one.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// Whole lines for people. Names are shortened only when there is a width.
    pub fn text(&self, width: Option<usize>, colour: bool) -> impl fmt::Display {
        fmt::from_fn(move |f| text::write(f, self, width, colour))
    }

    /// The overview, then the kernels with the most often run first, then the operations.
    pub fn records(&self) -> impl Iterator<Item = SummaryRecord<'_>> {
        let overview = self.overview();
        let kernels = self.kernels.list(&self.source, overview.duration_ns);
        std::iter::once(SummaryRecord::Summary(overview))
            .chain(kernels.into_iter().map(SummaryRecord::KernelSummary))
            .chain(self.operations.list().into_iter().map(SummaryRecord::OperationSummary))
    }

    fn overview(&self) -> Overview<'_> {
        let duration_ns = self.span.duration_ns();
        let late = |(&process, ()): (&ProcessId, &())| LateProcess {
            pid: process.pid,
            process: self.source.name_of(process),
            host: self.source.host_of(process),
        };
        let lost = self.lost.iter().map(|(cause, count)| (&**cause, *count));
        let lost_otherwise = (self.lost_otherwise > 0).then_some(("other", self.lost_otherwise));
        Overview {
            version: FORMAT_VERSION,
            hosts: self.source.hosts().collect(),
            processes: self.processes.len(),
            more_processes: self.more_processes,
            duration_ns,
            launches: self.launches,
            kernels: self.kernels.len(),
            counts: self.kernels.total,
            per_second: per_second(self.kernels.total.count, duration_ns),
            replays: self.replays,
            incomplete_replays: self.incomplete_replays,
            unlisted_kernels: self.kernels.unlisted,
            unlisted_operations: self.operations.unlisted,
            lost: lost.chain(lost_otherwise).collect(),
            late: self.late.iter().map(late).collect(),
            warnings: self.warnings,
        }
    }

    fn add_launch(&mut self, launch: &Launch<'_>) {
        let process = self.source.process(launch.pid);
        self.extend_to(launch.time_ns);
        self.launches += 1;
        self.more_processes |= self.processes.number_of(process).is_none();
        if launch.kernels.is_some() && !launch.captured {
            self.replays += 1;
            self.incomplete_replays += u64::from(launch.kernels_incomplete.is_some());
        }
        launch.each_kernel(|kernel| self.kernels.add(launch, process, kernel));
    }

    fn add_lost(&mut self, lost: &Lost<'_>) {
        self.extend_to(lost.time_ns);
        let total = match self.lost.intern(&lost.cause) {
            Some(number) => self.lost.value_mut(number),
            None => &mut self.lost_otherwise,
        };
        *total = total.saturating_add(lost.count);
    }
}

impl Sink for Summary {
    fn take(&mut self, event: &Event<'_>) {
        match event.0 {
            Kind::Launch(launch) => self.add_launch(launch),
            Kind::Operation(operation) => {
                self.extend_to(operation.time_ns);
                self.extend_to(
                    operation.time_ns.saturating_add(operation.duration_ns.unwrap_or(0)),
                );
                self.operations.add(operation);
            }
            Kind::Begin(header) => {
                self.source.begin(header);
                self.span.begin_trace();
            }
            Kind::RuntimeLoad(load) => {
                self.extend_to(load.time_ns);
                self.source.note_name(load);
                if load.late {
                    let process = self.source.process(load.pid);
                    self.more_processes |= self.late.number_of(process).is_none();
                }
            }
            Kind::Lost(lost) => self.add_lost(lost),
            Kind::Warning(time_ns) => {
                self.extend_to(time_ns);
                self.warnings += 1;
            }
            Kind::Time(time_ns) => self.extend_to(time_ns),
            Kind::Stack(_) => {}
        }
    }
}

fn per_second(count: u64, duration_ns: u64) -> Option<f64> {
    (duration_ns > 0).then(|| count as f64 * 1e9 / duration_ns as f64)
}
