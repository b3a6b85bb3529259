//! Functions that capture, build and change graphs. Numbers are those of arguments.

use crate::backend::HandleType;

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum GraphEffect {
    /// Launches on the function's stream go into a new graph, or into that one.
    BeginCapture {
        into: Option<u8>,
    },
    /// The output is the graph.
    EndCapture,
    /// An event carries a capture from one stream to another.
    RecordEvent {
        event: u8,
    },
    WaitEvent {
        event: u8,
    },
    /// The output is an empty graph.
    Create,
    /// The output is a copy of that graph.
    Clone {
        from: u8,
    },
    /// The output is an executable made from that graph.
    Instantiate {
        from: u8,
    },
    /// The executable in the first argument becomes a copy of that graph.
    Update {
        from: u8,
    },
    /// Of the graph or executable in the first argument.
    Destroy,
    /// The output is a new node of that graph.
    AddNode {
        graph: u8,
        content: Content,
    },
    /// In the executable in the first argument, or else in the node's own graph.
    SetNode {
        node: u8,
        in_executable: bool,
        content: Content,
    },
    /// Of the node in the first argument.
    RemoveNode,
    /// The arguments are an executable, a node, and whether it is enabled.
    EnableNode,
    /// As `RecordEvent`, unless a flag makes it a node of the graph.
    RecordEventWithFlags {
        event: u8,
        flags: u8,
    },
    /// The program gets the graph within the node in the first argument, and can change that.
    ExposeChild,
}

impl GraphEffect {
    /// The graph is the second argument.
    pub const fn add(content: Content) -> Self {
        Self::AddNode { graph: 1, content }
    }

    /// The node is the first argument.
    pub const fn set(content: Content) -> Self {
        Self::SetNode { node: 0, in_executable: false, content }
    }

    /// The node is the second argument.
    pub const fn set_in_executable(content: Content) -> Self {
        Self::SetNode { node: 1, in_executable: true, content }
    }
}

/// What a node runs.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Content {
    /// The input describes a kernel.
    Kernel,
    Child(u8),
    /// The input begins with a node type, and has its description at `Graphs::union_offset`.
    Tagged,
}

/// The layouts and queries of one runtime's graphs.
#[derive(Debug)]
#[non_exhaustive]
pub struct Graphs {
    /// The type of the handle that a replay is given.
    pub executable: &'static HandleType,
    /// The types that a node's kernel may have, tried in order.
    pub kernel_types: &'static [&'static HandleType],
    /// Offsets in the description of a kernel node. The first handle that is not null counts.
    pub handles: &'static [u16],
    pub grid: u16,
    pub block: u16,
    pub shared_bytes: u16,
    pub union_offset: u16,
    /// Node types.
    pub kernel_node: u32,
    pub child_node: u32,
    pub conditional_node: Option<u32>,
    /// The stream that is each thread's own. Functions with the suffix also mean it by null.
    pub per_thread_stream: u64,
    pub per_thread_suffixes: &'static [&'static str],
    /// `int get_nodes(graph, node *nodes, size_t *count)`.
    pub get_nodes: &'static str,
    /// These three are `int function(node, out)`.
    pub get_type: &'static str,
    pub get_kernel: &'static str,
    pub get_child: &'static str,
}

impl Graphs {
    /// The rest is to be filled in.
    pub const fn new(executable: &'static HandleType) -> Self {
        Self {
            executable,
            kernel_types: &[],
            handles: &[],
            grid: 0,
            block: 0,
            shared_bytes: 0,
            union_offset: 0,
            kernel_node: 0,
            child_node: 0,
            conditional_node: None,
            per_thread_stream: 0,
            per_thread_suffixes: &[],
            get_nodes: "",
            get_type: "",
            get_kernel: "",
            get_child: "",
        }
    }
}
