//! NVIDIA's driver API. Every CUDA library launches through it, however that library is linked.

mod api;
pub mod demo;
mod errors;
mod graphs;
pub mod helper;
mod image;
mod memory;

use acctrace_model::backend::{
    Backend, Field, HandleType, LaunchFunction, LifeCycle, LifeCycleFunction, NamingMethod, Read,
    Shape,
};
pub use api::API;
pub use image::IMAGES;

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";
/// A lane's, each name with how many there can be.
pub const REGISTERS: &[(&str, u32)] = &[("R", 255), ("P", 7), ("UR", 80), ("UP", 7)];

/// The launch functions take a `CUkernel` wherever they say `CUfunction`.
static FUNCTION: HandleType = HandleType {
    naming: &[
        NamingMethod::OutPointer("cuFuncGetName"),
        NamingMethod::OutPointer("cuKernelGetName"),
    ],
};

static GRAPH: HandleType = HandleType { naming: &[NamingMethod::Impossible("it replays a graph")] };

/// What is left of a launch when earlier calls have configured it.
const CONFIGURED: LaunchFunction = LaunchFunction {
    symbols: &[],
    reads: &[],
    handle: Field::Arg64(0),
    handle_type: &FUNCTION,
    shape: Shape::Unstated,
    shared_bytes: None,
    stream: None,
};

const FLAT_GRID: Shape =
    Shape::Blocks { grid: [Field::Arg32(1), Field::Arg32(2), Field::Constant(1)], block: None };

pub static BACKEND: Backend = Backend {
    name: "cuda",
    library: "libcuda",
    install: "sudo apt install nvidia-driver (Debian), or sudo ubuntu-drivers install (Ubuntu)",
    launches: &[
        LaunchFunction {
            symbols: &[
                "cuLaunchKernel",
                "cuLaunchKernel_ptsz",
                "cuLaunchCooperativeKernel",
                "cuLaunchCooperativeKernel_ptsz",
            ],
            shape: Shape::Blocks { grid: Field::three_args(1), block: Some(Field::three_args(4)) },
            shared_bytes: Some(Field::Arg32(7)),
            stream: Some(Field::Arg64(8)),
            ..CONFIGURED
        },
        // Takes a `CUlaunchConfig`.
        LaunchFunction {
            symbols: &["cuLaunchKernelEx", "cuLaunchKernelEx_ptsz"],
            reads: &[Read::Struct { pointer: 0, bytes: 40 }],
            handle: Field::Arg64(1),
            handle_type: &FUNCTION,
            shape: Shape::blocks_read_at(0),
            shared_bytes: Some(Field::Read32 { read: 0, offset: 24 }),
            stream: Some(Field::Read64 { read: 0, offset: 32 }),
        },
        // Takes an array of `CUDA_LAUNCH_PARAMS`.
        LaunchFunction {
            symbols: &["cuLaunchCooperativeKernelMultiDevice"],
            reads: &[Read::List { pointer: 0, bytes: 56, count: 1 }],
            handle: Field::Read64 { read: 0, offset: 0 },
            handle_type: &FUNCTION,
            shape: Shape::blocks_read_at(8),
            shared_bytes: Some(Field::Read32 { read: 0, offset: 32 }),
            stream: Some(Field::Read64 { read: 0, offset: 40 }),
        },
        LaunchFunction {
            symbols: &["cuGraphLaunch", "cuGraphLaunch_ptsz"],
            handle_type: &GRAPH,
            stream: Some(Field::Arg64(1)),
            ..CONFIGURED
        },
        LaunchFunction { symbols: &["cuLaunch"], ..CONFIGURED },
        LaunchFunction { symbols: &["cuLaunchGrid"], shape: FLAT_GRID, ..CONFIGURED },
        LaunchFunction {
            symbols: &["cuLaunchGridAsync"],
            shape: FLAT_GRID,
            stream: Some(Field::Arg64(3)),
            ..CONFIGURED
        },
    ],
    life_cycle: &[LifeCycleFunction {
        symbols: &[
            "cuModuleUnload",
            "cuLibraryUnload",
            "cuCtxDestroy",
            "cuCtxDestroy_v2",
            "cuCtxDetach",
            "cuGreenCtxDestroy",
            "cuDevicePrimaryCtxRelease",
            "cuDevicePrimaryCtxRelease_v2",
            "cuDevicePrimaryCtxReset",
            "cuDevicePrimaryCtxReset_v2",
        ],
        effect: LifeCycle::Unload,
    }],
};
