//! The launch: its fields as in a trace, and under `exact` what those leave out.

use std::sync::Arc;

use acctrace_model::{
    argument::{Allocation, Argument, Arguments},
    graph::{Graph, GraphKernel},
    kernel::{Kernel, KernelName},
    launch::{Dimensions, Launch},
    origin::Origin,
    parameter::ExactValue,
    pattern::Match,
    stack::Stack,
    target::Backtrace,
};
use serde::{Deserialize, Serialize};

use super::field::{List, constant, harmless};

#[derive(Serialize)]
pub(crate) struct LaunchRecord<'a> {
    #[serde(flatten)]
    launch: &'a Launch,
    #[serde(flatten)]
    matched: &'a Match,
    exact: Exact,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Exact {
    /// The value of each argument.
    args: List<Option<ExactValue>>,
    /// For each kernel of a graph, how it was named or why it was not.
    kernels: List<String>,
}

impl<'a> LaunchRecord<'a> {
    pub(super) fn new(launch: &'a Launch, matched: &'a Match) -> Self {
        let arguments = launch.arguments.iter().flat_map(|arguments| &arguments.known);
        let naming = |node: &GraphKernel| match &*node.kernel {
            Kernel::Named(name) => name.source.to_owned(),
            Kernel::Unnamed { reason } => reason.clone(),
        };
        let exact = Exact {
            args: arguments.map(|argument| argument.value.as_ref().map(ExactValue::new)).collect(),
            kernels: launch.graph.iter().flat_map(|graph| &graph.kernels).map(naming).collect(),
        };
        Self { launch, matched, exact }
    }
}

#[derive(Deserialize)]
pub(super) struct StoredLaunch {
    time_ns: u64,
    pid: u32,
    tid: u32,
    backend: String,
    api: String,
    kernel: Option<String>,
    symbol: Option<String>,
    name_source: Option<String>,
    unnamed_reason: Option<String>,
    handle: u64,
    grid: Option<Dimensions>,
    block: Option<Dimensions>,
    work_items: Option<Dimensions>,
    shared_bytes: Option<u64>,
    stream: Option<u64>,
    #[serde(default)]
    captured: bool,
    kernels: Option<List<StoredKernel>>,
    kernels_incomplete: Option<String>,
    args: Option<List<StoredArgument>>,
    args_incomplete: Option<String>,
    stack: Option<u64>,
    container: Option<String>,
    pod: Option<String>,
    pod_uid: Option<String>,
    rank: Option<u32>,
    pattern: String,
    reason: String,
    #[serde(default)]
    exact: Exact,
}

#[derive(Deserialize)]
struct StoredKernel {
    kernel: Option<String>,
    symbol: Option<String>,
    handle: u64,
    grid: Option<Dimensions>,
    block: Option<Dimensions>,
    shared_bytes: Option<u64>,
}

#[derive(Deserialize)]
struct StoredArgument {
    name: Option<String>,
    #[serde(rename = "type")]
    type_name: Option<String>,
    size: Option<u32>,
    #[serde(default)]
    local: bool,
    allocation: Option<StoredAllocation>,
}

#[derive(Deserialize)]
struct StoredAllocation {
    address: u64,
    bytes: u64,
    offset: u64,
}

impl StoredLaunch {
    pub(super) fn restore(self) -> (Launch, Match) {
        let kernel = kernel(self.kernel, self.symbol, self.name_source.or(self.unnamed_reason));
        let mut launch = Launch::new(constant(&self.backend), constant(&self.api), kernel);
        (launch.time_ns, launch.pid, launch.tid) = (self.time_ns, self.pid, self.tid);
        (launch.grid, launch.block, launch.work_items) = (self.grid, self.block, self.work_items);
        (launch.shared_bytes, launch.stream) = (self.shared_bytes, self.stream);
        (launch.handle, launch.captured) = (self.handle, self.captured);
        launch.graph = self.kernels.map(|nodes| {
            let (mut graph, mut namings) = (Graph::default(), self.exact.kernels.0.into_iter());
            graph.kernels = nodes.0.into_iter().map(|node| node.restore(namings.next())).collect();
            graph.incomplete = self.kernels_incomplete.as_deref().map(constant);
            Arc::new(graph)
        });
        launch.arguments = self.args.map(|arguments| {
            let mut values = self.exact.args.0.into_iter();
            let known = arguments.0.into_iter().map(|each| each.restore(values.next().flatten()));
            Arc::new(Arguments::new(known.collect(), self.args_incomplete))
        });
        let elsewhere = || Backtrace {
            frames: Vec::new(),
            incomplete: Some("the frames are saved with the launching thread".into()),
        };
        launch.stack = self.stack.map(|id| Arc::new(Stack::new(id, elsewhere)));
        let mut origin = Origin::default();
        (origin.container, origin.rank) = (self.container, self.rank);
        (origin.pod, origin.pod_uid) = (self.pod, self.pod_uid);
        launch.origin = (origin != Origin::default()).then(|| Arc::new(origin));
        (launch, Match { pattern: self.pattern, reason: harmless(&self.reason) })
    }
}

impl StoredKernel {
    fn restore(self, naming: Option<String>) -> GraphKernel {
        let mut node = GraphKernel::new(kernel(self.kernel, self.symbol, naming), self.handle);
        (node.grid, node.block, node.shared_bytes) = (self.grid, self.block, self.shared_bytes);
        node
    }
}

impl StoredArgument {
    fn restore(self, value: Option<ExactValue>) -> Argument {
        let mut argument = Argument::default();
        (argument.name, argument.type_name) = (self.name, self.type_name);
        (argument.size, argument.local) = (self.size, self.local);
        argument.value = value.and_then(|exact| exact.value());
        argument.allocation =
            self.allocation.map(|at| Allocation::new(at.address, at.bytes, at.offset));
        argument
    }
}

fn kernel(name: Option<String>, symbol: Option<String>, naming: Option<String>) -> Arc<Kernel> {
    let naming = naming.unwrap_or_else(|| "?".into());
    Arc::new(match name.zip(symbol) {
        Some((demangled, symbol)) => {
            Kernel::Named(KernelName { demangled, symbol, source: constant(&naming) })
        }
        None => Kernel::Unnamed { reason: naming },
    })
}
