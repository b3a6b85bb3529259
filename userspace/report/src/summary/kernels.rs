//! Counts for each kernel and each of its shapes.

use std::cmp::Reverse;

use indexmap::Equivalent;
use serde::Serialize;

use crate::{
    event::{KernelUse, Launch, Shape},
    source::{ProcessId, Source},
    table::Table,
};

const MAX_KERNELS: usize = 20_000;
const MAX_SHAPES: usize = 50_000;
const MAX_SHAPES_OF_ONE: u32 = 256;

#[derive(PartialEq, Eq, Hash)]
struct Key<S> {
    backend: S,
    identity: Identity<S>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<S> {
    Name(S),
    /// A handle means something only in its process.
    Handle(ProcessId, u64),
}

impl Equivalent<Key<Box<str>>> for Key<&str> {
    fn equivalent(&self, key: &Key<Box<str>>) -> bool {
        let identity = match &key.identity {
            Identity::Name(name) => Identity::Name(&**name),
            &Identity::Handle(process, handle) => Identity::Handle(process, handle),
        };
        *self == Key { backend: &*key.backend, identity }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Counts {
    /// Runs, alone or in a replay.
    pub(super) count: u64,
    pub(super) in_graphs: u64,
    pub(super) captured: u64,
}

impl Counts {
    fn add(&mut self, launch: &Launch<'_>) {
        self.captured += u64::from(launch.captured);
        self.count += u64::from(!launch.captured);
        self.in_graphs += u64::from(!launch.captured && launch.kernels.is_some());
    }
}

struct Row {
    symbol: Option<Box<str>>,
    unnamed_reason: Option<Box<str>>,
    counts: Counts,
    shapes: u32,
}

#[derive(Default)]
pub(super) struct Kernels {
    rows: Table<Key<Box<str>>, Row, MAX_KERNELS, { 32 << 20 }>,
    shapes: Table<(usize, Shape), u64, MAX_SHAPES>,
    pub(super) total: Counts,
    /// Of the kernels that there was no row for.
    pub(super) unlisted: Counts,
}

#[derive(Debug, Clone, Serialize)]
pub struct KernelSummary<'a> {
    pub(super) backend: &'a str,
    pub(super) kernel: Option<&'a str>,
    symbol: Option<&'a str>,
    #[serde(flatten)]
    pub(super) unnamed: Option<Unnamed<'a>>,
    #[serde(flatten)]
    pub(super) counts: Counts,
    pub(super) per_second: Option<f64>,
    pub(super) shapes: Vec<ShapeCount>,
    pub(super) unlisted_shapes: u64,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct Unnamed<'a> {
    pub(super) handle: u64,
    pub(super) pid: u32,
    pub(super) host: Option<&'a str>,
    pub(super) unnamed_reason: Option<&'a str>,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct ShapeCount {
    #[serde(flatten)]
    pub(super) shape: Shape,
    pub(super) count: u64,
}

impl Kernels {
    pub(super) fn add(&mut self, launch: &Launch<'_>, process: ProcessId, kernel: &KernelUse<'_>) {
        self.total.add(launch);
        let Some(number) = self.row_for(&launch.backend, process, kernel) else {
            return self.unlisted.add(launch);
        };
        let row = self.rows.value_mut(number);
        row.counts.add(launch);
        if launch.captured {
            return;
        }
        let key = (number, kernel.shape);
        let shape = match row.shapes < MAX_SHAPES_OF_ONE {
            true => self.shapes.number_of(key),
            false => self.shapes.find(&key),
        };
        if let Some(count) = shape.map(|shape| self.shapes.value_mut(shape)) {
            row.shapes += u32::from(*count == 0);
            *count += 1;
        }
    }

    fn row_for(
        &mut self,
        backend: &str,
        process: ProcessId,
        kernel: &KernelUse<'_>,
    ) -> Option<usize> {
        let &KernelUse { name, symbol, unnamed_reason, handle, .. } = kernel;
        let identity = name.map_or(Identity::Handle(process, handle), Identity::Name);
        let texts = [Some(backend), name, symbol, unnamed_reason];
        let bytes = texts.into_iter().flatten().map(str::len).sum();
        self.rows.number(&Key { backend, identity }, bytes, || {
            let identity =
                name.map_or(Identity::Handle(process, handle), |name| Identity::Name(name.into()));
            let (symbol, unnamed_reason) = (symbol.map(Box::from), unnamed_reason.map(Box::from));
            let row = Row { symbol, unnamed_reason, counts: Counts::default(), shapes: 0 };
            (Key { backend: backend.into(), identity }, row)
        })
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The most often run come first, and so do their commonest shapes.
    pub(super) fn list<'a>(
        &'a self,
        source: &'a Source,
        duration_ns: u64,
    ) -> Vec<KernelSummary<'a>> {
        let summarise = |(key, row): (&'a Key<Box<str>>, &'a Row)| {
            let (kernel, unnamed) = match key.identity {
                Identity::Name(ref name) => (Some(&**name), None),
                Identity::Handle(process, handle) => {
                    let (host, unnamed_reason) =
                        (source.host_of(process), row.unnamed_reason.as_deref());
                    (None, Some(Unnamed { handle, pid: process.pid, host, unnamed_reason }))
                }
            };
            KernelSummary {
                backend: &key.backend,
                kernel,
                symbol: row.symbol.as_deref(),
                unnamed,
                counts: row.counts,
                per_second: super::per_second(row.counts.count, duration_ns),
                shapes: Vec::with_capacity(row.shapes as usize),
                unlisted_shapes: row.counts.count,
            }
        };
        let mut list: Vec<_> = self.rows.iter().map(summarise).collect();
        for (&(number, shape), &count) in self.shapes.iter() {
            list[number].shapes.push(ShapeCount { shape, count });
            list[number].unlisted_shapes -= count;
        }
        list.iter_mut().for_each(|kernel| kernel.shapes.sort_by_key(|each| Reverse(each.count)));
        list.sort_by_key(|each| (Reverse(each.counts.count), each.kernel.is_none(), each.kernel));
        list
    }
}
