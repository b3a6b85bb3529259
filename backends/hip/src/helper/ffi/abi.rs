//! What amd-dbgapi.h declares, as far as it is used. Names lack the prefix `AMD_DBGAPI_`, and every
//! handle is a `u64`. The tests compare `CONSTANTS` and `SIGNATURES` with the header.

use std::ffi::{c_char, c_void};

macro_rules! constants {
    ($($ty:ty { $($name:ident = $value:expr,)* })*) => {
        $($(pub(crate) const $name: $ty = $value;)*)*
        #[allow(dead_code)]
        pub(crate) const CONSTANTS: &[(&str, i64)] = &[$($((stringify!($name), $name as i64),)*)*];
    };
}

constants! {
    i32 {
        STATUS_SUCCESS = 0,
        STATUS_ERROR_NOT_AVAILABLE = -4,
        STATUS_ERROR_INVALID_ARGUMENT = -6,
        STATUS_ERROR_RESTRICTION = -10,
        STATUS_ERROR_ILLEGAL_INSTRUCTION = -13,
        STATUS_ERROR_INVALID_WAVE_ID = -21,
        STATUS_ERROR_WAVE_STOPPED = -23,
        STATUS_ERROR_WAVE_OUTSTANDING_STOP = -24,
        STATUS_ERROR_DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE = -27,
        STATUS_ERROR_NO_WATCHPOINT_AVAILABLE = -31,
        STATUS_ERROR_MEMORY_ACCESS = -37,
    }
    u64 {
        ADDRESS_SPACE_GLOBAL = 1,
    }
    u32 {
        LANE_NONE = u32::MAX,
        LOG_LEVEL_WARNING = 2,
        ENDIAN_LITTLE = 1,
        CLIENT_PROCESS_INFO_OS_PID = 1,
        CLIENT_PROCESS_INFO_CORE_STATE = 2,
        ARCHITECTURE_INFO_NAME = 1,
        ARCHITECTURE_INFO_LARGEST_INSTRUCTION_SIZE = 3,
        ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_SIZE = 5,
        ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION = 6,
        ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_PC_ADJUST = 7,
        ARCHITECTURE_INFO_PC_REGISTER = 8,
        PROCESS_INFO_NOTIFIER = 1,
        PROGRESS_NORMAL = 0,
        PROGRESS_NO_FORWARD = 1,
        WAVE_CREATION_NORMAL = 0,
        WAVE_CREATION_STOP = 1,
        MEMORY_PRECISION_PRECISE = 1,
        CODE_OBJECT_INFO_URI_NAME = 2,
        CODE_OBJECT_INFO_LOAD_ADDRESS = 3,
        AGENT_INFO_NAME = 2,
        AGENT_INFO_ARCHITECTURE = 3,
        AGENT_INFO_STATE = 4,
        AGENT_INFO_EXECUTION_UNIT_COUNT = 9,
        AGENT_STATE_SUPPORTED = 1,
        QUEUE_INFO_TYPE = 4,
        OS_QUEUE_TYPE_HSA_AQL = 1,
        DISPATCH_INFO_QUEUE = 1,
        DISPATCH_INFO_OS_QUEUE_PACKET_ID = 5,
        DISPATCH_INFO_WORKGROUP_SIZES = 10,
        DISPATCH_INFO_GRID_SIZES = 11,
        DISPATCH_INFO_KERNEL_CODE_ENTRY_ADDRESS = 16,
        WAVE_INFO_STATE = 1,
        WAVE_INFO_STOP_REASON = 2,
        WAVE_INFO_WATCHPOINTS = 3,
        WAVE_INFO_DISPATCH = 5,
        WAVE_INFO_AGENT = 7,
        WAVE_INFO_ARCHITECTURE = 9,
        WAVE_INFO_PC = 10,
        WAVE_INFO_EXEC_MASK = 11,
        WAVE_INFO_WORKGROUP_COORD = 12,
        WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP = 13,
        WAVE_INFO_LANE_COUNT = 14,
        WAVE_STATE_STOP = 3,
        WAVE_STOP_REASON_BREAKPOINT = 1 << 0,
        WAVE_STOP_REASON_WATCHPOINT = 1 << 1,
        WAVE_STOP_REASON_SINGLE_STEP = 1 << 2,
        WAVE_STOP_REASON_FP_INPUT_DENORMAL = 1 << 3,
        WAVE_STOP_REASON_FP_DIVIDE_BY_0 = 1 << 4,
        WAVE_STOP_REASON_FP_OVERFLOW = 1 << 5,
        WAVE_STOP_REASON_FP_UNDERFLOW = 1 << 6,
        WAVE_STOP_REASON_FP_INEXACT = 1 << 7,
        WAVE_STOP_REASON_FP_INVALID_OPERATION = 1 << 8,
        WAVE_STOP_REASON_INT_DIVIDE_BY_0 = 1 << 9,
        WAVE_STOP_REASON_DEBUG_TRAP = 1 << 10,
        WAVE_STOP_REASON_ASSERT_TRAP = 1 << 11,
        WAVE_STOP_REASON_TRAP = 1 << 12,
        WAVE_STOP_REASON_MEMORY_VIOLATION = 1 << 13,
        WAVE_STOP_REASON_ADDRESS_ERROR = 1 << 14,
        WAVE_STOP_REASON_ILLEGAL_INSTRUCTION = 1 << 15,
        WAVE_STOP_REASON_ECC_ERROR = 1 << 16,
        WAVE_STOP_REASON_FATAL_HALT = 1 << 17,
        EXCEPTION_WAVE_ABORT = 1 << 0,
        EXCEPTION_WAVE_TRAP = 1 << 1,
        EXCEPTION_WAVE_MATH_ERROR = 1 << 2,
        EXCEPTION_WAVE_ILLEGAL_INSTRUCTION = 1 << 3,
        EXCEPTION_WAVE_MEMORY_VIOLATION = 1 << 4,
        EXCEPTION_WAVE_ADDRESS_ERROR = 1 << 5,
        RESUME_MODE_NORMAL = 0,
        RESUME_MODE_SINGLE_STEP = 1,
        WATCHPOINT_INFO_ADDRESS = 2,
        WATCHPOINT_INFO_SIZE = 3,
        WATCHPOINT_KIND_STORE_AND_RMW = 2,
        WATCHPOINT_KIND_ALL = 4,
        REGISTER_INFO_NAME = 2,
        REGISTER_INFO_SIZE = 3,
        EVENT_KIND_NONE = 0,
        EVENT_KIND_WAVE_STOP = 1,
        EVENT_KIND_WAVE_COMMAND_TERMINATED = 2,
        EVENT_KIND_CODE_OBJECT_LIST_UPDATED = 3,
        EVENT_KIND_BREAKPOINT_RESUME = 4,
        EVENT_KIND_RUNTIME = 5,
        EVENT_KIND_QUEUE_ERROR = 6,
        EVENT_INFO_WAVE = 3,
        EVENT_INFO_CLIENT_THREAD = 5,
        EVENT_INFO_RUNTIME_STATE = 6,
        RUNTIME_STATE_LOADED_ERROR_RESTRICTION = 3,
        BREAKPOINT_ACTION_RESUME = 1,
    }
}

/// Since version 0.78: it is mapped, and cannot be reached now.
pub(crate) const STATUS_ERROR_MEMORY_UNAVAILABLE: i32 = -50;

/// From this minor version on, `convert_address_space` takes the process first.
pub(crate) const CONVERTS_IN_PROCESS: u32 = 81;
pub(crate) type ConvertInProcess =
    unsafe extern "C" fn(u64, u64, u32, u64, u64, u64, *mut u64, *mut u64) -> i32;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub(crate) struct Functions {
            $(pub(crate) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            /// The error is the name that `find` lacks.
            ///
            /// # Safety
            /// `find` must give the addresses of amd-dbgapi's functions.
            pub(crate) unsafe fn load(
                find: impl Fn(&str) -> Option<*mut c_void>,
            ) -> Result<Self, &'static str> {
                Ok(Self {$($name: {
                    let name = concat!("amd_dbgapi_", stringify!($name));
                    type Function = unsafe extern "C" fn($($parameter),*) $(-> $result)?;
                    // SAFETY: the caller has vouched for the address.
                    unsafe { std::mem::transmute::<*mut c_void, Function>(find(name).ok_or(name)?) }
                },)*})
            }
        }

        /// Each name, with the types of the parameters and of the result.
        #[allow(dead_code)]
        pub(crate) const SIGNATURES: &[(&str, &[&str], &str)] =
            &[$((stringify!($name), &[$(stringify!($parameter)),*], stringify!($($result)?)),)*];
    };
}

functions! {
    get_version(*mut u32, *mut u32, *mut u32);
    get_status_string(i32, *mut *const c_char) -> i32;
    set_log_level(u32);
    initialize(*const Callbacks) -> i32;
    architecture_get_info(u64, u32, usize, *mut c_void) -> i32;
    process_get_info(u64, u32, usize, *mut c_void) -> i32;
    code_object_get_info(u64, u32, usize, *mut c_void) -> i32;
    agent_get_info(u64, u32, usize, *mut c_void) -> i32;
    queue_get_info(u64, u32, usize, *mut c_void) -> i32;
    dispatch_get_info(u64, u32, usize, *mut c_void) -> i32;
    wave_get_info(u64, u32, usize, *mut c_void) -> i32;
    watchpoint_get_info(u64, u32, usize, *mut c_void) -> i32;
    register_get_info(u64, u32, usize, *mut c_void) -> i32;
    event_get_info(u64, u32, usize, *mut c_void) -> i32;
    process_code_object_list(u64, *mut usize, *mut *mut u64, *mut u32) -> i32;
    process_agent_list(u64, *mut usize, *mut *mut u64, *mut u32) -> i32;
    process_queue_list(u64, *mut usize, *mut *mut u64, *mut u32) -> i32;
    process_wave_list(u64, *mut usize, *mut *mut u64, *mut u32) -> i32;
    wave_register_list(u64, *mut usize, *mut *mut u64) -> i32;
    queue_packet_list(u64, *mut u64, *mut u64, *mut usize, *mut *mut c_void) -> i32;
    process_attach(*mut c_void, *mut u64) -> i32;
    process_detach(u64) -> i32;
    process_set_progress(u64, u32) -> i32;
    process_set_wave_creation(u64, u32) -> i32;
    set_memory_precision(u64, u32) -> i32;
    process_next_pending_event(u64, *mut u64, *mut u32) -> i32;
    event_processed(u64) -> i32;
    report_breakpoint_hit(u64, *mut c_void, *mut u32) -> i32;
    wave_stop(u64) -> i32;
    wave_resume(u64, u32, u32) -> i32;
    displaced_stepping_start(u64, *const c_void, *mut u64) -> i32;
    displaced_stepping_complete(u64, u64) -> i32;
    set_watchpoint(u64, u64, u64, u32, *mut u64) -> i32;
    remove_watchpoint(u64) -> i32;
    dwarf_register_to_register(u64, u64, *mut u64) -> i32;
    read_register(u64, u64, u64, u64, *mut c_void) -> i32;
    write_register(u64, u64, u64, u64, *const c_void) -> i32;
    dwarf_address_space_to_address_space(u64, u64, *mut u64) -> i32;
    convert_address_space(u64, u32, u64, u64, u64, *mut u64, *mut u64) -> i32;
    read_memory(u64, u64, u32, u64, u64, *mut u64, *mut c_void) -> i32;
    write_memory(u64, u64, u32, u64, u64, *mut u64, *const c_void) -> i32;
    disassemble_instruction(
        u64, u64, *mut u64, *const c_void, *mut *mut c_char, *mut c_void, *const c_void
    ) -> i32;
}

#[repr(C)]
pub(crate) struct Callbacks {
    pub(crate) allocate_memory: unsafe extern "C" fn(usize) -> *mut c_void,
    pub(crate) deallocate_memory: unsafe extern "C" fn(*mut c_void),
    pub(crate) client_process_get_info:
        unsafe extern "C" fn(*mut c_void, u32, usize, *mut c_void) -> i32,
    pub(crate) insert_breakpoint: unsafe extern "C" fn(*mut c_void, u64, u64) -> i32,
    pub(crate) remove_breakpoint: unsafe extern "C" fn(*mut c_void, u64) -> i32,
    pub(crate) xfer_global_memory:
        unsafe extern "C" fn(*mut c_void, u64, *mut u64, *mut c_void, *const c_void) -> i32,
    pub(crate) log_message: unsafe extern "C" fn(u32, *const c_char),
}

#[repr(C)]
pub(crate) struct CoreState {
    pub(crate) endianness: u32,
    pub(crate) size: usize,
    pub(crate) data: *const c_void,
}

#[repr(C)]
pub(crate) struct WatchpointList {
    pub(crate) count: usize,
    pub(crate) watchpoint_ids: *mut u64,
}
