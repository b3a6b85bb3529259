//! Stream capture and graphs.

use acctrace_model::api::{Content, Function, GraphEffect, Graphs, Input};

use crate::{FUNCTION, GRAPH};

/// The sizes of `CUDA_KERNEL_NODE_PARAMS`, and of `CUgraphNodeParams` as far as that reaches.
const KERNEL_V1: u16 = 56;
const KERNEL_V2: u16 = 72;
const TAGGED: u16 = 16 + KERNEL_V2;

pub(crate) static GRAPHS: Graphs = {
    let mut graphs = Graphs::new(&GRAPH);
    graphs.kernel_types = const { &[&FUNCTION] };
    (graphs.handles, graphs.grid, graphs.block, graphs.shared_bytes) = (&[0, 56], 8, 20, 32);
    graphs.union_offset = 16;
    (graphs.kernel_node, graphs.child_node, graphs.conditional_node) = (0, 4, Some(13));
    (graphs.per_thread_stream, graphs.per_thread_suffixes) = (2, &["_ptsz", "_ptds"]);
    graphs.get_nodes = "cuGraphGetNodes";
    graphs.get_type = "cuGraphNodeGetType";
    graphs.get_kernel = "cuGraphKernelNodeGetParams_v2";
    graphs.get_child = "cuGraphChildGraphNodeGetGraph";
    graphs
};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::graph(
        GraphEffect::BeginCapture { into: None },
        &[
            "cuStreamBeginCapture",
            "cuStreamBeginCapture_ptsz",
            "cuStreamBeginCapture_v2",
            "cuStreamBeginCapture_v2_ptsz",
        ],
    )
    .on_stream(0),
    Function::graph(
        GraphEffect::BeginCapture { into: Some(1) },
        &["cuStreamBeginCaptureToGraph", "cuStreamBeginCaptureToGraph_ptsz"],
    )
    .on_stream(0),
    Function::graph(GraphEffect::EndCapture, &["cuStreamEndCapture", "cuStreamEndCapture_ptsz"])
        .on_stream(0)
        .storing(1),
    Function::graph(
        GraphEffect::RecordEvent { event: 0 },
        &["cuEventRecord", "cuEventRecord_ptsz"],
    )
    .on_stream(1),
    Function::graph(
        GraphEffect::RecordEventWithFlags { event: 0, flags: 2 },
        &["cuEventRecordWithFlags", "cuEventRecordWithFlags_ptsz"],
    )
    .on_stream(1),
    Function::graph(
        GraphEffect::WaitEvent { event: 1 },
        &["cuStreamWaitEvent", "cuStreamWaitEvent_ptsz"],
    )
    .on_stream(0),
    Function::graph(GraphEffect::Clone { from: 1 }, &["cuGraphClone"]).storing(0),
    Function::graph(GraphEffect::Create, &["cuGraphCreate"]).storing(0),
    Function::graph(
        GraphEffect::Instantiate { from: 1 },
        &[
            "cuGraphInstantiate",
            "cuGraphInstantiate_v2",
            "cuGraphInstantiateWithFlags",
            "cuGraphInstantiateWithParams",
            "cuGraphInstantiateWithParams_ptsz",
        ],
    )
    .storing(0),
    Function::graph(
        GraphEffect::Update { from: 1 },
        &["cuGraphExecUpdate", "cuGraphExecUpdate_v2"],
    ),
    Function::graph(GraphEffect::Destroy, &["cuGraphDestroy", "cuGraphExecDestroy"]),
    Function::graph(GraphEffect::add(Content::Kernel), &["cuGraphAddKernelNode"])
        .storing(0)
        .reading(Input::at(4, KERNEL_V1)),
    Function::graph(GraphEffect::add(Content::Kernel), &["cuGraphAddKernelNode_v2"])
        .storing(0)
        .reading(Input::at(4, KERNEL_V2)),
    Function::graph(GraphEffect::add(Content::Child(4)), &["cuGraphAddChildGraphNode"]).storing(0),
    Function::graph(GraphEffect::add(Content::Tagged), &["cuGraphAddNode"])
        .storing(0)
        .reading(Input::at(4, TAGGED)),
    Function::graph(GraphEffect::add(Content::Tagged), &["cuGraphAddNode_v2"])
        .storing(0)
        .reading(Input::at(5, TAGGED)),
    Function::graph(GraphEffect::set(Content::Kernel), &["cuGraphKernelNodeSetParams"])
        .reading(Input::at(1, KERNEL_V1)),
    Function::graph(GraphEffect::set(Content::Kernel), &["cuGraphKernelNodeSetParams_v2"])
        .reading(Input::at(1, KERNEL_V2)),
    Function::graph(GraphEffect::set(Content::Tagged), &["cuGraphNodeSetParams"])
        .reading(Input::at(1, TAGGED)),
    Function::graph(
        GraphEffect::set_in_executable(Content::Kernel),
        &["cuGraphExecKernelNodeSetParams"],
    )
    .reading(Input::at(2, KERNEL_V1)),
    Function::graph(
        GraphEffect::set_in_executable(Content::Kernel),
        &["cuGraphExecKernelNodeSetParams_v2"],
    )
    .reading(Input::at(2, KERNEL_V2)),
    Function::graph(GraphEffect::set_in_executable(Content::Tagged), &["cuGraphExecNodeSetParams"])
        .reading(Input::at(2, TAGGED)),
    Function::graph(
        GraphEffect::set_in_executable(Content::Child(2)),
        &["cuGraphExecChildGraphNodeSetParams"],
    ),
    Function::graph(GraphEffect::ExposeChild, &["cuGraphChildGraphNodeGetGraph"]),
    Function::graph(GraphEffect::RemoveNode, &["cuGraphDestroyNode"]),
    Function::graph(GraphEffect::EnableNode, &["cuGraphNodeSetEnabled"]),
];
