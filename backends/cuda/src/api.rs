//! Modules, kernel handles and arguments, and the whole description.

use acctrace_model::{
    api::{Api, Effect, ExtentQuery, Function, Input, ParameterQuery, Passing},
    backend::Field,
};

use crate::{BACKEND, FUNCTION, IMAGES, errors::ERRORS, graphs, memory};

const INVALID_VALUE: i32 = 1;

const HANDLES: &[Function] = &[
    Function::new(
        Effect::Create { handle_type: &FUNCTION, module: Some(1) },
        &["cuModuleGetFunction", "cuLibraryGetKernel"],
    )
    .reading(Input::Text(2))
    .storing(0),
    Function::new(
        Effect::Derive { handle_type: &FUNCTION, from: 1, from_type: &FUNCTION },
        &["cuKernelGetFunction"],
    )
    .storing(0),
    Function::new(
        Effect::LoadModule { image: Some(1) },
        &["cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary", "cuLibraryLoadData"],
    )
    .storing(0),
    Function::new(Effect::LoadModule { image: None }, &["cuModuleLoad", "cuLibraryLoadFromFile"])
        .reading(Input::Text(1))
        .storing(0),
];

const PASSING: &[Passing] = &[
    Passing::InCall {
        symbols: &["cuLaunchKernel", "cuLaunchKernel_ptsz"],
        array: Some(Field::Arg64(9)),
        extra: Some(Field::Arg64(10)),
    },
    Passing::InCall {
        symbols: &["cuLaunchCooperativeKernel", "cuLaunchCooperativeKernel_ptsz"],
        array: Some(Field::Arg64(9)),
        extra: None,
    },
    Passing::InCall {
        symbols: &["cuLaunchKernelEx", "cuLaunchKernelEx_ptsz"],
        array: Some(Field::Arg64(2)),
        extra: Some(Field::Arg64(3)),
    },
    Passing::InCall {
        symbols: &["cuLaunchCooperativeKernelMultiDevice"],
        array: Some(Field::Read64 { read: 0, offset: 48 }),
        extra: None,
    },
];

pub static API: Api = {
    let mut api = Api::new(&BACKEND);
    api.functions =
        &[HANDLES, memory::ALLOCATIONS, memory::COPIES, memory::SYNCS, graphs::FUNCTIONS];
    api.module_unloads = &["cuModuleUnload", "cuLibraryUnload"];
    api.passing = PASSING;
    api.images = Some(IMAGES);
    api.parameters = &[
        ParameterQuery::Layout { function: "cuFuncGetParamInfo", end: INVALID_VALUE },
        ParameterQuery::Layout { function: "cuKernelGetParamInfo", end: INVALID_VALUE },
    ];
    api.extent = Some(ExtentQuery::ByAddress("cuMemGetAddressRange_v2"));
    api.graphs = Some(&graphs::GRAPHS);
    api.device_syncs = &["cuCtxSynchronize", "cuCtxSynchronize_v2"];
    api.faults = Some(acctrace_model::api::FaultTracepoint {
        event: "nvidia/nvidia_dev_xid",
        code_name: "Xid",
        code: "error_code",
        device: "dev",
        message: "msg",
    });
    api.errors = ERRORS;
    api.success = Some("CUDA_SUCCESS");
    api
};
