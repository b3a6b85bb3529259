//! Counts records, and takes a snapshot for each interval.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use acctrace_model::{
    launch::Launch,
    operation::{Operation, OperationKind},
    pattern::{Pattern, first_match},
    record::Record,
    text::counted,
};

use super::{
    kernels::{Kernels, Place},
    rows::{ProcessRow, Shape, Snapshot, Subject},
};

pub(super) const MAX_PROCESSES: usize = 1024;
const MAX_WAITING_THREADS: usize = 1024;
/// How long a process is still shown after its exit.
pub(super) const LINGER_NS: u64 = 10_000_000_000;

#[derive(Default)]
struct Process {
    row: ProcessRow,
    exit_ns: Option<u64>,
    /// By thread, in this interval.
    waited_ns: BTreeMap<u32, u64>,
}

pub(super) struct Tally {
    /// Without rows.
    totals: Snapshot,
    start_ns: u64,
    processes: BTreeMap<u32, Process>,
    kernels: Kernels,
    patterns: Vec<Pattern>,
    name_of: fn(u32) -> String,
}

impl Tally {
    pub(super) fn new(start_ns: u64, patterns: Vec<Pattern>, name_of: fn(u32) -> String) -> Self {
        let totals = Snapshot { time_ns: start_ns, ..Snapshot::default() };
        let (processes, kernels) = Default::default();
        Self { totals, start_ns, processes, kernels, patterns, name_of }
    }

    pub(super) fn add(&mut self, record: &Record) {
        match record {
            Record::Launch(launch) if launch.captured => self.totals.captured += 1,
            Record::Launch(launch) => self.add_launch(launch),
            Record::Operation(operation) if !operation.captured => self.add_operation(operation),
            Record::RuntimeLoad(load) => {
                self.admit(load.pid, load.time_ns, load.backend);
                if let Some(process) = self.processes.get_mut(&load.pid) {
                    process.row.process = load.process.as_str().into();
                }
            }
            Record::Exit { time_ns, pid, .. } => {
                if let Some(process) = self.processes.get_mut(pid) {
                    (process.exit_ns, process.row.exited) = (Some(*time_ns), true);
                }
            }
            Record::Lost { cause, count, .. } => {
                self.totals.lost += count;
                let launches = counted(*count, "launch", "launches");
                self.totals.warning = Some(format!("{launches} {}", cause.explanation()));
            }
            Record::Warning { message, .. } => self.totals.warning = Some(message.clone()),
            _ => {}
        }
    }

    /// Gives a process a row, if there is room.
    fn admit(&mut self, pid: u32, time_ns: u64, backend: &'static str) {
        match self.processes.get(&pid) {
            // The pid has been reused.
            Some(known) if known.exit_ns.is_some_and(|exit| exit < time_ns) => self.forget(pid),
            Some(_) => return,
            None if self.processes.len() < MAX_PROCESSES => {}
            None => return,
        }
        let process = (self.name_of)(pid).into();
        let row = ProcessRow { pid, process, backend, ..ProcessRow::default() };
        self.processes.insert(pid, Process { row, ..Process::default() });
    }

    fn forget(&mut self, pid: u32) {
        self.processes.remove(&pid);
        self.kernels.remove(|row| row.pid == pid);
    }

    fn add_launch(&mut self, launch: &Launch) {
        self.admit(launch.pid, launch.time_ns, launch.backend);
        let Self { totals, kernels, patterns, .. } = self;
        let Some(Process { row: process, .. }) = self.processes.get_mut(&launch.pid) else {
            totals.launches.count += 1;
            totals.unlisted += 1;
            return;
        };
        if let Some(origin) =
            launch.origin.as_ref().filter(|new| !Arc::ptr_eq(new, &process.origin))
        {
            process.origin = origin.clone();
        }
        let before = totals.launches.count;
        let mut count = |kernels: &mut Kernels, place, shape| {
            match place {
                Place::Row(index) => kernels.rows[index].add(shape),
                Place::NoRoom => totals.unlisted += 1,
                Place::Unwanted => return,
            }
            totals.launches.count += 1;
        };
        if let Some(graph) = &launch.graph {
            for node in &graph.kernels {
                // A replay passes the probes' filter whole, if one of its kernels does.
                let is_wanted =
                    || patterns.is_empty() || first_match(patterns, &node.kernel).is_some();
                let place = kernels.place_kernel(process, &node.kernel, node.handle, is_wanted);
                let (grid, block, shared_bytes) = (node.grid, node.block, node.shared_bytes);
                count(kernels, place, Shape { grid, block, shared_bytes, work_items: None });
            }
            if let Some(reason) = graph.incomplete {
                let place = kernels.place(process, Subject::Graph(reason, launch.handle));
                count(kernels, place, Shape::default());
            }
        } else {
            let place = kernels.place_kernel(process, &launch.kernel, launch.handle, || true);
            let Launch { grid, block, work_items, shared_bytes, .. } = *launch;
            count(kernels, place, Shape { grid, block, work_items, shared_bytes });
        }
        process.launches.count += totals.launches.count - before;
    }

    fn add_operation(&mut self, operation: &Operation) {
        self.admit(operation.pid, operation.time_ns, operation.backend);
        let Some(Process { row, waited_ns, .. }) = self.processes.get_mut(&operation.pid) else {
            return;
        };
        if *operation.origin != Default::default() {
            row.origin = operation.origin.clone();
        }
        if let Some(result) = operation.result {
            *row.errors.get_or_insert(0) += u64::from(result != 0);
            if result != 0 {
                let error = operation.error.map_or_else(|| format!("error {result}"), Into::into);
                row.last_error = Some(format!("{error} from {}", operation.api));
                return;
            }
        }
        match (operation.kind, operation.duration_ns) {
            (OperationKind::Copy { bytes: Some(bytes), .. }, _) => {
                let copied = row.copied.get_or_insert_default();
                copied.count = copied.count.saturating_add(bytes);
            }
            (OperationKind::Sync {}, Some(duration_ns)) => {
                let end_ns = operation.time_ns.saturating_add(duration_ns);
                let within = duration_ns.min(end_ns.saturating_sub(self.totals.time_ns));
                let has_room = waited_ns.len() < MAX_WAITING_THREADS;
                match waited_ns.entry(operation.tid) {
                    Entry::Occupied(mut waited) => *waited.get_mut() += within,
                    Entry::Vacant(free) if has_room => drop(free.insert(within)),
                    Entry::Vacant(_) => {}
                }
            }
            _ => {}
        }
    }

    /// Ends the interval.
    pub(super) fn sample(&mut self, time_ns: u64) -> Snapshot {
        let interval_ns = time_ns.saturating_sub(self.totals.time_ns).max(1);
        (self.totals.time_ns, self.totals.interval_ns) = (time_ns, interval_ns);
        self.totals.elapsed_ns = time_ns.saturating_sub(self.start_ns);
        self.totals.launches.sample(interval_ns);
        self.processes.retain(|_, Process { row, exit_ns, waited_ns }| {
            row.launches.sample(interval_ns);
            row.copied.iter_mut().for_each(|copied| copied.sample(interval_ns));
            let longest = std::mem::take(waited_ns).into_values().max();
            let share = longest.map(|waited| (waited as f64 / interval_ns as f64).min(1.0));
            row.wait_share = share.or(row.wait_share.and(Some(0.0)));
            // However long the interval, its last launches are shown once.
            exit_ns.is_none_or(|exit| time_ns.saturating_sub(exit) < LINGER_NS.max(interval_ns))
        });
        self.kernels.remove(|row| !self.processes.contains_key(&row.pid));
        for row in &mut self.kernels.rows {
            let process = &self.processes[&row.pid].row;
            (row.process, row.exited) = (process.process.clone(), process.exited);
            row.launches.sample(interval_ns);
        }
        self.totals.unlisted += self.kernels.make_room();
        Snapshot {
            processes: self.processes.values().map(|process| process.row.clone()).collect(),
            kernels: self.kernels.rows.clone(),
            ..self.totals.clone()
        }
    }
}
