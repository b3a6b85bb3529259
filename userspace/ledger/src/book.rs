//! All that is known about one process.

use std::{os::unix::fs::MetadataExt as _, sync::Arc};

use acctrace_model::{
    api::Api, backend::Backend, origin::Origin, record::Record, selection::Selection,
};
use acctrace_symbols::{AddressSpace, Mapping, ModuleCache, Process};
use foldhash::HashMap;

use crate::{
    Call, allocations::Allocations, graphs::Graphs, handles::Handles, images::Images,
    returns::OpenCall, stacks::Stacks,
};

/// A large process takes milliseconds to list its mappings, so a list is used for this long.
const MAPPINGS_LIFE_NS: u64 = 250_000_000;

pub(crate) struct Book {
    pid: u32,
    pub(crate) opened_ns: u64,
    gaps: Option<u16>,
    /// `None` when nothing is known, which spares each launch a reference count.
    pub(crate) origin: Option<Arc<Origin>>,
    /// By the place of their return address.
    pub(crate) open_calls: HashMap<u64, OpenCall>,
    pub(crate) stacks: Option<Stacks>,
    mappings: Mappings,
    runtimes: Vec<Runtime>,
}

/// One process's dealings with one back end.
pub(crate) struct Runtime {
    backend: &'static Backend,
    opened_ns: u64,
    pub(crate) handles: Handles,
    pub(crate) images: Images,
    pub(crate) graphs: Graphs,
    pub(crate) allocations: Allocations,
}

impl Book {
    pub(crate) fn open(pid: u32, opened_ns: u64) -> Self {
        let (gaps, origin, open_calls, stacks, mappings, runtimes) = Default::default();
        let mut book =
            Self { pid, opened_ns, gaps, origin, open_calls, stacks, mappings, runtimes };
        book.read_origin();
        book
    }

    pub(crate) fn read_origin(&mut self) {
        let origin = Process(self.pid).live_thread().origin();
        self.origin = (origin != Origin::default()).then(|| origin.into());
    }

    /// Drops all that the process's calls have told if some have been lost since the last one.
    pub(crate) fn check_gaps(&mut self, call: &Call<'_>, records: &mut Vec<Record>) {
        if self.gaps.replace(call.gaps).is_some_and(|earlier| earlier != call.gaps) {
            self.forget(u64::MAX, None, false, records);
        }
    }

    pub(crate) fn runtime(&mut self, api: &Api, time_ns: u64) -> (&mut Runtime, &mut Mappings) {
        let found = self.runtimes.iter().position(|each| std::ptr::eq(each.backend, api.backend));
        let index = found.unwrap_or_else(|| {
            let (handles, images, graphs, allocations) = Default::default();
            let (backend, opened_ns) = (api.backend, time_ns);
            self.runtimes.push(Runtime {
                backend,
                opened_ns,
                handles,
                images,
                graphs,
                allocations,
            });
            self.runtimes.len() - 1
        });
        (&mut self.runtimes[index], &mut self.mappings)
    }

    pub(crate) fn judge_again(&mut self, selection: &Selection) {
        for runtime in &mut self.runtimes {
            runtime.handles.judge_again(selection);
            runtime.graphs.forget_judgements();
        }
    }

    /// `unfinished` says that open calls did not return, rather than that their return was missed.
    pub(crate) fn forget(
        &mut self,
        before_ns: u64,
        backend: Option<&Backend>,
        unfinished: bool,
        records: &mut Vec<Record>,
    ) {
        self.mappings = Mappings::default();
        for runtime in &mut self.runtimes {
            if runtime.opened_ns < before_ns
                && backend.is_none_or(|b| b.name == runtime.backend.name)
            {
                runtime.handles.retain(|handle| handle.since_ns >= before_ns);
                (runtime.images, runtime.graphs, runtime.allocations) = Default::default();
            }
        }
        if backend.is_none() {
            self.stacks = None;
            let mut ended: Vec<_> =
                self.open_calls.extract_if(|_, call| call.time_ns < before_ns).collect();
            ended.sort_by_key(|(_, call)| call.time_ns);
            records.extend(ended.into_iter().filter_map(|(_, call)| call.abandon(unfinished)));
        }
    }
}

/// The process's mappings, with the time of the call that they were read for.
#[derive(Default)]
pub(crate) struct Mappings(Option<(AddressSpace, u64)>);

impl Mappings {
    /// Recent mappings that include `address`, if any do. `None` once the process has gone.
    pub(crate) fn with(
        &mut self,
        address: u64,
        call: &Call<'_>,
        files: &ModuleCache,
    ) -> Option<&AddressSpace> {
        let is_usable = self.0.as_ref().is_some_and(|(space, read_ns)| {
            call.time_ns.saturating_sub(*read_ns) < MAPPINGS_LIFE_NS
                && space.mapping_at(address).is_some_and(|mapping| is_current(call, mapping))
        });
        if !is_usable && let Some(space) = read_space(call, files) {
            self.0 = Some((space, call.time_ns));
        }
        self.0.as_ref().map(|(space, _)| space)
    }

    /// Makes the next `with` read them anew, and says whether that could change anything.
    pub(crate) fn expire(&mut self, call: &Call<'_>) -> bool {
        self.0.take_if(|(_, read_ns)| *read_ns != call.time_ns).is_some()
    }
}

/// One plugin may have taken the place of another.
fn is_current(call: &Call<'_>, mapping: &Mapping) -> bool {
    let link = || format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end);
    let file = || Process(call.pid).entry(&link()).metadata();
    mapping.inode == 0 || file().is_ok_and(|file| file.ino() == mapping.inode)
}

/// The calling thread, or another if it has exited.
pub(crate) fn thread_of(call: &Call<'_>) -> Process {
    match call.is_waiting || Process(call.pid).entry(&format!("task/{}", call.tid)).exists() {
        true => Process(call.tid),
        false => Process(call.pid).live_thread(),
    }
}

pub(crate) fn read_space(call: &Call<'_>, files: &ModuleCache) -> Option<AddressSpace> {
    // A short-lived thread would take the way to the mapped files with it.
    let space = AddressSpace::read(Process(call.pid).live_thread(), files).ok()?;
    (!space.mappings().is_empty()).then_some(space)
}
