//! Allocations, copies and waits. The forms from before CUDA 3.2, with 32-bit sizes, are left out.

use acctrace_model::api::{
    Effect, Function, Input,
    Value::{self, Argument},
    Way,
};

const ALLOCATE: Effect = Effect::Allocate { bytes: &[Argument(1)] };
const FREE: Effect = Effect::Free { address: 0 };

pub(crate) const ALLOCATIONS: &[Function] = &[
    Function::new(
        ALLOCATE,
        &["cuMemAlloc_v2", "cuMemAllocManaged", "cuMemAllocHost_v2", "cuMemHostAlloc"],
    )
    .storing(0),
    Function::new(ALLOCATE, &["cuMemAllocAsync", "cuMemAllocAsync_ptsz"]).storing(0).on_stream(2),
    Function::new(ALLOCATE, &["cuMemAllocFromPoolAsync", "cuMemAllocFromPoolAsync_ptsz"])
        .storing(0)
        .on_stream(3),
    Function::new(Effect::Allocate { bytes: &[Argument(2), Argument(3)] }, &["cuMemAllocPitch_v2"])
        .storing(0),
    Function::new(ALLOCATE, &["cuMemMap"]),
    Function::new(FREE, &["cuMemFree_v2", "cuMemFreeHost", "cuMemUnmap"]),
    Function::new(FREE, &["cuMemFreeAsync", "cuMemFreeAsync_ptsz"]).on_stream(1),
];

/// Takes a `CUDA_MEMCPY2D`.
const fn rectangle(symbols: &'static [&str]) -> Function {
    Function::copy(Way::Unstated, &[Value::Input(112), Value::Input(120)], symbols)
        .reading(Input::at(0, 128))
}

/// Takes a `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`.
const fn cuboid(symbols: &'static [&str]) -> Function {
    Function::copy(
        Way::Unstated,
        &[Value::Input(176), Value::Input(184), Value::Input(192)],
        symbols,
    )
    .reading(Input::at(0, 200))
}

const THIRD: &[Value] = &[Argument(2)];
const FOURTH: &[Value] = &[Argument(3)];
const FIFTH: &[Value] = &[Argument(4)];

pub(crate) const COPIES: &[Function] = &[
    Function::copy(Way::Unstated, THIRD, &["cuMemcpy", "cuMemcpy_ptds"]),
    Function::copy(Way::UP, THIRD, &["cuMemcpyHtoD_v2", "cuMemcpyHtoD_v2_ptds"]),
    Function::copy(Way::DOWN, THIRD, &["cuMemcpyDtoH_v2", "cuMemcpyDtoH_v2_ptds"]),
    Function::copy(Way::ACROSS, THIRD, &["cuMemcpyDtoD_v2", "cuMemcpyDtoD_v2_ptds"]),
    Function::copy(Way::ACROSS, FIFTH, &["cuMemcpyPeer", "cuMemcpyPeer_ptds"]),
    Function::copy(Way::Unstated, THIRD, &["cuMemcpyAsync", "cuMemcpyAsync_ptsz"]).on_stream(3),
    Function::copy(Way::UP, THIRD, &["cuMemcpyHtoDAsync_v2", "cuMemcpyHtoDAsync_v2_ptsz"])
        .on_stream(3),
    Function::copy(Way::DOWN, THIRD, &["cuMemcpyDtoHAsync_v2", "cuMemcpyDtoHAsync_v2_ptsz"])
        .on_stream(3),
    Function::copy(Way::ACROSS, THIRD, &["cuMemcpyDtoDAsync_v2", "cuMemcpyDtoDAsync_v2_ptsz"])
        .on_stream(3),
    Function::copy(Way::ACROSS, FIFTH, &["cuMemcpyPeerAsync", "cuMemcpyPeerAsync_ptsz"])
        .on_stream(5),
    Function::copy(
        Way::Unstated,
        THIRD,
        &["cuMemcpyWithAttributesAsync", "cuMemcpyWithAttributesAsync_ptsz"],
    )
    .on_stream(4),
    Function::copy(Way::UP, FOURTH, &["cuMemcpyHtoA_v2", "cuMemcpyHtoA_v2_ptds"]),
    Function::copy(Way::DOWN, FOURTH, &["cuMemcpyAtoH_v2", "cuMemcpyAtoH_v2_ptds"]),
    Function::copy(Way::UP, FOURTH, &["cuMemcpyHtoAAsync_v2", "cuMemcpyHtoAAsync_v2_ptsz"])
        .on_stream(4),
    Function::copy(Way::DOWN, FOURTH, &["cuMemcpyAtoHAsync_v2", "cuMemcpyAtoHAsync_v2_ptsz"])
        .on_stream(4),
    Function::copy(Way::ACROSS, FOURTH, &["cuMemcpyDtoA_v2", "cuMemcpyDtoA_v2_ptds"]),
    Function::copy(Way::ACROSS, FOURTH, &["cuMemcpyAtoD_v2", "cuMemcpyAtoD_v2_ptds"]),
    Function::copy(Way::ACROSS, FIFTH, &["cuMemcpyAtoA_v2", "cuMemcpyAtoA_v2_ptds"]),
    rectangle(&["cuMemcpy2D_v2", "cuMemcpy2D_v2_ptds"]),
    rectangle(&["cuMemcpy2DUnaligned_v2", "cuMemcpy2DUnaligned_v2_ptds"]),
    rectangle(&["cuMemcpy2DAsync_v2", "cuMemcpy2DAsync_v2_ptsz"]).on_stream(1),
    cuboid(&["cuMemcpy3D_v2", "cuMemcpy3D_v2_ptds", "cuMemcpy3DPeer", "cuMemcpy3DPeer_ptds"]),
    cuboid(&["cuMemcpy3DAsync_v2", "cuMemcpy3DAsync_v2_ptsz"]).on_stream(1),
    cuboid(&["cuMemcpy3DPeerAsync", "cuMemcpy3DPeerAsync_ptsz"]).on_stream(1),
    // A batch has its sizes in an array.
    Function::copy(Way::Unstated, &[], &["cuMemcpyBatchAsync", "cuMemcpyBatchAsync_ptsz"])
        .on_stream(8),
    Function::copy(Way::Unstated, &[], &["cuMemcpyBatchAsync_v2", "cuMemcpyBatchAsync_v2_ptsz"])
        .on_stream(7),
    Function::copy(Way::Unstated, &[], &["cuMemcpy3DBatchAsync", "cuMemcpy3DBatchAsync_ptsz"])
        .on_stream(4),
    Function::copy(
        Way::Unstated,
        &[],
        &["cuMemcpy3DBatchAsync_v2", "cuMemcpy3DBatchAsync_v2_ptsz"],
    )
    .on_stream(3),
    Function::copy(
        Way::Unstated,
        &[],
        &["cuMemcpy3DWithAttributesAsync", "cuMemcpy3DWithAttributesAsync_ptsz"],
    )
    .on_stream(2),
];

pub(crate) const SYNCS: &[Function] = &[
    Function::new(Effect::Sync, &["cuCtxSynchronize", "cuCtxSynchronize_v2", "cuEventSynchronize"]),
    Function::new(Effect::Sync, &["cuStreamSynchronize", "cuStreamSynchronize_ptsz"]).on_stream(0),
];
