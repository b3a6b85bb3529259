//! The nodes of one graph.

use std::sync::Arc;

use acctrace_model::graph::{Graph, GraphKernel};

pub(super) const OLDER: &str = "the graph is older than the trace, so its kernels are not known";
pub(super) const CHANGED: &str =
    "a node was changed that cannot be told from the others, so the list may be stale";
pub(super) const EXPOSED: &str =
    "the program has fetched a child graph, whose changes are not followed";
pub(super) const CONDITIONAL: &str = "it has conditional nodes, whose kernels are not listed";
pub(super) const UNREADABLE: &str = "the description of a node could not be read";
pub(super) const TOO_LARGE: &str = "the process's graphs have too many kernels to list";

/// A graph, an executable, or what one node runs.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(super) nodes: Vec<Node>,
    pub(super) incomplete: Option<&'static str>,
    /// Its nodes have the handles of those that it was made from.
    pub(super) is_executable: bool,
    /// It was first heard of while a capture was going on, and may be that capture's.
    pub(super) began_in_capture: bool,
    /// What a replay shows, and whether it matches.
    pub(super) listed: Option<(Arc<Graph>, bool)>,
}

#[derive(Clone)]
pub(super) struct Node {
    /// 0 for one that was captured, since only the runtime knows its handle.
    pub(super) handle: u64,
    pub(super) is_enabled: bool,
    pub(super) kernels: Vec<GraphKernel>,
}

impl Plan {
    pub(super) fn incomplete(reason: &'static str) -> Self {
        Self { incomplete: Some(reason), ..Self::default() }
    }

    pub(super) fn of(kernel: GraphKernel) -> Self {
        Self {
            nodes: vec![Node { handle: 0, is_enabled: true, kernels: vec![kernel] }],
            ..Self::default()
        }
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &GraphKernel> {
        self.nodes.iter().filter(|node| node.is_enabled).flat_map(|node| &node.kernels)
    }

    pub(super) fn has_unknown_nodes(&self) -> bool {
        self.incomplete.is_some() || self.nodes.iter().any(|node| node.handle == 0)
    }

    pub(super) fn size(&self) -> usize {
        self.nodes.iter().map(|node| node.kernels.len().max(1)).sum()
    }

    pub(super) fn add(&mut self, handle: u64, content: &Self) {
        self.nodes.push(Node {
            handle,
            is_enabled: true,
            kernels: content.kernels().cloned().collect(),
        });
        self.mark(content.incomplete);
    }

    /// An executable takes another graph's kernels. Its nodes keep their handles, and stay disabled.
    pub(super) fn update(&mut self, mut other: Self) {
        let pairs_up = other.nodes.len() == self.nodes.len();
        for (index, node) in other.nodes.iter_mut().enumerate() {
            let own = self.nodes.get(index).filter(|_| pairs_up);
            (node.handle, node.is_enabled) =
                own.map_or((0, true), |own| (own.handle, own.is_enabled));
        }
        if !pairs_up && self.nodes.iter().any(|node| !node.is_enabled) {
            other.mark(Some(CHANGED));
        }
        *self = other;
    }

    /// Notes a change, and why it leaves the list in doubt if it does.
    pub(super) fn mark(&mut self, doubt: Option<&'static str>) {
        let is_vague = self.incomplete.is_none_or(|reason| reason == OLDER);
        (self.incomplete, self.listed) = (doubt.filter(|_| is_vague).or(self.incomplete), None);
    }
}
