//! From a runtime's graph calls to changes, and from a replay to its kernels.

use std::sync::Arc;

use acctrace_model::{
    api::{self, Content, GraphEffect},
    graph::{Graph, GraphKernel},
    kernel::Kernel,
    record::Record,
};

use super::{
    Change, MAX_CAPTURING,
    plan::{CONDITIONAL, OLDER, Plan, UNREADABLE},
    stream_of,
};
use crate::{
    Call, Common, Entered,
    book::{Mappings, Runtime},
    handles::Judged,
};

pub(super) type Process<'a> = (&'a mut Runtime, &'a mut Mappings);

impl Common {
    /// Does what cannot wait for the call to return, and gives the rest.
    pub(crate) fn enter_graph_call(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): Process<'_>,
        entered: &Entered<'_>,
        effect: GraphEffect,
    ) -> Option<Change> {
        let stream = || entered.stream().map(|stream| stream_of(call, stream));
        let graphs = &mut runtime.graphs;
        Some(match effect {
            GraphEffect::BeginCapture { into } => {
                Change::Begin(stream()?, into.and_then(|at| entered.argument(at)))
            }
            GraphEffect::EndCapture => Change::End(stream()?),
            GraphEffect::RecordEvent { event }
            | GraphEffect::RecordEventWithFlags { event, .. } => {
                let event = entered.argument(event)?;
                let is_external = matches!(effect, GraphEffect::RecordEventWithFlags { flags, .. } if entered.argument(flags)? as u32 != 0);
                match graphs.capture_on(call, entered.stream()).filter(|_| !is_external) {
                    Some(first) if graphs.events.len() < MAX_CAPTURING => {
                        graphs.events.insert(event, first)
                    }
                    _ => graphs.events.remove(&event),
                };
                return None;
            }
            GraphEffect::WaitEvent { event } => {
                let first = *graphs.events.get(&entered.argument(event)?)?;
                if graphs.streams.len() < MAX_CAPTURING {
                    graphs.streams.entry(stream()?).or_insert(first);
                }
                return None;
            }
            GraphEffect::Create => Change::Become(None, Plan::default()),
            GraphEffect::Clone { from } => {
                let mut plan = self.whole_plan(call, (runtime, mappings), entered.argument(from)?);
                plan.nodes.iter_mut().for_each(|node| node.handle = 0);
                Change::Become(None, plan)
            }
            GraphEffect::Instantiate { from } | GraphEffect::Update { from } => {
                let plan = self.whole_plan(call, (runtime, mappings), entered.argument(from)?);
                let plan = Plan { is_executable: true, ..plan };
                match effect {
                    GraphEffect::Update { .. } => Change::Update(entered.argument(0)?, plan),
                    _ => Change::Become(None, plan),
                }
            }
            GraphEffect::Destroy => {
                graphs.plans.remove(&entered.argument(0)?);
                return None;
            }
            GraphEffect::AddNode { graph, content } => Change::Add(
                entered.argument(graph)?,
                self.content(call, (runtime, mappings), entered, content),
            ),
            GraphEffect::SetNode { node, in_executable, content } => Change::Set {
                executable: entered.argument(0).filter(|_| in_executable),
                node: entered.argument(node)?,
                content: self.content(call, (runtime, mappings), entered, content),
            },
            GraphEffect::ExposeChild => Change::Expose(entered.argument(0)?),
            GraphEffect::RemoveNode => Change::Remove(entered.argument(0)?),
            GraphEffect::EnableNode => Change::Enable {
                executable: entered.argument(0)?,
                node: entered.argument(1)?,
                is_enabled: entered.argument(2)? as u32 != 0,
            },
            _ => return None,
        })
    }

    /// When armed, the runtime is asked about a graph that is older than the trace.
    fn whole_plan(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): Process<'_>,
        graph: u64,
    ) -> Plan {
        let plan = runtime.graphs.plan(graph);
        let may_ask = self.armed && call.is_waiting && plan.incomplete == Some(OLDER);
        may_ask
            .then(|| self.ask_about_graph(call, (runtime, mappings), graph))
            .flatten()
            .unwrap_or(plan)
    }

    fn content(
        &mut self,
        call: &Call<'_>,
        process: Process<'_>,
        entered: &Entered<'_>,
        content: Content,
    ) -> Plan {
        let describe = || {
            let layout = call.api.graphs?;
            let description = match content {
                Content::Child(at) => {
                    return Some(self.whole_plan(call, process, entered.argument(at)?));
                }
                Content::Tagged => {
                    let node_type = u32::from_le_bytes(*entered.input.first_chunk()?);
                    let description = entered.input.get(layout.union_offset.into()..)?;
                    if node_type == layout.child_node {
                        return Some(self.whole_plan(call, process, word(description, 0)?));
                    } else if node_type != layout.kernel_node {
                        return Some(other_node(layout, node_type));
                    }
                    description
                }
                _ => entered.input,
            };
            self.kernel_node(call, process, description).map(Plan::of)
        };
        describe().unwrap_or(Plan::incomplete(UNREADABLE))
    }

    pub(super) fn kernel_node(
        &mut self,
        call: &Call<'_>,
        process: Process<'_>,
        description: &[u8],
    ) -> Option<GraphKernel> {
        let layout = call.api.graphs?;
        let handle = layout
            .handles
            .iter()
            .filter_map(|at| word(description, *at))
            .find(|handle| *handle != 0)?;
        let half = |at: u16| {
            Some(u32::from_le_bytes(*description.get(at.into()..)?.first_chunk()?).into())
        };
        let three = |at: u16| Some([half(at)?, half(at + 4)?, half(at + 8)?]);
        let mut node = GraphKernel::new(self.node_name(call, process, handle)?.kernel, handle);
        (node.grid, node.block) = (three(layout.grid), three(layout.block));
        node.shared_bytes = half(layout.shared_bytes);
        Some(node)
    }

    fn node_name(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): Process<'_>,
        handle: u64,
    ) -> Option<Judged> {
        let mut types = call.api.graphs?.kernel_types.to_vec();
        // Reading a handle as what it is not could give a name that it does not have.
        let is_named = |handle_type: &&'static _| {
            runtime.handles.get(handle_type, handle).is_some_and(|known| known.symbol().is_some())
        };
        if types.iter().any(is_named) {
            types.retain(is_named);
        }
        let mut kernel = None;
        for handle_type in types {
            let named = self.name(call, (&mut runtime.handles, mappings), handle_type, handle);
            if kernel.insert(named).kernel.name().is_some() {
                break;
            }
        }
        kernel
    }

    /// What a replay runs, whether any of it matches, and when a name may yet be found.
    pub(crate) fn replay(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): Process<'_>,
        executable: u64,
    ) -> (Arc<Graph>, bool, u64) {
        if let Some((graph, matches)) =
            runtime.graphs.plans.get(&executable).and_then(|plan| plan.listed.clone())
        {
            return (graph, matches, u64::MAX);
        }
        let mut plan = runtime.graphs.plan(executable);
        if self.armed && call.is_waiting && plan.incomplete == Some(OLDER) {
            plan = self.ask_about_executable(call, (runtime, mappings), executable).unwrap_or(plan);
        }
        let mut graph = Graph::default();
        (graph.kernels, graph.incomplete) = (plan.kernels().cloned().collect(), plan.incomplete);
        // A call in the process may have named one since it was added.
        let mut retry_ns = u64::MAX;
        for node in graph.kernels.iter_mut().filter(|node| node.kernel.name().is_none()) {
            if let Some(judged) = self.node_name(call, (runtime, mappings), node.handle) {
                (node.kernel, retry_ns) = (judged.kernel, retry_ns.min(judged.retry_ns));
            }
        }
        let matches = self.selection.matches(&Kernel::unnamed(""))
            || graph.kernels.iter().any(|node| self.selection.matches(&node.kernel));
        if let Some(reason) = graph.incomplete.filter(|_| !matches)
            && self.doubts_told.insert(reason)
        {
            let message = format!(
                "process {} replays a graph that is passed over, though it may match: {reason}",
                call.pid
            );
            self.records.push(Record::Warning { time_ns: call.time_ns, message });
        }
        let graph = Arc::new(graph);
        let listed = (retry_ns == u64::MAX).then(|| (graph.clone(), matches));
        let plan = Plan { listed, is_executable: true, ..plan };
        runtime.graphs.apply(Change::Become(Some(executable), plan), true, None);
        (graph, matches, retry_ns)
    }
}

pub(super) fn other_node(layout: &api::Graphs, node_type: u32) -> Plan {
    match Some(node_type) == layout.conditional_node {
        true => Plan::incomplete(CONDITIONAL),
        false => Plan::default(),
    }
}

fn word(bytes: &[u8], at: u16) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at.into()..)?.first_chunk()?))
}
