//! What is known about each kernel and process. A snapshot is also the `top` record.

use std::{collections::VecDeque, fmt, mem, sync::Arc};

use acctrace_model::{
    kernel::Kernel,
    launch::{Dimensions, by},
    origin::Origin,
    text::Safe,
};
use serde::{Serialize, Serializer, ser::SerializeMap as _};

pub(super) const HISTORY: usize = 40;
pub(super) const MAX_SHAPES: usize = 8;

#[derive(Clone, Default, Serialize)]
#[serde(tag = "type", rename = "top")]
pub(super) struct Snapshot {
    pub(super) time_ns: u64,
    pub(super) interval_ns: u64,
    pub(super) elapsed_ns: u64,
    #[serde(flatten)]
    pub(super) launches: Meter,
    pub(super) captured: u64,
    pub(super) lost: u64,
    /// Launches in the total for which a table had no room.
    pub(super) unlisted: u64,
    #[serde(skip)]
    pub(super) warning: Option<String>,
    pub(super) processes: Vec<ProcessRow>,
    pub(super) kernels: Vec<KernelRow>,
}

/// A count, and how fast it has grown in each of the last intervals.
#[derive(Clone, Default, Serialize)]
pub(super) struct Meter {
    pub(super) count: u64,
    pub(super) rate: f64,
    #[serde(skip)]
    pub(super) history: VecDeque<f32>,
    #[serde(skip)]
    pub(super) idle_intervals: u32,
    #[serde(skip)]
    sampled: u64,
}

impl Meter {
    pub(super) fn sample(&mut self, interval_ns: u64) {
        let added = self.count - mem::replace(&mut self.sampled, self.count);
        self.rate = added as f64 * 1e9 / interval_ns.max(1) as f64;
        self.idle_intervals = if added == 0 { self.idle_intervals.saturating_add(1) } else { 0 };
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(self.rate as f32);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub(super) struct Shape {
    pub(super) grid: Option<Dimensions>,
    pub(super) block: Option<Dimensions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) work_items: Option<Dimensions>,
    pub(super) shared_bytes: Option<u64>,
}

#[derive(Clone, Serialize)]
pub(super) struct ShapeCount {
    #[serde(flatten)]
    pub(super) shape: Shape,
    pub(super) count: u64,
}

/// What a row counts.
#[derive(Clone)]
pub(super) enum Subject {
    /// The handle is the first that was seen.
    Kernel(Arc<Kernel>, u64),
    /// Replays of a graph whose kernels are not all known, and why.
    Graph(&'static str, u64),
}

impl Subject {
    pub(super) fn name(&self) -> Option<&str> {
        match self {
            Self::Kernel(kernel, _) => kernel.name().map(|name| &*name.demangled),
            Self::Graph(..) => None,
        }
    }

    pub(super) fn why_unnamed(&self) -> Option<&str> {
        match self {
            Self::Kernel(kernel, _) => match &**kernel {
                Kernel::Unnamed { reason } => Some(reason),
                Kernel::Named(_) => None,
            },
            Self::Graph(reason, _) => Some(reason),
        }
    }

    /// Safe for a terminal.
    pub(super) fn title(&self) -> String {
        match (self.name(), self) {
            (Some(name), _) => Safe(name).to_string(),
            (None, Self::Kernel(_, handle)) => format!("<unnamed {handle:#x}>"),
            (None, Self::Graph(_, handle)) => format!("<graph {handle:#x}>"),
        }
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, handle) = match self {
            Self::Kernel(kernel, handle) => (kernel.name(), handle),
            Self::Graph(_, handle) => (None, handle),
        };
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry("kernel", &name.map(|name| &name.demangled))?;
        fields.serialize_entry("symbol", &name.map(|name| &name.symbol))?;
        if let Some(reason) = self.why_unnamed() {
            fields.serialize_entry("handle", handle)?;
            fields.serialize_entry("unnamed_reason", reason)?;
        }
        if let Self::Graph(..) = self {
            fields.serialize_entry("graph", &true)?;
        }
        fields.end()
    }
}

#[derive(Clone, Serialize)]
pub(super) struct KernelRow {
    /// Never reused, so that a selection can follow its row.
    #[serde(skip)]
    pub(super) id: u64,
    pub(super) pid: u32,
    pub(super) process: Arc<str>,
    #[serde(skip)]
    pub(super) exited: bool,
    #[serde(flatten)]
    pub(super) subject: Subject,
    #[serde(flatten)]
    pub(super) launches: Meter,
    #[serde(flatten)]
    pub(super) last_shape: Shape,
    /// The first few. Launches with other shapes make up the rest of the count.
    pub(super) shapes: Vec<ShapeCount>,
}

impl KernelRow {
    pub(super) fn add(&mut self, shape: Shape) {
        self.launches.count += 1;
        self.last_shape = shape;
        if let Some(known) = self.shapes.iter_mut().find(|known| known.shape == shape) {
            known.count += 1;
        } else if self.shapes.len() < MAX_SHAPES {
            self.shapes.push(ShapeCount { shape, count: 1 });
        }
    }
}

#[derive(Clone, Default, Serialize)]
pub(super) struct ProcessRow {
    pub(super) pid: u32,
    pub(super) process: Arc<str>,
    pub(super) backend: &'static str,
    pub(super) exited: bool,
    #[serde(flatten)]
    pub(super) origin: Arc<Origin>,
    #[serde(flatten)]
    pub(super) launches: Meter,
    /// Of the interval, for the thread that waited most. `None` until a wait has been seen.
    pub(super) wait_share: Option<f64>,
    /// In bytes. `None` until a copy has been seen.
    pub(super) copied: Option<Meter>,
    /// `None` until a call's result has been seen.
    pub(super) errors: Option<u64>,
    pub(super) last_error: Option<String>,
}

impl Shape {
    /// `GRID / BLOCK`, without trailing ones.
    pub(super) fn brief(&self) -> String {
        let short = |dimensions| by(dimensions).to_string().trim_end_matches("x1").to_owned();
        match (self.grid, self.work_items) {
            (None, Some(_)) => format!("{} items", short(self.work_items)),
            _ => format!("{} / {}", short(self.grid), short(self.block)),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "grid {}  block {}", by(self.grid), by(self.block))?;
        if self.work_items.is_some() {
            write!(f, "  work-items {}", by(self.work_items))?;
        }
        self.shared_bytes.map_or(Ok(()), |bytes| write!(f, "  shared {bytes}"))
    }
}
