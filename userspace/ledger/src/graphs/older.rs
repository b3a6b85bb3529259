//! Asks the runtime about graphs that are older than the trace.

use std::time::{Duration, Instant};

use acctrace_model::{
    api,
    naming::{
        Argument::{Scratch, Value},
        Runtime as _,
    },
};

use super::{
    Plan,
    calls::{Process, other_node},
};
use crate::{Call, Common, book::read_space, queries::Queries};

const MAX_NODES: u64 = 8192;
const MAX_DEPTH: u32 = 8;
/// More than any description of a kernel node.
const DESCRIPTION_BYTES: usize = 128;
/// How far into an executable its graph is looked for.
const WORDS_SEARCHED: u64 = 64;

/// The launching thread waits meanwhile.
const SEARCH_TIME: Duration = Duration::from_millis(500);

const INFERRED: &str =
    "the graph is older than the trace; these are the kernels of the graph that it points to";

/// A node, with its description if it is a kernel.
enum Found {
    Kernel(u64, Vec<u8>),
    Other(Plan),
}

impl Common {
    pub(super) fn ask_about_graph(
        &mut self,
        call: &Call<'_>,
        process: Process<'_>,
        graph: u64,
    ) -> Option<Plan> {
        let space = read_space(call, &self.files)?;
        let mut found = Vec::new();
        list_nodes(&mut Queries::new(call, &space), call.api.graphs?, graph, 0, &mut found)?;
        self.assemble(call, process, found)
    }

    /// No runtime can list the nodes of an executable. But one may keep a pointer to a graph, and
    /// in a dry run it is safe to ask the runtime whether a pointer is that.
    pub(super) fn ask_about_executable(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): Process<'_>,
        executable: u64,
    ) -> Option<Plan> {
        let (space, layout) = (read_space(call, &self.files)?, call.api.graphs?);
        let started = Instant::now();
        let mut memory = Queries::new(call, &space);
        let words =
            (0..WORDS_SEARCHED).map_while(|index| memory.word(executable.wrapping_add(index * 8)));
        let is_heap =
            |word: &u64| space.mapping_at(*word).is_some_and(|at| at.writable && at.inode == 0);
        // The first wins, since what lies further on may belong to a neighbour.
        let candidates: Vec<_> = [executable].into_iter().chain(words).filter(is_heap).collect();
        let mut plan = candidates
            .into_iter()
            .take_while(|_| started.elapsed() < SEARCH_TIME)
            .find_map(|graph| {
                let mut found = Vec::new();
                list_nodes(&mut Queries::new(call, &space), layout, graph, 0, &mut found)?;
                let plan = self.assemble(call, (runtime, mappings), found)?;
                let has_names = plan.kernels().any(|node| node.kernel.name().is_some());
                has_names.then_some(plan)
            })?;
        plan.incomplete = Some(INFERRED);
        Some(plan)
    }

    fn assemble(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): Process<'_>,
        found: Vec<Found>,
    ) -> Option<Plan> {
        let mut plan = Plan::default();
        for node in found {
            match node {
                Found::Kernel(handle, description) => {
                    let kernel = self.kernel_node(call, (runtime, mappings), &description)?;
                    plan.add(handle, &Plan::of(kernel));
                }
                Found::Other(content) => plan.mark(content.incomplete),
            }
        }
        Some(plan)
    }
}

fn list_nodes(
    queries: &mut Queries<'_>,
    layout: &api::Graphs,
    graph: u64,
    depth: u32,
    found: &mut Vec<Found>,
) -> Option<()> {
    let count_at = queries.query(layout.get_nodes, &[Value(graph), Value(0), Scratch], 8).ok()?;
    let count = queries
        .word(count_at)
        .filter(|count| found.len() as u64 + count.min(&MAX_NODES) < MAX_NODES)?;
    if count == 0 {
        return Some(());
    }
    let nodes = queries
        .query(layout.get_nodes, &[Value(graph), Scratch, Value(count_at)], count * 8)
        .ok()?;
    for index in 0..count {
        let node = queries.word(nodes + index * 8)?;
        let arguments = [Value(node), Scratch];
        let node_type = queries.query_word(layout.get_type, &arguments).ok()? as u32;
        if node_type == layout.kernel_node {
            let mut description = vec![0; DESCRIPTION_BYTES];
            let at = queries.query(layout.get_kernel, &arguments, DESCRIPTION_BYTES as u64).ok()?;
            queries.run.read(at, &mut description).ok()?;
            found.push(Found::Kernel(node, description));
            continue;
        }
        found.push(Found::Other(other_node(layout, node_type)));
        if node_type == layout.child_node {
            let child = queries
                .query_word(layout.get_child, &arguments)
                .ok()
                .filter(|_| depth < MAX_DEPTH)?;
            list_nodes(queries, layout, child, depth + 1, found)?;
        }
    }
    Some(())
}
