//! Modules, kernel handles and arguments, and the whole description.

use acctrace_model::{
    api::{Api, Effect, ExtentQuery, Function, Input, Passing, Setting},
    backend::Field::{self, Arg64},
};

use crate::{
    BACKEND, BY_GGL, EXT_MODULE_LAUNCHES, FUNCTION, HOST_STUB, IMAGES, errors::ERRORS, graphs,
    memory,
};

const HANDLES: &[Function] = &[
    Function::new(
        Effect::Create { handle_type: &FUNCTION, module: Some(1) },
        &["hipModuleGetFunction", "hipLibraryGetKernel"],
    )
    .reading(Input::Text(2))
    .storing(0),
    Function::new(
        Effect::Register { handle_type: &HOST_STUB, handle: 1, module: 0 },
        &["__hipRegisterFunction"],
    )
    .reading(Input::Text(3)),
    Function::new(
        Effect::Derive { handle_type: &FUNCTION, from: 1, from_type: &FUNCTION },
        &["hipKernelGetFunction"],
    )
    .storing(0),
    Function::new(
        Effect::Derive { handle_type: &FUNCTION, from: 1, from_type: &HOST_STUB },
        &["hipGetFuncBySymbol"],
    )
    .storing(0),
    Function::new(
        Effect::LoadModule { image: Some(1) },
        &[
            "hipModuleLoadData",
            "hipModuleLoadDataEx",
            "hipModuleLoadFatBinary",
            "hipLibraryLoadData",
        ],
    )
    .storing(0),
    Function::new(Effect::LoadModule { image: None }, &["hipModuleLoad", "hipLibraryLoadFromFile"])
        .reading(Input::Text(1))
        .storing(0),
    Function::new(Effect::LoadModule { image: Some(0) }, &["__hipRegisterFatBinary"])
        .returning(None),
];

const fn array(at: Field, symbols: &'static [&str]) -> Passing {
    Passing::InCall { symbols, array: Some(at), extra: None }
}

const fn array_or_extra(at: u8, symbols: &'static [&str]) -> Passing {
    Passing::InCall { symbols, array: Some(Arg64(at)), extra: Some(Arg64(at + 1)) }
}

const PASSING: &[Passing] = &[
    array(Arg64(5), &["hipLaunchKernel", "hipLaunchKernel_spt", "hipExtLaunchKernel"]),
    array(Arg64(5), &["hipLaunchCooperativeKernel", "hipLaunchCooperativeKernel_spt"]),
    array(Arg64(9), &["hipModuleLaunchCooperativeKernel"]),
    array(Arg64(2), &["hipLaunchKernelExC"]),
    array_or_extra(9, &["hipModuleLaunchKernel"]),
    array_or_extra(9, EXT_MODULE_LAUNCHES),
    array_or_extra(2, &["hipDrvLaunchKernelEx"]),
    array(
        Field::Read64 { read: 0, offset: 32 },
        &["hipLaunchCooperativeKernelMultiDevice", "hipExtLaunchMultiKernelMultiDevice"],
    ),
    array(Field::Read64 { read: 0, offset: 48 }, &["hipModuleLaunchCooperativeKernelMultiDevice"]),
    Passing::InCall { symbols: BY_GGL, array: None, extra: Some(Arg64(5)) },
];

/// Without it, some GPUs do not record the launch of a wave that starts before the attach.
const DEBUG_SETTINGS: &[Setting] = &[Setting::unless_set("HSA_ENABLE_DEBUG", "1")];

pub static API: Api = {
    let mut api = Api::new(&BACKEND);
    api.functions =
        &[HANDLES, memory::ALLOCATIONS, memory::COPIES, memory::SYNCS, graphs::FUNCTIONS];
    api.module_unloads = &["hipModuleUnload", "hipLibraryUnload", "__hipUnregisterFatBinary"];
    api.passing = PASSING;
    api.images = Some(IMAGES);
    api.extent = Some(ExtentQuery::ByAddress("hipMemGetAddressRange"));
    api.graphs = Some(&graphs::GRAPHS);
    api.debug_settings = DEBUG_SETTINGS;
    api.device_syncs = &["hipDeviceSynchronize", "hipCtxSynchronize"];
    api.errors = ERRORS;
    api.success = Some("hipSuccess");
    api
};
