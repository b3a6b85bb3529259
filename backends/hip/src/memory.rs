//! Allocations, copies and waits.

use acctrace_model::api::{
    Effect, Function, Input,
    Value::{self, Argument},
    Way::{self, Kind},
};

const ALLOCATE: Effect = Effect::Allocate { bytes: &[Argument(1)] };
const FREE: Effect = Effect::Free { address: 0 };

pub(crate) const ALLOCATIONS: &[Function] = &[
    Function::new(ALLOCATE, &["hipMalloc", "hipExtMallocWithFlags", "hipMallocManaged"]).storing(0),
    Function::new(ALLOCATE, &["hipHostMalloc", "hipHostAlloc", "hipMallocHost", "hipMemAllocHost"])
        .storing(0),
    Function::new(ALLOCATE, &["hipMallocAsync"]).storing(0).on_stream(2),
    Function::new(ALLOCATE, &["hipMallocFromPoolAsync"]).storing(0).on_stream(3),
    Function::new(
        Effect::Allocate { bytes: &[Argument(2), Argument(3)] },
        &["hipMallocPitch", "hipMemAllocPitch"],
    )
    .storing(0),
    Function::new(ALLOCATE, &["hipMemMap"]),
    Function::new(FREE, &["hipFree", "hipHostFree", "hipFreeHost", "hipMemUnmap"]),
    Function::new(FREE, &["hipFreeAsync"]).on_stream(1),
];

/// Takes a `hip_Memcpy2D`.
const fn described(symbols: &'static [&str]) -> Function {
    Function::copy(Way::Unstated, &[Value::Input(112), Value::Input(120)], symbols)
        .reading(Input::at(0, 128))
}

const THIRD: &[Value] = &[Argument(2)];
const FOURTH: &[Value] = &[Argument(3)];
const FIFTH: &[Value] = &[Argument(4)];
const ROWS: &[Value] = &[Argument(4), Argument(5)];
const ARRAY_ROWS: &[Value] = &[Argument(5), Argument(6)];

pub(crate) const COPIES: &[Function] = &[
    Function::copy(Kind(3), THIRD, &["hipMemcpy", "hipMemcpy_spt"]),
    Function::copy(
        Kind(3),
        THIRD,
        &["hipMemcpyAsync", "hipMemcpyAsync_spt", "hipMemcpyWithStream"],
    )
    .on_stream(4),
    Function::copy(Way::UP, THIRD, &["hipMemcpyHtoD"]),
    Function::copy(Way::DOWN, THIRD, &["hipMemcpyDtoH"]),
    Function::copy(Way::ACROSS, THIRD, &["hipMemcpyDtoD"]),
    Function::copy(Way::ACROSS, FIFTH, &["hipMemcpyPeer", "hipMemcpyAtoA"]),
    Function::copy(Way::UP, THIRD, &["hipMemcpyHtoDAsync"]).on_stream(3),
    Function::copy(Way::DOWN, THIRD, &["hipMemcpyDtoHAsync"]).on_stream(3),
    Function::copy(Way::ACROSS, THIRD, &["hipMemcpyDtoDAsync"]).on_stream(3),
    Function::copy(Way::ACROSS, FIFTH, &["hipMemcpyPeerAsync"]).on_stream(5),
    Function::copy(Kind(4), THIRD, &["hipMemcpyToSymbol", "hipMemcpyToSymbol_spt"]),
    Function::copy(Kind(4), THIRD, &["hipMemcpyFromSymbol", "hipMemcpyFromSymbol_spt"]),
    Function::copy(Kind(4), THIRD, &["hipMemcpyToSymbolAsync", "hipMemcpyToSymbolAsync_spt"])
        .on_stream(5),
    Function::copy(Kind(4), THIRD, &["hipMemcpyFromSymbolAsync", "hipMemcpyFromSymbolAsync_spt"])
        .on_stream(5),
    Function::copy(Way::UP, FOURTH, &["hipMemcpyHtoA"]),
    Function::copy(Way::DOWN, FOURTH, &["hipMemcpyAtoH"]),
    Function::copy(Way::ACROSS, FOURTH, &["hipMemcpyAtoD", "hipMemcpyDtoA"]),
    Function::copy(Way::UP, FOURTH, &["hipMemcpyHtoAAsync"]).on_stream(4),
    Function::copy(Way::DOWN, FOURTH, &["hipMemcpyAtoHAsync"]).on_stream(4),
    Function::copy(
        Kind(5),
        FIFTH,
        &["hipMemcpyToArray", "hipMemcpyFromArray", "hipMemcpyFromArray_spt"],
    ),
    Function::copy(Kind(6), ROWS, &["hipMemcpy2D", "hipMemcpy2D_spt"]),
    Function::copy(Kind(6), ROWS, &["hipMemcpy2DAsync", "hipMemcpy2DAsync_spt"]).on_stream(7),
    Function::copy(Kind(7), ARRAY_ROWS, &["hipMemcpy2DToArray", "hipMemcpy2DToArray_spt"]),
    Function::copy(Kind(7), ARRAY_ROWS, &["hipMemcpy2DFromArray", "hipMemcpy2DFromArray_spt"]),
    Function::copy(
        Kind(7),
        ARRAY_ROWS,
        &["hipMemcpy2DToArrayAsync", "hipMemcpy2DToArrayAsync_spt"],
    )
    .on_stream(8),
    Function::copy(
        Kind(7),
        ARRAY_ROWS,
        &["hipMemcpy2DFromArrayAsync", "hipMemcpy2DFromArrayAsync_spt"],
    )
    .on_stream(8),
    Function::copy(Way::ACROSS, &[Argument(6), Argument(7)], &["hipMemcpy2DArrayToArray"]),
    described(&["hipMemcpyParam2D", "hipDrvMemcpy2DUnaligned"]),
    described(&["hipMemcpyParam2DAsync"]).on_stream(1),
    // These count elements of a size that they do not state, or have their sizes in an array.
    Function::copy(
        Way::Unstated,
        &[],
        &["hipMemcpy3D", "hipMemcpy3D_spt", "hipDrvMemcpy3D", "hipMemcpy3DPeer"],
    ),
    Function::copy(Way::Unstated, &[], &["hipMemcpy3DAsync", "hipMemcpy3DAsync_spt"]).on_stream(1),
    Function::copy(Way::Unstated, &[], &["hipDrvMemcpy3DAsync", "hipMemcpy3DPeerAsync"])
        .on_stream(1),
    Function::copy(Way::Unstated, &[], &["hipMemcpyBatchAsync"]).on_stream(8),
    Function::copy(Way::Unstated, &[], &["hipMemcpy3DBatchAsync"]).on_stream(4),
];

pub(crate) const SYNCS: &[Function] = &[
    Function::new(
        Effect::Sync,
        &["hipDeviceSynchronize", "hipCtxSynchronize", "hipEventSynchronize"],
    ),
    Function::new(Effect::Sync, &["hipStreamSynchronize", "hipStreamSynchronize_spt"]).on_stream(0),
];
