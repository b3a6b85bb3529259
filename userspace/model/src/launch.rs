//! One kernel launch.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer, ser::SerializeStruct as _};

use crate::{
    argument::Arguments, graph::Graph, kernel::Kernel, origin::Origin, stack::Stack, text::Safe,
};

pub type Dimensions = [u64; 3];

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// On `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub backend: &'static str,
    pub api: &'static str,
    pub kernel: Arc<Kernel>,
    pub handle: u64,
    /// In blocks, whatever the API counts.
    pub grid: Option<Dimensions>,
    pub block: Option<Dimensions>,
    /// Only where the API counts work-items.
    pub work_items: Option<Dimensions>,
    pub shared_bytes: Option<u64>,
    pub stream: Option<u64>,
    /// It went into a graph, and did not run.
    pub captured: bool,
    /// Set for a replay.
    pub graph: Option<Arc<Graph>>,
    pub arguments: Option<Arc<Arguments>>,
    pub stack: Option<Arc<Stack>>,
    pub origin: Option<Arc<Origin>>,
    /// Its number among the matching launches, where a stop has yet to decide the gate's condition.
    pub hit: Option<u64>,
}

impl Launch {
    /// A launch with no time, ids, handle or shape yet.
    pub fn new(backend: &'static str, api: &'static str, kernel: Arc<Kernel>) -> Self {
        Self {
            time_ns: 0,
            pid: 0,
            tid: 0,
            backend,
            api,
            kernel,
            handle: 0,
            grid: None,
            block: None,
            work_items: None,
            shared_bytes: None,
            stream: None,
            captured: false,
            graph: None,
            arguments: None,
            stack: None,
            origin: None,
            hit: None,
        }
    }

    /// The kernel's name for a terminal.
    pub fn title(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match (self.kernel.name(), &self.graph) {
            (Some(name), _) => write!(f, "{}", Safe(&name.demangled)),
            (None, Some(_)) => write!(f, "<graph {:#x}>", self.handle),
            (None, None) => write!(f, "<unnamed {:#x}>", self.handle),
        })
    }

    /// What is known of the grid, block, shared bytes and stream, on one line.
    pub fn shape(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            match &self.graph {
                Some(graph) => write!(f, "{}", graph.size())?,
                None => write!(f, "grid {} block {}", by(self.grid), by(self.block))?,
            }
            if self.grid.is_none() && self.work_items.is_some() {
                write!(f, " work-items {}", by(self.work_items))?;
            }
            if let Some(bytes) = self.shared_bytes {
                write!(f, " shared {bytes}")?;
            }
            self.stream.map_or(Ok(()), |stream| write!(f, " stream {stream:#x}"))
        })
    }
}

/// `2x3x1`, or `?`.
pub fn by(dimensions: Option<Dimensions>) -> impl fmt::Display {
    fmt::from_fn(move |f| match dimensions {
        Some([x, y, z]) => write!(f, "{x}x{y}x{z}"),
        None => f.write_str("?"),
    })
}

impl Serialize for Launch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.kernel.name();
        let mut record = serializer.serialize_struct("Launch", 15)?;
        record.serialize_field("time_ns", &self.time_ns)?;
        record.serialize_field("pid", &self.pid)?;
        record.serialize_field("tid", &self.tid)?;
        record.serialize_field("backend", self.backend)?;
        record.serialize_field("api", self.api)?;
        record.serialize_field("kernel", &name.map(|name| &name.demangled))?;
        record.serialize_field("symbol", &name.map(|name| &name.symbol))?;
        record.serialize_field("name_source", &name.map(|name| name.source))?;
        if let Kernel::Unnamed { reason } = &*self.kernel {
            record.serialize_field("unnamed_reason", reason)?;
        }
        record.serialize_field("handle", &self.handle)?;
        record.serialize_field("grid", &self.grid)?;
        record.serialize_field("block", &self.block)?;
        if let Some(work_items) = &self.work_items {
            record.serialize_field("work_items", work_items)?;
        }
        record.serialize_field("shared_bytes", &self.shared_bytes)?;
        record.serialize_field("stream", &self.stream)?;
        if self.captured {
            record.serialize_field("captured", &true)?;
        }
        if let Some(graph) = &self.graph {
            record.serialize_field("kernels", &graph.kernels)?;
            record.serialize_field("kernels_incomplete", &graph.incomplete)?;
        }
        if let Some(arguments) = &self.arguments {
            record.serialize_field("args", &arguments.known)?;
            record.serialize_field("args_incomplete", &arguments.incomplete)?;
        }
        if let Some(stack) = &self.stack {
            record.serialize_field("stack", &stack.id)?;
        }
        if let Some(Origin { container, pod, pod_uid, rank }) = self.origin.as_deref() {
            for (field, text) in [("container", container), ("pod", pod), ("pod_uid", pod_uid)] {
                text.iter().try_for_each(|text| record.serialize_field(field, text))?;
            }
            rank.iter().try_for_each(|rank| record.serialize_field("rank", rank))?;
        }
        record.end()
    }
}
