//! Kernel handles, arguments, buffers and waits.

use acctrace_model::api::{
    Api, Effect, ExtentQuery, Function, Input, ParameterQuery, Passing, Setting,
    Value::{self, Argument},
    Way,
};

use crate::{BACKEND, KERNEL, errors::ERRORS};

const CL_MEM_SIZE: u64 = 0x1102;
const CL_KERNEL_NUM_ARGS: u64 = 0x1191;
const CL_KERNEL_ARG_TYPE_NAME: u64 = 0x1198;
const CL_KERNEL_ARG_NAME: u64 = 0x119a;

const SET_ARGUMENT: Effect = Effect::SetArgument { handle_type: &KERNEL };

const KERNELS: &[Function] = &[
    Function::new(Effect::Create { handle_type: &KERNEL, module: None }, &["clCreateKernel"])
        .reading(Input::Text(1))
        .returning(None),
    Function::new(
        Effect::Derive { handle_type: &KERNEL, from: 0, from_type: &KERNEL },
        &["clCloneKernel"],
    )
    .returning(None),
    Function::new(SET_ARGUMENT, &["clSetKernelArg"])
        .reading(Input::Sized { pointer: 3, length: 2 }),
    Function::new(SET_ARGUMENT, &["clSetKernelArgSVMPointer"]),
];

const ALLOCATE: Effect = Effect::Allocate { bytes: &[Argument(2)] };

/// A buffer's address is its handle. Sub-buffers and images are counted, without a size.
const ALLOCATIONS: &[Function] = &[
    Function::new(ALLOCATE, &["clCreateBuffer"]).returning(Some(4)),
    Function::new(Effect::Allocate { bytes: &[Argument(3)] }, &["clCreateBufferWithProperties"])
        .returning(Some(5)),
    Function::new(Effect::Allocate { bytes: &[] }, &["clCreateSubBuffer"]).returning(Some(4)),
    Function::new(Effect::Allocate { bytes: &[] }, &["clCreateImage"]).returning(Some(5)),
    Function::new(ALLOCATE, &["clSVMAlloc"]).returning(None),
    Function::new(Effect::Retain, &["clRetainMemObject"]),
    Function::new(Effect::Free { address: 0 }, &["clReleaseMemObject"]),
    Function::new(Effect::Free { address: 1 }, &["clSVMFree"]).without_result(),
];

/// Takes a region of three `size_t`, the first in bytes.
const fn rectangle(direction: Way, symbols: &'static [&str]) -> Function {
    Function::copy(direction, &[Value::Input(0), Value::Input(8), Value::Input(16)], symbols)
        .reading(Input::at(5, 24))
}

const COPIES: &[Function] = &[
    Function::copy(Way::UP, &[Argument(4)], &["clEnqueueWriteBuffer"]).on_stream(0),
    Function::copy(Way::DOWN, &[Argument(4)], &["clEnqueueReadBuffer"]).on_stream(0),
    Function::copy(Way::ACROSS, &[Argument(5)], &["clEnqueueCopyBuffer"]).on_stream(0),
    Function::copy(Way::Unstated, &[Argument(4)], &["clEnqueueSVMMemcpy"]).on_stream(0),
    rectangle(Way::UP, &["clEnqueueWriteBufferRect"]).on_stream(0),
    rectangle(Way::DOWN, &["clEnqueueReadBufferRect"]).on_stream(0),
    rectangle(Way::ACROSS, &["clEnqueueCopyBufferRect"]).on_stream(0),
    // These count pixels.
    Function::copy(Way::UP, &[], &["clEnqueueWriteImage"]).on_stream(0),
    Function::copy(Way::DOWN, &[], &["clEnqueueReadImage"]).on_stream(0),
    Function::copy(
        Way::ACROSS,
        &[],
        &["clEnqueueCopyImage", "clEnqueueCopyImageToBuffer", "clEnqueueCopyBufferToImage"],
    )
    .on_stream(0),
];

const SYNCS: &[Function] = &[
    Function::new(Effect::Sync, &["clFinish"]).on_stream(0),
    Function::new(Effect::Sync, &["clWaitForEvents"]),
];

const DEBUG_SETTINGS: &[Setting] = &[
    Setting::appended("POCL_EXTRA_BUILD_FLAGS", "-g -cl-opt-disable -cl-kernel-arg-info"),
    // Otherwise the smallest blocks get a copy of the code for each work-item.
    Setting::unless_set("POCL_WORK_GROUP_METHOD", "loops"),
    // The debug information names PoCL's copy of the source.
    Setting::unless_set("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1"),
    // That cache knows nothing of the flags above. It would give optimised code, or keep this.
    Setting::unless_set("PYOPENCL_NO_CACHE", "1"),
];

pub static API: Api = {
    let mut api = Api::new(&BACKEND);
    api.functions = &[KERNELS, ALLOCATIONS, COPIES, SYNCS];
    api.passing = &[Passing::OnHandle { symbols: &["clEnqueueNDRangeKernel", "clEnqueueTask"] }];
    api.parameters = &[ParameterQuery::Info {
        count: ("clGetKernelInfo", CL_KERNEL_NUM_ARGS),
        function: "clGetKernelArgInfo",
        type_name: CL_KERNEL_ARG_TYPE_NAME,
        name: CL_KERNEL_ARG_NAME,
    }];
    api.extent = Some(ExtentQuery::ByHandle { function: "clGetMemObjectInfo", query: CL_MEM_SIZE });
    api.errors = ERRORS;
    api.success = Some("CL_SUCCESS");
    api.debug_settings = DEBUG_SETTINGS;
    api
};
