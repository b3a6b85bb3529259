//! Keeps one process's history as its calls come in.

use std::sync::Arc;

use acctrace_model::{
    graph::Graph,
    history::{Gap, History, KernelCount, Stream},
    kernel::Kernel,
    launch::Launch,
    name::shortened,
    operation::{Operation, OperationKind},
};
use foldhash::HashMap;

use super::waits::Waits;

const MAX_KERNELS: usize = 512;
const OTHER_KERNELS: &str = "<other kernels>";
const MAX_NAME_CHARACTERS: usize = 400;
const MAX_GRAPH_KERNELS: usize = 16;
const MAX_STREAMS: usize = 16;
/// A gap is filled in at the rate of the last few seconds before it.
const RATE_SPAN_NS: u64 = 2_000_000_000;
const LEAST_RATE_SPAN_NS: u64 = 10_000_000;

/// What is worked out once for a kernel.
struct Known {
    /// They keep the addresses that it is found by.
    _source: (Arc<Kernel>, Option<Arc<Graph>>),
    name: Arc<str>,
    graph: Option<Arc<[String]>>,
    row: usize,
    rules: u64,
}

#[derive(Default)]
pub(super) struct Track {
    /// Without its waits, and without the estimates for a gap that lasts.
    pub(super) history: History,
    pub(super) recent_limit: usize,
    pub(super) waits: Waits,
    known: HashMap<(usize, u64), Known>,
    /// The count of each kernel at `marked_ns`.
    marks: Vec<u64>,
    marked_ns: u64,
}

fn name_of(kernel: &Kernel, unnamed: impl FnOnce() -> String) -> String {
    kernel.name().map_or_else(unnamed, |it| shortened(&it.demangled, MAX_NAME_CHARACTERS).into())
}

impl Track {
    pub(super) fn new(history: History, now_ns: u64) -> Self {
        let mut track = Self { waits: Waits::of(&history.waits), history, ..Self::default() };
        track.mark(now_ns);
        track
    }

    pub(super) fn forget_rules(&mut self) {
        self.known.clear();
    }

    /// Returns the rules that it matches, which `matching` works out for a new kernel.
    pub(super) fn add_launch(&mut self, launch: &Launch, matching: impl FnOnce() -> u64) -> u64 {
        self.waits.end_of(launch.tid);
        let key = match (&launch.graph, &*launch.kernel) {
            (Some(graph), _) => (Arc::as_ptr(graph).addr(), launch.handle),
            (_, Kernel::Named(_)) => (Arc::as_ptr(&launch.kernel).addr(), 0),
            _ => (0, launch.handle),
        };
        if self.known.len() > 4 * MAX_KERNELS {
            self.known.clear();
        }
        let History { kernels, streams, launches, .. } = &mut self.history;
        let known =
            self.known.entry(key).or_insert_with(|| Known::new(launch, kernels, matching()));
        kernels[known.row].launches += 1;
        *launches += 1;
        let stream = stream_of(streams, launch);
        let mut oldest = None;
        while stream.recent.len() >= self.recent_limit.max(1) {
            oldest = stream.recent.pop_front();
        }
        let mut launched = oldest.unwrap_or_default();
        (launched.time_ns, launched.tid) = (launch.time_ns, launch.tid);
        (launched.grid, launched.block) = (launch.grid, launch.block);
        (launched.work_items, launched.graph) = (launch.work_items, known.graph.clone());
        launched.kernel = known.name.clone();
        stream.recent.push_back(launched);
        (stream.launches, stream.suspects) = (stream.launches + 1, stream.suspects + 1);
        known.rules
    }

    /// `is_device_sync` says that it waits for all streams.
    pub(super) fn add_operation(&mut self, operation: &Operation, is_device_sync: bool) {
        let Operation { time_ns, tid, stream, duration_ns, result, .. } = *operation;
        self.history.unseen_results += u64::from(duration_ns.is_none() && !operation.unfinished);
        let is_sync = operation.kind == OperationKind::Sync {};
        let kept = match result {
            Some(0) if is_sync => &mut self.history.last_good_sync,
            Some(0) | None => return,
            Some(_) => &mut self.history.last_error,
        };
        let call = kept.get_or_insert_default();
        (call.time_ns, call.tid, call.stream) = (time_ns, tid, stream);
        (call.duration_ns, call.result) = (duration_ns, result);
        (call.api, call.error) = (operation.api.into(), operation.error.map(Into::into));
        // Another thread's streams may be on another device.
        let is_own = |it: &Stream| is_device_sync && it.recent.iter().any(|it| it.tid == tid);
        let is_done = |it: &&mut Stream| {
            it.backend == operation.backend
                && (is_own(it) || stream.is_some() && it.stream == stream)
        };
        for done in self.history.streams.iter_mut().filter(is_done).filter(|_| result == Some(0)) {
            let later = done.recent.iter().rev().take_while(|it| it.time_ns > time_ns).count();
            if later < done.recent.len() {
                done.suspects = done.suspects.min(later as u64);
            }
        }
    }

    fn mark(&mut self, now_ns: u64) {
        self.marks.clear();
        self.marks.extend(self.history.kernels.iter().map(|it| it.launches));
        self.marked_ns = now_ns;
    }

    pub(super) fn mark_if_due(&mut self, now_ns: u64) {
        if !self.is_in_gap() && now_ns - self.marked_ns > RATE_SPAN_NS {
            self.mark(now_ns);
        }
    }

    pub(super) fn is_in_gap(&self) -> bool {
        self.history.last_gap.is_some_and(|gap| gap.to_ns.is_none())
    }

    pub(super) fn begin_gap(&mut self, from_ns: u64) {
        self.waits.begin_gap();
        self.history.gaps += 1;
        self.history.last_gap = Some(Gap { from_ns, to_ns: None });
    }

    /// The process has got its probes, for the first time or again.
    pub(super) fn end_gap(&mut self, now_ns: u64) {
        self.waits.end_gap(now_ns);
        fill_gap(&mut self.history, (&self.marks, self.marked_ns), now_ns);
        self.history.last_gap.iter_mut().for_each(|gap| _ = gap.to_ns.get_or_insert(now_ns));
        self.mark(now_ns);
    }

    /// As of `now_ns`.
    pub(super) fn document(&self, now_ns: u64) -> History {
        let mut history = self.history.clone();
        fill_gap(&mut history, (&self.marks, self.marked_ns), now_ns);
        history.waits = self.waits.calls();
        count_seen_too(&mut history, true);
        history
            .kernels
            .sort_by_key(|it| std::cmp::Reverse(it.estimated_launches.unwrap_or(it.launches)));
        history
    }

    /// Goes on with a document of an earlier daemon.
    pub(super) fn resume(mut history: History, now_ns: u64) -> Self {
        count_seen_too(&mut history, false);
        let from_ns = history.time_ns;
        let mut track = Self::new(history, now_ns);
        if track.history.waits.is_empty() {
            // Its latest rate is not known, so the mean has to do.
            (track.marks, track.marked_ns) = (Vec::new(), track.history.since_ns);
        }
        if !track.is_in_gap() {
            track.begin_gap(from_ns);
        }
        track
    }
}

/// In a track the estimates are of the gaps alone, and in a document of all launches.
fn count_seen_too(history: &mut History, does: bool) {
    let History { launches, estimated_launches, kernels, .. } = history;
    let kernels = kernels.iter_mut().map(|it| (it.launches, &mut it.estimated_launches));
    for (seen, estimate) in kernels.chain([(*launches, estimated_launches)]) {
        *estimate = estimate.map(|it| if does { it + seen } else { it.saturating_sub(seen) });
    }
}

/// Adds the estimates for a gap that has not ended.
fn fill_gap(history: &mut History, (marks, marked_ns): (&[u64], u64), now_ns: u64) {
    let Some(Gap { from_ns, to_ns: None }) = history.last_gap else { return };
    let span_ns = from_ns.saturating_sub(marked_ns).max(LEAST_RATE_SPAN_NS);
    let factor = now_ns.saturating_sub(from_ns) as f64 / span_ns as f64;
    let total = history.estimated_launches.get_or_insert(0);
    for (row, kernel) in history.kernels.iter_mut().enumerate() {
        let unseen = ((kernel.launches - marks.get(row).unwrap_or(&0)) as f64 * factor) as u64;
        *kernel.estimated_launches.get_or_insert(0) += unseen;
        *total += unseen;
    }
}

/// When there are too many, the one that was used longest ago gives way.
fn stream_of<'a>(streams: &'a mut Vec<Stream>, launch: &Launch) -> &'a mut Stream {
    let found =
        streams.iter().position(|it| it.stream == launch.stream && it.backend == launch.backend);
    let index = found.unwrap_or_else(|| {
        if streams.len() >= MAX_STREAMS {
            streams.sort_by_key(|it| std::cmp::Reverse(it.recent.back().map(|last| last.time_ns)));
            streams.pop();
        }
        let mut stream = Stream::default();
        (stream.backend, stream.stream) = (launch.backend.into(), launch.stream);
        streams.push(stream);
        streams.len() - 1
    });
    &mut streams[index]
}

impl Known {
    fn new(launch: &Launch, kernels: &mut Vec<KernelCount>, rules: u64) -> Self {
        let name: Arc<str> = name_of(&launch.kernel, || launch.title().to_string()).into();
        let find = |name: &str| kernels.iter().position(|it| *it.kernel == *name);
        let counted = if kernels.len() < MAX_KERNELS { name.clone() } else { OTHER_KERNELS.into() };
        let row = find(&name).or_else(|| find(&counted)).unwrap_or_else(|| {
            let mut count = KernelCount::default();
            count.kernel = counted;
            kernels.push(count);
            kernels.len() - 1
        });
        let graph = launch.graph.as_ref().map(|graph| {
            let first = graph.kernels.iter().take(MAX_GRAPH_KERNELS);
            first.map(|node| name_of(&node.kernel, || node.title())).collect()
        });
        Self { _source: (launch.kernel.clone(), launch.graph.clone()), name, graph, row, rules }
    }
}
