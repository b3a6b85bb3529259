//! The kernels that a graph replay runs.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer, ser::SerializeStruct as _};

use crate::{
    kernel::Kernel,
    launch::{Dimensions, by},
    text::{Safe, counted},
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Graph {
    /// In the order in which they were added.
    pub kernels: Vec<GraphKernel>,
    /// Why the graph may have other kernels than these.
    pub incomplete: Option<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GraphKernel {
    pub kernel: Arc<Kernel>,
    pub handle: u64,
    pub grid: Option<Dimensions>,
    pub block: Option<Dimensions>,
    pub shared_bytes: Option<u64>,
}

impl Graph {
    /// One line for each kernel, and one for what may be missing.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let line = |node: &GraphKernel| format!("{}  {}", node.shape(), node.title());
        self.kernels.iter().map(line).chain(self.incomplete.map(|reason| format!("({reason})")))
    }

    /// How many kernels it has, in words.
    pub fn size(&self) -> String {
        let count = counted(self.kernels.len() as u64, "kernel", "kernels");
        match (self.kernels.is_empty(), self.incomplete) {
            (true, Some(_)) => "unknown kernels".into(),
            (false, Some(_)) => format!("{count} known"),
            (_, None) => count,
        }
    }
}

impl GraphKernel {
    /// Its grid and block.
    pub fn shape(&self) -> impl fmt::Display {
        fmt::from_fn(|f| write!(f, "grid {} block {}", by(self.grid), by(self.block)))
    }

    /// Its name for a terminal.
    pub fn title(&self) -> String {
        match self.kernel.name() {
            Some(name) => Safe(&name.demangled).to_string(),
            None => format!("<unnamed {:#x}>", self.handle),
        }
    }

    pub fn new(kernel: Arc<Kernel>, handle: u64) -> Self {
        Self { kernel, handle, grid: None, block: None, shared_bytes: None }
    }
}

impl Serialize for GraphKernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.kernel.name();
        let mut record = serializer.serialize_struct("GraphKernel", 6)?;
        record.serialize_field("kernel", &name.map(|name| &name.demangled))?;
        record.serialize_field("symbol", &name.map(|name| &name.symbol))?;
        record.serialize_field("handle", &self.handle)?;
        record.serialize_field("grid", &self.grid)?;
        record.serialize_field("block", &self.block)?;
        record.serialize_field("shared_bytes", &self.shared_bytes)?;
        record.end()
    }
}
