//! The graphs of one process, and the captures that fill them.

mod calls;
mod older;
mod plan;

use acctrace_model::graph::GraphKernel;
use foldhash::HashMap;

use self::plan::{CHANGED, EXPOSED, Node, OLDER, Plan, TOO_LARGE};
use crate::Call;

/// For all graphs of a process together.
const MAX_KERNELS: usize = 1 << 20;
const MAX_GRAPHS: usize = 1 << 16;
const MAX_CAPTURING: usize = 1 << 16;

/// A stream, and its thread if it is that thread's own.
type Stream = (u64, Option<u32>);

/// What a call does once it has succeeded.
pub(crate) enum Change {
    Begin(Stream, Option<u64>),
    /// This ends the capture even if it fails.
    End(Stream),
    /// Of that graph, or else of the output.
    Become(Option<u64>, Plan),
    Update(u64, Plan),
    Expose(u64),
    Add(u64, Plan),
    Set {
        executable: Option<u64>,
        node: u64,
        content: Plan,
    },
    Remove(u64),
    Enable {
        executable: u64,
        node: u64,
        is_enabled: bool,
    },
}

#[derive(Default)]
pub(crate) struct Graphs {
    plans: HashMap<u64, Plan>,
    /// By the stream on which each began.
    captures: HashMap<Stream, Plan>,
    /// The streams and events that are part of a capture, each with that stream.
    streams: HashMap<Stream, Stream>,
    events: HashMap<u64, Stream>,
    /// Never less than the kernels that are held.
    size: usize,
}

impl Graphs {
    pub(crate) fn forget_judgements(&mut self) {
        self.plans.values_mut().for_each(|plan| plan.listed = None);
    }

    pub(crate) fn is_capturing(&self, call: &Call<'_>, stream: Option<u64>) -> bool {
        self.capture_on(call, stream).is_some()
    }

    fn capture_on(&self, call: &Call<'_>, stream: Option<u64>) -> Option<Stream> {
        let stream = stream.filter(|_| !self.streams.is_empty())?;
        self.streams.get(&stream_of(call, stream)).copied()
    }

    /// Puts a launch into the capture on its stream.
    pub(crate) fn capture(
        &mut self,
        call: &Call<'_>,
        stream: Option<u64>,
        kernels: &[GraphKernel],
        doubt: Option<&'static str>,
    ) {
        let nodes = vec![Node { handle: 0, is_enabled: true, kernels: kernels.into() }];
        let content = self.admit(Plan { nodes, incomplete: doubt, ..Plan::default() });
        let capture = self.capture_on(call, stream).and_then(|first| self.captures.get_mut(&first));
        capture.into_iter().for_each(|capture| capture.add(0, &content));
    }

    fn plan(&self, graph: u64) -> Plan {
        self.plans.get(&graph).cloned().unwrap_or(Plan::incomplete(OLDER))
    }

    fn plan_mut(&mut self, graph: u64) -> &mut Plan {
        if self.plans.len() >= MAX_GRAPHS && !self.plans.contains_key(&graph) {
            self.plans.clear();
        }
        let began_in_capture = !self.captures.is_empty();
        self.plans.entry(graph).or_insert(Plan { began_in_capture, ..Plan::incomplete(OLDER) })
    }

    /// `content`, if there is room for it.
    fn admit(&mut self, content: Plan) -> Plan {
        // Counting takes a while, so it is done only after as much again has been added.
        if self.size > 2 * MAX_KERNELS {
            self.size = self.plans.values().chain(self.captures.values()).map(Plan::size).sum();
            if self.size > MAX_KERNELS {
                let all = self.plans.values_mut().chain(self.captures.values_mut());
                all.for_each(|plan| *plan = Plan::incomplete(TOO_LARGE));
                self.size = 0;
            }
        }
        self.size += content.size();
        if content.size() > MAX_KERNELS { Plan::incomplete(TOO_LARGE) } else { content }
    }

    pub(crate) fn apply(&mut self, change: Change, succeeded: bool, output: Option<u64>) {
        match change {
            Change::End(stream) => self.end_capture(stream, output),
            _ if !succeeded => {}
            Change::Begin(stream, into) if self.streams.len() < MAX_CAPTURING => {
                let plan =
                    into.map(|graph| self.plans.remove(&graph).unwrap_or(Plan::incomplete(OLDER)));
                self.captures.insert(stream, plan.unwrap_or_default());
                self.streams.insert(stream, stream);
            }
            Change::Begin(..) => {}
            Change::Become(graph, plan) => {
                if let Some(graph) = graph.or(output) {
                    *self.plan_mut(graph) = self.admit(plan);
                }
            }
            Change::Update(executable, plan) => {
                let plan = self.admit(plan);
                self.plan_mut(executable).update(plan);
            }
            Change::Expose(node) => {
                self.change_node(None, node, &[], |plan, _| plan.mark(Some(EXPOSED)))
            }
            Change::Add(graph, content) => {
                let content = self.admit(content);
                self.plan_mut(graph).add(output.unwrap_or(0), &content);
            }
            Change::Set { executable, node, content } => {
                let content = self.admit(content);
                let kernels: Vec<_> = content.kernels().cloned().collect();
                self.change_node(executable, node, &kernels, |plan, index| {
                    plan.nodes[index].kernels.clone_from(&kernels);
                    plan.mark(content.incomplete);
                });
            }
            Change::Remove(node) => {
                self.change_node(None, node, &[], |plan, index| drop(plan.nodes.remove(index)))
            }
            Change::Enable { executable, node, is_enabled } => {
                let enable =
                    |plan: &mut Plan, index: usize| plan.nodes[index].is_enabled = is_enabled;
                self.change_node(Some(executable), node, &[], enable);
            }
        }
    }

    fn end_capture(&mut self, stream: Stream, graph: Option<u64>) {
        let mut plan = self.captures.remove(&stream).unwrap_or(Plan::incomplete(OLDER));
        self.streams.retain(|_, first| *first != stream);
        self.events.retain(|_, first| *first != stream);
        if let Some(graph) = graph {
            // Libraries ask a capturing stream for its graph, and add nodes of their own.
            if let Some(added) = self.plans.remove(&graph).filter(|added| added.began_in_capture) {
                plan.nodes.extend(added.nodes);
                plan.mark(added.incomplete.filter(|doubt| *doubt != OLDER));
            }
            plan.listed = None;
            *self.plan_mut(graph) = plan;
        }
    }

    /// Changes a node in an executable, or in its own graph. If it is not known, every graph that
    /// it may be in is marked, and if there is only one it gains the node's `kernels`.
    fn change_node(
        &mut self,
        executable: Option<u64>,
        node: u64,
        kernels: &[GraphKernel],
        change: impl FnOnce(&mut Plan, usize),
    ) {
        let mut plans: Vec<&mut Plan> = match executable {
            Some(executable) => vec![self.plan_mut(executable)],
            None => self.plans.values_mut().filter(|plan| !plan.is_executable).collect(),
        };
        let position = |plan: &Plan| plan.nodes.iter().position(|each| each.handle == node);
        if let Some((index, plan)) = plans.iter_mut().find_map(|plan| Some((position(plan)?, plan)))
        {
            change(plan, index);
            plan.mark(None);
            return;
        }
        plans.retain(|plan| plan.has_unknown_nodes());
        plans.iter_mut().for_each(|plan| plan.mark(Some(CHANGED)));
        if let [only] = &mut plans[..]
            && !kernels.iter().all(|new| only.kernels().any(|old| old == new))
        {
            only.nodes.push(Node { handle: node, is_enabled: true, kernels: kernels.into() });
        }
    }
}

fn stream_of(call: &Call<'_>, stream: u64) -> Stream {
    let own = call.api.graphs.filter(|graphs| {
        let has_suffix = graphs.per_thread_suffixes.iter().any(|end| call.function.ends_with(end));
        stream == graphs.per_thread_stream || (stream == 0 && has_suffix)
    });
    own.map_or((stream, None), |graphs| (graphs.per_thread_stream, Some(call.tid)))
}
