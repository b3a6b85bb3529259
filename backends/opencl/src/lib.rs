//! OpenCL, probed at the ICD loader so that one set of probes serves every driver.

mod api;
pub mod demo;
mod errors;
pub mod helper;

use acctrace_model::backend::{
    Backend, Field, HandleType, LaunchFunction, LifeCycle, LifeCycleFunction, NamingMethod, Read,
    Shape,
};
pub use api::API;

const CL_KERNEL_FUNCTION_NAME: u64 = 0x1190;

static KERNEL: HandleType = HandleType {
    naming: &[NamingMethod::InfoQuery {
        function: "clGetKernelInfo",
        query: CL_KERNEL_FUNCTION_NAME,
    }],
};

static NATIVE_FUNCTION: HandleType =
    HandleType { naming: &[NamingMethod::HostSymbol { stub_prefix: None }] };

const ONE: [Field; 3] = [Field::Constant(1); 3];

/// Local memory is set through kernel arguments, so no launch states its shared bytes.
const TASK: LaunchFunction = LaunchFunction {
    symbols: &["clEnqueueTask"],
    reads: &[],
    handle: Field::Arg64(1),
    handle_type: &KERNEL,
    shape: Shape::Blocks { grid: ONE, block: Some(ONE) },
    shared_bytes: None,
    stream: Some(Field::Arg64(0)),
};

pub static BACKEND: Backend = Backend {
    name: "opencl",
    library: "libOpenCL",
    install: "sudo apt install pocl-opencl-icd",
    launches: &[
        LaunchFunction {
            symbols: &["clEnqueueNDRangeKernel"],
            reads: &[Read::Sizes { pointer: 4, count: 2 }, Read::Sizes { pointer: 5, count: 2 }],
            shape: Shape::Sizes { dimensions: Field::Arg32(2) },
            ..TASK
        },
        TASK,
        LaunchFunction {
            symbols: &["clEnqueueNativeKernel"],
            handle_type: &NATIVE_FUNCTION,
            ..TASK
        },
    ],
    life_cycle: &[
        LifeCycleFunction { symbols: &["clRetainKernel"], effect: LifeCycle::Retain(&KERNEL) },
        LifeCycleFunction { symbols: &["clReleaseKernel"], effect: LifeCycle::Release(&KERNEL) },
    ],
};

/// The host function that runs a kernel, if one of these files is a driver that has such functions.
pub fn host_function<'a>(
    kernel: &str,
    mut files: impl Iterator<Item = &'a std::path::Path>,
) -> Option<String> {
    let is_pocl = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b"libpocl");
    files
        .any(|path| path.file_name().is_some_and(is_pocl))
        .then(|| format!("_pocl_kernel_{kernel}_workgroup"))
}
