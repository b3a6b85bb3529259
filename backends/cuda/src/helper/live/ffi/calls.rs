//! The table of functions. It only grows, and a function that changes gets a new slot and takes its
//! name along, so calls go by slot. The names are those of API 13.2.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::{ffi::CStr, time::Instant};

use serde_json::{Map, json};

use super::{
    super::log,
    CountFirst, Failure, Rows, Version,
    codes::error,
    parameters::{Callback, Parameter},
    types::{Event, GridInfo, WarpResources, WarpState},
};

const MAX_WORDS: usize = 8;
type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u32;
/// They may hold the program's secrets, or the vendor's code.
const CONTENTS: &str = "contents";

/// It stays on the thread that opened it.
pub(crate) struct Api {
    pub(super) table: *const Option<Function>,
    pub(crate) version: Version,
}

pub(crate) struct Slot {
    pub(crate) name: &'static str,
    pub(crate) index: usize,
    /// The first release that has it, such as 1209 for 12.9.
    pub(crate) since: u32,
    pub(crate) shapes: &'static [fn() -> String],
}

macro_rules! calls {
    ($($index:literal $since:literal $name:ident($($parameter:ident: $type:ty),*);)*) => {
        impl Api {$(
            pub(crate) fn $name(&self, $(mut $parameter: $type),*) -> Result<(), Failure> {
                let slot = (stringify!($name), $index);
                if self.version.release() < $since {
                    return Err(Failure::of(slot.0, error::NOT_SUPPORTED));
                }
                let (mut _words, started) = (Vec::with_capacity(MAX_WORDS), Instant::now());
                $(Parameter::push(&mut $parameter, &mut _words);)*
                let code = self.call($index, &_words);
                if code != error::NO_EVENT_AVAILABLE {
                    log::write("call", || {
                        let mut _arguments = Map::new();
                        $(_arguments.insert(stringify!($parameter).into(), $parameter.logged());)*
                        log_entry(slot, _arguments, code, started)
                    });
                }
                self.outcome(slot.0, code)
            }
        )*}

        pub(crate) const SLOTS: &[Slot] = &[$(Slot {
            name: stringify!($name),
            index: $index,
            since: $since,
            shapes: &[$(<$type as Parameter>::shape),*],
        }),*];
    };
}

calls! {
    0 300 initialize();
    1 300 finalize();
    2 300 suspendDevice(device: u32);
    3 300 resumeDevice(device: u32);
    10 300 readBrokenWarps(device: u32, sm: u32, warps: &mut u64);
    11 300 readValidWarps(device: u32, sm: u32, warps: &mut u64);
    14 300 readCodeMemory(device: u32, address: u64, contents: &mut [u8]);
    17 300 readParamMemory(device: u32, sm: u32, warp: u32, address: u64, contents: &mut [u8]);
    18 300 readSharedMemory(device: u32, sm: u32, warp: u32, address: u64, contents: &mut [u8]);
    19 300 readLocalMemory(device: u32, sm: u32, warp: u32, lane: u32, address: u64, contents: &mut [u8]);
    25 300 writeParamMemory(device: u32, sm: u32, warp: u32, address: u64, contents: &[u8]);
    26 300 writeSharedMemory(device: u32, sm: u32, warp: u32, address: u64, contents: &[u8]);
    27 300 writeLocalMemory(device: u32, sm: u32, warp: u32, lane: u32, address: u64, contents: &[u8]);
    28 300 writeRegister(device: u32, sm: u32, warp: u32, lane: u32, number: u32, value: u32);
    34 300 getSmType(device: u32, text: &mut [u8]);
    35 300 getNumDevices(count: &mut u32);
    36 300 getNumSMs(device: u32, count: &mut u32);
    44 300 setNotifyNewEventCallback31(callback: Callback);
    60 302 setBreakpoint(device: u32, address: u64);
    61 302 unsetBreakpoint(device: u32, address: u64);
    76 500 clearAttachState();
    79 500 acknowledgeSyncEvents();
    82 500 initializeAttachStub();
    88 505 getGridStatus(device: u32, grid: u64, status: &mut u32);
    89 505 setKernelLaunchNotificationMode(mode: u32);
    92 505 getAdjustedCodeAddress(device: u32, address: u64, adjusted: &mut u64, action: u32);
    94 600 getNextEvent(queue: u32, event: &mut Event);
    95 600 getElfImageByHandle(device: u32, handle: u64, kind: u32, contents: &mut [u8]);
    96 600 resumeWarpsUntilPC60(device: u32, sm: u32, warps: u64, pc: u64);
    98 600 readRegisterRange60(device: u32, sm: u32, warp: u32, lane: u32, first: u32, values: CountFirst<'_>);
    99 600 readGenericMemory(device: u32, sm: u32, warp: u32, lane: u32, address: u64, contents: &mut [u8]);
    100 600 writeGenericMemory(device: u32, sm: u32, warp: u32, lane: u32, address: u64, contents: &[u8]);
    101 600 readGlobalMemory(address: u64, contents: &mut [u8]);
    102 600 writeGlobalMemory(address: u64, contents: &[u8]);
    105 600 requestCleanupOnDetach(flags: u32);
    106 605 readPredicates(device: u32, sm: u32, warp: u32, lane: u32, values: CountFirst<'_>);
    107 605 writePredicates(device: u32, sm: u32, warp: u32, lane: u32, values: CountFirst<'_>);
    108 605 getNumPredicates(device: u32, count: &mut u32);
    111 605 getDeviceName(device: u32, text: &mut [u8]);
    113 900 readDeviceExceptionState(device: u32, sms: &mut [u64]);
    114 1000 getNumUniformRegisters(device: u32, count: &mut u32);
    115 1000 readUniformRegisterRange(device: u32, sm: u32, warp: u32, first: u32, values: CountFirst<'_>);
    116 1000 writeUniformRegister(device: u32, sm: u32, warp: u32, number: u32, value: u32);
    117 1000 getNumUniformPredicates(device: u32, count: &mut u32);
    118 1000 readUniformPredicates(device: u32, sm: u32, warp: u32, values: CountFirst<'_>);
    119 1000 writeUniformPredicates(device: u32, sm: u32, warp: u32, values: CountFirst<'_>);
    125 1202 getErrorStringEx(text: &mut [u8], length: &mut u32);
    126 1203 getLoadedFunctionInfo(device: u32, handle: u64, rows: Rows<'_>);
    127 1203 generateCoredump(path: &CStr, flags: u32);
    131 1204 getConstBankAddress(device: u32, grid: u64, bank: u32, address: &mut u64, bytes: &mut u32);
    132 1204 singleStepWarp(device: u32, sm: u32, warp: u32, lane: u32, steps: u32, flags: u32, moved: &mut u64);
    133 1205 readAllVirtualReturnAddresses(device: u32, sm: u32, warp: u32, lane: u32, addresses: &mut [u64], depth: &mut u32, system_depth: &mut u32);
    134 1205 getSupportedDebuggerCapabilities(capabilities: &mut u32);
    135 1205 readSmException(device: u32, sm: u32, exception: &mut u32, pc: &mut u64, has_pc: &mut u8);
    137 1207 getGridInfo(device: u32, grid: u64, info: &mut GridInfo);
    141 1208 readWarpResources(device: u32, sm: u32, warp: u32, resources: &mut WarpResources);
    143 1209 readWarpState(device: u32, sm: u32, warp: u32, state: &mut WarpState);
    148 1301 getHardwareBarrierInfo(device: u32, sm: u32, warp: u32, lane: u32, scope: &mut u32, text: &mut [u8], length: &mut u32);
    157 1302 suspendAllDevices(is_non_blocking: u32);
    158 1302 resumeAllDevices();
}

impl Api {
    fn call(&self, index: usize, words: &[u64]) -> u32 {
        // SAFETY: the caller has checked that this version has the slot. The library stays loaded.
        let Some(function) = (unsafe { *self.table.add(index) }) else {
            return error::NOT_SUPPORTED;
        };
        let [a, b, c, d, e, f, g, h] =
            std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
        // SAFETY: the words are the function's parameters, as a test checks against the header,
        // and what they point to is borrowed for the call. A callee ignores the words to spare.
        unsafe { function(a, b, c, d, e, f, g, h) }
    }

    fn outcome(&self, call: &'static str, code: u32) -> Result<(), Failure> {
        let is_routine = matches!(
            code,
            error::NO_EVENT_AVAILABLE
                | error::SUSPENDED_DEVICE
                | error::RUNNING_DEVICE
                | error::NOT_SUPPORTED
        );
        let mut text = [0; 512];
        if code == 0 {
            return Ok(());
        } else if !is_routine && call != "getErrorStringEx" {
            let _ = self.getErrorStringEx(&mut text, &mut 0);
        }
        Err(Failure { call, code, detail: Self::text(&text) })
    }

    /// What a call has put into a buffer for text.
    pub(crate) fn text(buffer: &[u8]) -> String {
        let text = buffer.split(|byte| *byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).trim().into()
    }
}

fn log_entry(
    (name, slot): (&str, usize),
    mut arguments: Map<String, serde_json::Value>,
    result: u32,
    started: Instant,
) -> serde_json::Value {
    if let Some(contents) = arguments.get_mut(CONTENTS).and_then(|it| it.as_object_mut()) {
        contents.remove("hex");
    }
    let us = started.elapsed().as_micros() as u64;
    json!({ "name": name, "slot": slot, "arguments": arguments, "result": result, "us": us })
}
