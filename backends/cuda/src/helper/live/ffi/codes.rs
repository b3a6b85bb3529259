//! The values of the API's enumerations.

use std::fmt;

macro_rules! values {
    ($($module:ident $prefix:literal { $($name:ident = $value:literal),* $(,)? })*) => {
        $(pub(crate) mod $module {
            $(pub(crate) const $name: u32 = $value;)*
        })*

        /// Each with its name in the header.
        pub(crate) const VALUES: &[(&str, u32)] =
            &[$($((concat!($prefix, stringify!($name)), $module::$name),)*)*];
    };
}

values! {
    error "CUDBG_ERROR_" {
        UNKNOWN = 0x1, BUFFER_TOO_SMALL = 0x2, UNKNOWN_FUNCTION = 0x3, INVALID_ARGS = 0x4,
        UNINITIALIZED = 0x5, INVALID_COORDINATES = 0x6, INVALID_MEMORY_SEGMENT = 0x7,
        INVALID_MEMORY_ACCESS = 0x8, MEMORY_MAPPING_FAILED = 0x9, INTERNAL = 0xa,
        INVALID_DEVICE = 0xb, INVALID_SM = 0xc, INVALID_WARP = 0xd, INVALID_LANE = 0xe,
        SUSPENDED_DEVICE = 0xf, RUNNING_DEVICE = 0x10, INVALID_ADDRESS = 0x12,
        INCOMPATIBLE_API = 0x13, INITIALIZATION_FAILURE = 0x14, INVALID_GRID = 0x15,
        NO_EVENT_AVAILABLE = 0x16, SOME_DEVICES_WATCHDOGGED = 0x17, ALL_DEVICES_WATCHDOGGED = 0x18,
        COMMUNICATION_FAILURE = 0x1c, INVALID_CONTEXT = 0x1d, ADDRESS_NOT_IN_DEVICE_MEM = 0x1e,
        INCOMPATIBLE_DISPLAY_DRIVER = 0x20, INVALID_MODULE = 0x21, INVALID_ENVVAR_ARGS = 0x24,
        OS_RESOURCES = 0x25, FORK_FAILED = 0x26, NO_DEVICE_AVAILABLE = 0x27,
        ATTACH_NOT_POSSIBLE = 0x28, WARP_RESUME_NOT_POSSIBLE = 0x29, INVALID_WARP_MASK = 0x2a,
        AMBIGUOUS_MEMORY_ADDRESS = 0x2b, RECURSIVE_API_CALL = 0x2c, MISSING_DATA = 0x2d,
        NOT_SUPPORTED = 0x2e,
    }
    event "CUDBG_EVENT_" {
        INVALID = 0, ELF_IMAGE_LOADED = 1, KERNEL_READY = 2, INTERNAL_ERROR = 4, CTX_CREATE = 7,
        CTX_DESTROY = 8, ATTACH_COMPLETE = 0xa, DETACH_COMPLETE = 0xb, ELF_IMAGE_UNLOADED = 0xc,
        FUNCTIONS_LOADED = 0xd, ALL_DEVICES_SUSPENDED = 0xe,
    }
    queue "CUDBG_EVENT_QUEUE_TYPE_" { SYNC = 0, ASYNC = 1 }
    capability "CUDBG_DEBUGGER_CAPABILITY_" {
        LAZY_FUNCTION_LOADING = 1, SUSPEND_EVENTS = 2, REPORT_EXCEPTIONS_IN_EXITED_WARPS = 4,
        NO_CONTEXT_PUSH_POP_EVENTS = 8, FLUSH_PRINTF_ON_SUSPEND = 0x40,
    }
    launch_notice "CUDBG_KNL_LAUNCH_NOTIFY_" { EVENT = 0, DEFER = 1 }
    kernel "CUDBG_KNL_" { TYPE_SYSTEM = 1, ORIGIN_CPU = 0 }
    grid "CUDBG_GRID_STATUS_" { TERMINATED = 4 }
    image "CUDBG_ELF_IMAGE_TYPE_" { RELOCATED = 1 }
    adjust "CUDBG_ADJ_" { CURRENT_ADDRESS = 1 }
    step "CUDBG_SINGLE_STEP_FLAGS_" { NONE = 0, NO_STEP_OVER_WARP_BARRIERS = 1 }
    dump "CUDBG_COREDUMP_" { DEFAULT_FLAGS = 0, SKIP_GLOBAL_MEMORY = 2 }
    barrier "CUDBG_BARRIER_SCOPE_" { BLOCK = 3, KERNEL = 5 }
    limit "CUDBG_MAX_" { DEVICES = 64, SMS = 256 }
}

/// What a call has answered in place of success.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) call: &'static str,
    pub(crate) code: u32,
    /// The engine's own words, if it has any.
    pub(crate) detail: String,
}

impl Failure {
    pub(crate) fn of(call: &'static str, code: u32) -> Self {
        Self { call, code, detail: String::new() }
    }

    fn advice(&self) -> Option<&'static str> {
        Some(match self.code {
            error::NO_DEVICE_AVAILABLE => {
                "no CUDA device is available to the process; check nvidia-smi and its \
                 CUDA_VISIBLE_DEVICES, and give a container --gpus"
            }
            error::INCOMPATIBLE_API | error::INCOMPATIBLE_DISPLAY_DRIVER => {
                "the versions of libcuda, libcudadebugger and the kernel module do not match; \
                 install one driver version, and reboot"
            }
            error::ATTACH_NOT_POSSIBLE => {
                "the driver refuses the attach, as it does under MPS or while the process holds \
                 one of its locks; stop MPS, or try at a launch"
            }
            error::SOME_DEVICES_WATCHDOGGED | error::ALL_DEVICES_WATCHDOGGED => {
                "the GPU drives a display with a watchdog; choose another with CUDA_VISIBLE_DEVICES"
            }
            error::OS_RESOURCES | error::FORK_FAILED => {
                "the CUDA debugger lacks resources; give the process a writable TMPDIR, and raise \
                 its limits"
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = VALUES.iter().find(|it| it.1 == self.code && it.0.starts_with("CUDBG_ERROR"));
        let name = known.map_or_else(|| format!("error {:#x}", self.code), |it| it.0.into());
        let colon = if self.detail.is_empty() { "" } else { ": " };
        let what = format!("{} failed with {name}{colon}{}", self.call, self.detail);
        match self.advice() {
            Some(advice) => write!(f, "{advice} ({what})"),
            None => write!(f, "the CUDA debugger's {what}"),
        }
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.to_string()
    }
}
