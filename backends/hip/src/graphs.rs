//! Stream capture and graphs.

use acctrace_model::api::{Content, Function, GraphEffect, Graphs, Input};

use crate::{FUNCTION, GRAPH, HOST_STUB};

/// The sizes of `hipKernelNodeParams`, and of `hipGraphNodeParams` as far as that reaches.
const KERNEL: u16 = 64;
const TAGGED: u16 = 16 + KERNEL;

pub(crate) static GRAPHS: Graphs = {
    let mut graphs = Graphs::new(&GRAPH);
    graphs.kernel_types = const { &[&HOST_STUB, &FUNCTION] };
    (graphs.handles, graphs.grid, graphs.block, graphs.shared_bytes) = (&[24], 32, 0, 56);
    (graphs.union_offset, graphs.kernel_node, graphs.child_node) = (16, 0, 4);
    (graphs.per_thread_stream, graphs.per_thread_suffixes) = (2, &["_spt"]);
    graphs.get_nodes = "hipGraphGetNodes";
    graphs.get_type = "hipGraphNodeGetType";
    graphs.get_kernel = "hipGraphKernelNodeGetParams";
    graphs.get_child = "hipGraphChildGraphNodeGetGraph";
    graphs
};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::graph(
        GraphEffect::BeginCapture { into: None },
        &["hipStreamBeginCapture", "hipStreamBeginCapture_spt"],
    )
    .on_stream(0),
    Function::graph(GraphEffect::BeginCapture { into: Some(1) }, &["hipStreamBeginCaptureToGraph"])
        .on_stream(0),
    Function::graph(GraphEffect::EndCapture, &["hipStreamEndCapture", "hipStreamEndCapture_spt"])
        .on_stream(0)
        .storing(1),
    Function::graph(
        GraphEffect::RecordEvent { event: 0 },
        &["hipEventRecord", "hipEventRecord_spt"],
    )
    .on_stream(1),
    Function::graph(
        GraphEffect::RecordEventWithFlags { event: 0, flags: 2 },
        &["hipEventRecordWithFlags"],
    )
    .on_stream(1),
    Function::graph(
        GraphEffect::WaitEvent { event: 1 },
        &["hipStreamWaitEvent", "hipStreamWaitEvent_spt"],
    )
    .on_stream(0),
    Function::graph(GraphEffect::Clone { from: 1 }, &["hipGraphClone"]).storing(0),
    Function::graph(GraphEffect::Create, &["hipGraphCreate"]).storing(0),
    Function::graph(
        GraphEffect::Instantiate { from: 1 },
        &["hipGraphInstantiate", "hipGraphInstantiateWithFlags", "hipGraphInstantiateWithParams"],
    )
    .storing(0),
    Function::graph(GraphEffect::Update { from: 1 }, &["hipGraphExecUpdate"]),
    Function::graph(GraphEffect::Destroy, &["hipGraphDestroy", "hipGraphExecDestroy"]),
    Function::graph(GraphEffect::add(Content::Kernel), &["hipGraphAddKernelNode"])
        .storing(0)
        .reading(Input::at(4, KERNEL)),
    Function::graph(GraphEffect::add(Content::Child(4)), &["hipGraphAddChildGraphNode"]).storing(0),
    Function::graph(GraphEffect::add(Content::Tagged), &["hipGraphAddNode"])
        .storing(0)
        .reading(Input::at(4, TAGGED)),
    Function::graph(GraphEffect::set(Content::Kernel), &["hipGraphKernelNodeSetParams"])
        .reading(Input::at(1, KERNEL)),
    Function::graph(GraphEffect::set(Content::Tagged), &["hipGraphNodeSetParams"])
        .reading(Input::at(1, TAGGED)),
    Function::graph(
        GraphEffect::set_in_executable(Content::Kernel),
        &["hipGraphExecKernelNodeSetParams"],
    )
    .reading(Input::at(2, KERNEL)),
    Function::graph(
        GraphEffect::set_in_executable(Content::Tagged),
        &["hipGraphExecNodeSetParams"],
    )
    .reading(Input::at(2, TAGGED)),
    Function::graph(
        GraphEffect::set_in_executable(Content::Child(2)),
        &["hipGraphExecChildGraphNodeSetParams"],
    ),
    Function::graph(GraphEffect::ExposeChild, &["hipGraphChildGraphNodeGetGraph"]),
    Function::graph(GraphEffect::RemoveNode, &["hipGraphDestroyNode"]),
    Function::graph(GraphEffect::EnableNode, &["hipGraphNodeSetEnabled"]),
];
