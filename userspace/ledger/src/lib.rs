//! What is known about each process, from the calls that it makes: the names of its kernels, its
//! graphs, its allocations, and the calls that have yet to return.
//!
//! Calls must be entered in the order in which they were made. Nothing here stops a thread or
//! changes a process; what the calls do not tell is read from its memory.

mod allocations;
mod arguments;
mod book;
mod calls;
mod graphs;
mod handles;
mod images;
mod launches;
mod naming;
mod offsets;
mod parameters;
mod queries;
mod returns;
mod stacks;

use std::sync::Arc;

use acctrace_model::{
    api::Api, backend::Backend, kernel::Kernel, pattern::Pattern, record::Record,
    selection::Selection,
};
use acctrace_symbols::{ModuleCache, Process};
use foldhash::{HashMap, HashSet};

pub use self::{
    arguments::Passed,
    calls::{Entered, Release},
    launches::Identity,
    parameters::Parameters,
    returns::Returned,
    stacks::Sample,
};
use self::{book::Book, naming::Namer};

/// Beyond this many processes, the one that was first seen longest ago is forgotten.
const MAX_PROCESSES: usize = 4096;

/// Who calls which runtime, and when.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    pub api: &'static Api,
    pub function: &'static str,
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    /// An address in the runtime's code.
    pub probe_address: u64,
    /// A running count of the process's calls that were lost.
    pub gaps: u16,
    /// The thread stands at the call, so its arguments are still there.
    pub is_waiting: bool,
    pub history: &'a dyn History,
}

impl<'a> Call<'a> {
    /// A call with no time or ids yet.
    pub fn new(api: &'static Api, function: &'static str, history: &'a dyn History) -> Self {
        Self {
            api,
            function,
            time_ns: 0,
            pid: 0,
            tid: 0,
            probe_address: 0,
            gaps: 0,
            is_waiting: false,
            history,
        }
    }
}

/// What has happened since a call. Memory that is read later may describe something newer.
pub trait History {
    fn released_since(&self, call: &Call<'_>, handle: u64) -> bool;
    fn freed_since(&self, call: &Call<'_>) -> bool;
}

pub struct Ledger {
    books: HashMap<u32, Book>,
    common: Common,
}

/// What all books share.
struct Common {
    selection: Selection,
    /// Matching launches stop their process.
    armed: bool,
    files: ModuleCache,
    namer: Namer,
    /// What stands in the place of a replay's name.
    replay_kernel: Arc<Kernel>,
    /// Kernels that lack an argument of the condition.
    warned_about: HashSet<Arc<Kernel>>,
    /// The reasons for which a replay has been passed over in doubt.
    doubts_told: HashSet<&'static str>,
    stacks_made: u64,
    records: Vec<Record>,
}

impl Ledger {
    pub fn new(selection: Selection, armed: bool) -> Self {
        let (books, files, namer, warned_about, doubts_told, stacks_made, records) =
            Default::default();
        let replay_kernel = Arc::new(Kernel::unnamed("it replays a graph"));
        let common = Common {
            selection,
            armed,
            files,
            namer,
            replay_kernel,
            warned_about,
            doubts_told,
            stacks_made,
            records,
        };
        Self { books, common }
    }

    pub fn selection(&self) -> &Selection {
        &self.common.selection
    }

    /// Has these patterns alone decide which launches match. With none, none does.
    pub fn select(&mut self, patterns: &[Pattern]) {
        let Common { selection, namer, .. } = &mut self.common;
        (selection.patterns, selection.condition) = (patterns.into(), None);
        selection.is_off = patterns.is_empty();
        namer.forget_judgements();
        self.books.values_mut().for_each(|book| book.judge_again(selection));
    }

    /// Moves the operations, stacks and warnings that have come about to `to`.
    pub fn take_records(&mut self, to: &mut Vec<Record>) {
        let Common { records, selection, .. } = &mut self.common;
        to.extend(records.drain(..).filter(|record| match record {
            Record::Operation(operation) => selection.recorded.contains(&operation.kind.group()),
            _ => true,
        }));
    }

    /// Drops what a process did before `time_ns`, with one runtime or with all: it has exited,
    /// executed, or loaded that runtime anew.
    pub fn forget(&mut self, pid: u32, time_ns: u64, backend: Option<&Backend>) {
        if let Some(book) = self.books.get_mut(&pid) {
            book.forget(time_ns, backend, true, &mut self.common.records);
        }
        match Process(pid).live_thread().is_live() {
            // Now is the time: it may be gone when its launches are entered.
            true => self.book(pid, time_ns).0.read_origin(),
            false => self.close(pid),
        }
    }

    /// The processes that have a book.
    pub fn processes(&self) -> Vec<u32> {
        self.books.keys().copied().collect()
    }

    /// Ends a process's book, and reports its calls that never returned.
    pub fn close(&mut self, pid: u32) {
        if let Some(mut book) = self.books.remove(&pid) {
            book.forget(u64::MAX, None, true, &mut self.common.records);
            self.common.namer.drop_unused();
        }
    }

    fn book(&mut self, pid: u32, time_ns: u64) -> (&mut Book, &mut Common) {
        if self.books.len() >= MAX_PROCESSES && !self.books.contains_key(&pid) {
            let oldest = self.books.iter().min_by_key(|(_, book)| book.opened_ns);
            self.close(oldest.map_or(0, |(pid, _)| *pid));
        }
        (self.books.entry(pid).or_insert_with(|| Book::open(pid, time_ns)), &mut self.common)
    }
}
