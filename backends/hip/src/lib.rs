//! AMD's HIP runtime.

mod api;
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

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";
/// A lane's, each name with how many there can be, or with 0 if it has no number.
pub const REGISTERS: &[(&str, u32)] =
    &[("v", 256), ("a", 256), ("s", 106), ("exec", 0), ("vcc", 0), ("m0", 0)];

static FUNCTION: HandleType = HandleType { naming: &[NamingMethod::Returned("hipKernelNameRef")] };

/// The address that the compiler gave a `__global__` function in the host program.
static HOST_STUB: HandleType = HandleType {
    naming: &[
        NamingMethod::HostSymbol { stub_prefix: Some("__device_stub__") },
        NamingMethod::Returned("hipKernelNameRefByPtr"),
    ],
};

static GRAPH: HandleType = HandleType { naming: &[NamingMethod::Impossible("it replays a graph")] };

/// What is left of a launch when earlier calls have configured it.
const CONFIGURED: LaunchFunction = LaunchFunction {
    symbols: &[],
    reads: &[],
    handle: Field::Arg64(0),
    handle_type: &HOST_STUB,
    shape: Shape::Unstated,
    shared_bytes: None,
    stream: None,
};

const BY_STUB: LaunchFunction = LaunchFunction {
    symbols: &["hipLaunchKernel", "hipLaunchKernel_spt", "hipExtLaunchKernel"],
    shape: Shape::Blocks { grid: Field::dim3_arg(1), block: Some(Field::dim3_arg(3)) },
    shared_bytes: Some(Field::Arg64(6)),
    stream: Some(Field::Arg64(7)),
    ..CONFIGURED
};

const BY_FUNCTION: LaunchFunction = LaunchFunction {
    symbols: &["hipModuleLaunchKernel", "hipModuleLaunchCooperativeKernel"],
    handle_type: &FUNCTION,
    shape: Shape::Blocks { grid: Field::three_args(1), block: Some(Field::three_args(4)) },
    shared_bytes: Some(Field::Arg32(7)),
    stream: Some(Field::Arg64(8)),
    ..CONFIGURED
};

/// Takes a `hipLaunchConfig_t`.
const BY_CONFIG: LaunchFunction = LaunchFunction {
    symbols: &["hipLaunchKernelExC"],
    reads: &[Read::Struct { pointer: 0, bytes: 40 }],
    handle: Field::Arg64(1),
    handle_type: &HOST_STUB,
    shape: Shape::blocks_read_at(0),
    shared_bytes: Some(Field::Read64 { read: 0, offset: 24 }),
    stream: Some(Field::Read64 { read: 0, offset: 32 }),
};

/// Takes an array of `hipLaunchParams`.
const BY_LIST: LaunchFunction = LaunchFunction {
    symbols: &["hipLaunchCooperativeKernelMultiDevice", "hipExtLaunchMultiKernelMultiDevice"],
    reads: &[Read::List { pointer: 0, bytes: 56, count: 1 }],
    handle: Field::Read64 { read: 0, offset: 0 },
    handle_type: &HOST_STUB,
    shape: Shape::blocks_read_at(8),
    shared_bytes: Some(Field::Read64 { read: 0, offset: 40 }),
    stream: Some(Field::Read64 { read: 0, offset: 48 }),
};

const EXT_MODULE_LAUNCHES: &[&str] = &[
    "hipExtModuleLaunchKernel",
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j",
    "hipHccModuleLaunchKernel",
    "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_",
];

const BY_GGL: &[&str] = &["_ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv"];

pub static BACKEND: Backend = Backend {
    name: "hip",
    library: "libamdhip64",
    install: "sudo apt install libamdhip64-dev",
    launches: &[
        BY_STUB,
        LaunchFunction {
            symbols: &["hipLaunchCooperativeKernel", "hipLaunchCooperativeKernel_spt"],
            shared_bytes: Some(Field::Arg32(6)),
            ..BY_STUB
        },
        BY_FUNCTION,
        LaunchFunction {
            symbols: EXT_MODULE_LAUNCHES,
            shape: Shape::WorkItems { global: Field::three_args(1), block: Field::three_args(4) },
            shared_bytes: Some(Field::Arg64(7)),
            ..BY_FUNCTION
        },
        BY_CONFIG,
        // Takes a `HIP_LAUNCH_CONFIG`.
        LaunchFunction {
            symbols: &["hipDrvLaunchKernelEx"],
            handle_type: &FUNCTION,
            shared_bytes: Some(Field::Read32 { read: 0, offset: 24 }),
            ..BY_CONFIG
        },
        BY_LIST,
        // Takes an array of `hipFunctionLaunchParams`.
        LaunchFunction {
            symbols: &["hipModuleLaunchCooperativeKernelMultiDevice"],
            handle_type: &FUNCTION,
            shared_bytes: Some(Field::Read32 { read: 0, offset: 32 }),
            stream: Some(Field::Read64 { read: 0, offset: 40 }),
            ..BY_LIST
        },
        // Takes its two `dim3` by reference.
        LaunchFunction {
            symbols: BY_GGL,
            reads: &[
                Read::Struct { pointer: 1, bytes: 12 },
                Read::Struct { pointer: 2, bytes: 12 },
            ],
            shape: Shape::Blocks {
                grid: Field::dim3_read(0, 0),
                block: Some(Field::dim3_read(1, 0)),
            },
            shared_bytes: Some(Field::Arg32(3)),
            stream: Some(Field::Arg64(4)),
            ..CONFIGURED
        },
        LaunchFunction { symbols: &["hipLaunchByPtr"], ..CONFIGURED },
        LaunchFunction {
            symbols: &["hipGraphLaunch", "hipGraphLaunch_spt"],
            handle_type: &GRAPH,
            stream: Some(Field::Arg64(1)),
            ..CONFIGURED
        },
    ],
    life_cycle: &[LifeCycleFunction {
        symbols: &[
            "hipModuleUnload",
            "hipLibraryUnload",
            "hipDeviceReset",
            "__hipUnregisterFatBinary",
        ],
        effect: LifeCycle::Unload,
    }],
};
