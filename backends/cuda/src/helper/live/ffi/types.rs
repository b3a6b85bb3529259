//! The API's structures, all of them packed. Fields keep the header's names.
#![allow(non_snake_case)]

use std::mem::offset_of;

use zerocopy::{FromBytes, Immutable, IntoBytes};

macro_rules! structures {
    ($($name:ident $in_header:literal { $($field:ident: $type:ty),* $(,)? })*) => {
        $(#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(C, packed)]
        pub(crate) struct $name { $(pub(crate) $field: $type),* })*

        /// Expressions of C++ about the header's structures, and their values by ours.
        pub(crate) const LAYOUT: &[(&str, usize)] = &[$(
            (concat!("sizeof(", $in_header, ")"), size_of::<$name>()),
            $(
                (concat!("offsetof(", $in_header, ",", stringify!($field), ")"), offset_of!($name, $field)),
                (concat!("sizeof(", $in_header, "::", stringify!($field), ")"), size_of::<$type>()),
            )*
        )*];
    };
}

structures! {
    Event "CUDBGEvent" { kind: u32, cases: [u8; 88] }
    ImageLoaded "CUDBGEvent::cases_st::elfImageLoaded_st" {
        dev: u32, context: u64, module: u64, size: u64, handle: u64, properties: u32,
    }
    ImageUnloaded "CUDBGEvent::cases_st::elfImageUnloaded_st" {
        dev: u32, context: u64, module: u64, size: u64, handle: u64,
    }
    FunctionsLoaded "CUDBGEvent::cases_st::functionsLoaded_st" {
        dev: u32, count: u32, context: u64, module: u64,
    }
    KernelReady "CUDBGEvent::cases_st::kernelReady_st" {
        dev: u32, tid: u32, gridId: u64, context: u64, module: u64, function: u64,
        functionEntry: u64, gridDim: [u32; 3], blockDim: [u32; 3], r#type: u32, parentGridId: u64,
        origin: u32,
    }
    ContextCreated "CUDBGEvent::cases_st::contextCreate_st" { dev: u32, tid: u32, context: u64 }
    ContextDestroyed "CUDBGEvent::cases_st::contextDestroy_st" { dev: u32, tid: u32, context: u64 }
    InternalError "CUDBGEvent::cases_st::internalError_st" { errorType: u32 }
    Suspended "CUDBGEvent::cases_st::allDevicesSuspended_st" {
        brokenDevicesMask: u64, faultedDevicesMask: u64,
    }
    LoadedFunction "CUDBGLoadedFunctionInfo" { sectionIndex: u64, address: u64 }
    GridInfo "CUDBGGridInfo" {
        dev: u32, gridId64: u64, tid: u32, context: u64, module: u64, function: u64,
        functionEntry: u64, gridDim: [u32; 3], blockDim: [u32; 3], r#type: u32, parentGridId: u64,
        origin: u32, clusterDim: [u32; 3], preferredClusterDim: [u32; 3],
    }
    LaneState "CUDBGLaneState" { virtualPC: u64, threadIdx: [u32; 3], exception: u32 }
    WarpState "CUDBGWarpState" {
        gridId: u64, errorPC: u64, blockIdx: [u32; 3], validLanes: u32, activeLanes: u32,
        errorPCValid: u32, lane: [LaneState; 32], clusterIdx: [u32; 3], clusterDim: [u32; 3],
        clusterExceptionTargetBlockIdxValid: u32, clusterExceptionTargetBlockIdx: [u32; 3],
        inSyscallLanes: u32,
    }
    WarpResources "CUDBGWarpResources" { sharedMemSize: u32, numRegisters: u32 }
}

impl Event {
    /// The member of the union that `kind` stands for.
    pub(crate) fn case<T: FromBytes>(&self) -> T {
        T::read_from_prefix(&self.cases).map_or_else(|_| T::new_zeroed(), |(case, _)| case)
    }
}
