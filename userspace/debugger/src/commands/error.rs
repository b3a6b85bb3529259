//! Why a command failed.

use acctrace_listing::{DisassemblyError, SourceError};
use acctrace_model::{
    condition::ConditionError, parameter::ElementError, pattern::PatternError, target::TargetError,
    text::Safe,
};
use acctrace_saved::SavedError;
use acctrace_values::ValueError;

use crate::{DeviceError, run::TrapError};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    #[error("unknown command '{}'; {}", Safe(.line), match .nearest {
        Some(nearest) => format!("did you mean '{nearest}'?"),
        None => "'help' lists the commands".into(),
    })]
    Unknown { line: String, nearest: Option<&'static str> },
    #[error("{0}")]
    Examine(&'static str),
    #[error("usage: {0}")]
    Usage(&'static str),
    #[error("'{}' is not an address; write 0x1000, $rsp+16 or &name", Safe(.0))]
    Address(String),
    #[error("there is no register '{}' in this frame; 'info registers' lists them", Safe(.0))]
    Register(String),
    #[error("'{}' is not a time; write 500ms, 20s or 5m, or 0 for no limit", Safe(.0))]
    Time(String),
    #[error("this needs a live process; use 'acctrace attach PID'")]
    NotLive,
    #[error(
        "this stop is not at a launch; at a live one, 'break-on-launch PATTERN' and 'continue' lead to one"
    )]
    NoLaunch,
    #[error("there is no frame {0}; 'bt' lists them")]
    NoFrame(usize),
    #[error("no frame is in '{}'{}", Safe(.name), match .incomplete {
        Some(reason) => format!(", but not all are known: {}", Safe(reason)),
        None => "; 'bt' lists them".into(),
    })]
    NoFrameOf { name: String, incomplete: Option<String> },
    #[error("acctrace has no '{command}': {cure}")]
    LeftOut { command: &'static str, cure: &'static str },
    #[error("'thread apply' takes a command that looks at a thread, and does not resume it")]
    NotForEachThread,
    #[error("{0}")]
    InEveryThread(String),
    #[error("{0}\n({1})")]
    Doubted(ValueError, String),
    #[error(
        "this stop is saved already, so copy its file; 'acctrace snapshot PID' saves a live process"
    )]
    AlreadySaved,
    #[error("no symbol covers {0:#x}; 'info sharedlibrary' lists the loaded files")]
    NoSymbol(u64),
    #[error("{} has no code at or after line {line}", Safe(file))]
    NoCodeFrom { file: String, line: u32 },
    #[error(
        "{} has no function '{}'; without the file, all code is searched",
        Safe(file),
        Safe(name)
    )]
    NoFunctionIn { file: String, name: String },
    #[error("there is no breakpoint at {0}; 'info breakpoints' lists them")]
    NoBreakpointAt(String),
    #[error(
        "a count is for a stop at a breakpoint in code; use 'ignore', or a condition such as 'hits > 100' for a launch"
    )]
    NotAtBreakpoint,
    #[error("this is the innermost frame; 'up' leads to its callers")]
    Innermost,
    #[error(
        "this frame is Python's, or was left by a tail call, and so has no registers or variables; choose another with 'up', 'down' or 'frame'"
    )]
    NoRegisters,
    #[error(
        "breakpoints go into native code, not Python's; use a launch breakpoint, or a function of an extension"
    )]
    PythonBreakpoint,
    #[error("this frame has no debug information; 'frame {0}' is the nearest that has")]
    NoLinesHere(usize),
    #[error(
        "no frame here has a source line; name the file, or install the program's debug information"
    )]
    NoSource,
    #[error("'{}' is not a location; write [FILE:]FUNCTION, [FILE:]LINE, +LINES, -LINES or *ADDRESS", Safe(.0))]
    Location(String),
    #[error("no loaded code has source lines for '{}'; check the name, and 'info sharedlibrary'", Safe(.0))]
    NotFound(String),
    #[error("{} has only {lines} lines", Safe(file))]
    PastEnd { file: String, lines: u32 },
    #[error(
        "{0:#x} is not known to be the start of an instruction; take an address from 'disassemble'"
    )]
    NoInstruction(u64),
    #[error("there is no breakpoint {0}; 'info breakpoints' lists them")]
    NoBreakpoint(u32),
    #[error("a launch breakpoint counts with a condition, as in 'condition 1 hits > 100'")]
    IgnoredLaunch,
    #[error(
        "that value is not in memory, so it cannot be watched; name one that is, as *(int *)ADDRESS, or \
         use 'break LOCATION if CONDITION'"
    )]
    NotInMemory,
    #[error(
        "a '{0}' is not made of one kind of number; name the type, as in 'stats/f32' or 'dump/bf16'"
    )]
    NoElement(String),
    #[error("the length of what that points to is not known; write POINTER[0]@COUNT")]
    NoLength,
    #[error("that takes {wanted} numbers, but there are {count}")]
    OtherCount { wanted: u64, count: u64 },
    #[error("the four debug registers cannot cover these {0} bytes; watch a member or an element")]
    TooLarge(u64),
    #[error("this frame's caller is not known; use 'stepi', or a breakpoint")]
    NoCaller,
    #[error("no kernel is on the device; at a launch, 'enter' leads into it")]
    NoLane,
    #[error("this file has no device in it; give a GPU's core beside it")]
    NoDeviceCore,
    #[error("this lane has exited; choose another with 'focus', or 'continue'")]
    LaneExited,
    #[error("there is no kernel {0} on the device; 'info kernels' lists them")]
    NoKernel(u64),
    #[error("this launch has no {what} {index}; its last is {last}")]
    Outside { what: &'static str, index: String, last: String },
    #[error(
        "a block has no lane {lane} in warp {warp}; 'info warps' and 'info devices' give their numbers"
    )]
    NoSuchLane { warp: u64, lane: u64 },
    #[error(
        "block {0} is not on the device now: it has finished, or is yet to start; 'break LOCATION block {0}' waits for it"
    )]
    NotResident(String),
    #[error("this is the kernel's own frame, so there is none to return to; use 'continue'")]
    KernelFrame,
    #[error("this code has no source lines; use 'stepi', or start the program with --device-debug")]
    NoLaneLine,
    #[error(
        "this launch only goes into a graph, and does not run now; 'continue' to the graph's launch"
    )]
    Captured,
    #[error("the launching thread is still in the call of an unfinished read; use 'continue'")]
    InCall,
    #[error("this thread is running a kernel; step it after 'target device'")]
    DeviceThread,
    #[error("the snapshot is in {}, but there is no core: {}", Safe(.0), .1)]
    CoreOnly(String, Box<Self>),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Trap(#[from] TrapError),
    #[error(transparent)]
    Element(#[from] ElementError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Condition(#[from] ConditionError),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Disassembly(#[from] DisassemblyError),
    #[error(transparent)]
    Saved(#[from] SavedError),
}
