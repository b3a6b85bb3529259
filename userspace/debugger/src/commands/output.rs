//! What commands answer, as data. Its JSON is the `value` of a `result` record.

use acctrace_model::{
    launch::Launch,
    pattern::Match,
    target::{Backtrace, Frame, Register, Thread},
};
use acctrace_values::Variable;
use serde::Serialize;

use super::{
    code::{InstructionRow, ModuleRow},
    device::{DeviceRow, KernelRow, LaneRow, SpaceRow, TargetRow, WarpRow},
    dump::Dumped,
    examine::Row,
    facts::Facts,
    registers::OtherRegister,
    saving::SavedFile,
    source::SourceLine,
    stats::Stats,
};
use crate::{LaneFocus, run::BreakpointRow};

#[derive(Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Output {
    Launch {
        launch: Box<Launch>,
        #[serde(flatten)]
        matched: Match,
    },
    Backtrace(Backtrace),
    OuterFrames {
        first: usize,
        #[serde(flatten)]
        backtrace: Backtrace,
    },
    Answers {
        threads: Vec<ThreadAnswer>,
    },
    Facts(Facts),
    MoreRegisters {
        registers: Vec<Register>,
        others: Vec<OtherRegister>,
    },
    Backtraces {
        threads: Vec<ThreadStack>,
    },
    Threads {
        threads: Vec<ThreadRow>,
    },
    Thread {
        thread: Box<ThreadRow>,
    },
    Registers {
        registers: Vec<Register>,
    },
    Memory {
        rows: Vec<Row>,
    },
    DoubtedMemory {
        rows: Vec<Row>,
        note: String,
    },
    Stats(Box<Stats>),
    Dumped(Dumped),
    Held {
        max_stop_ms: Option<u64>,
    },
    /// The owner of the stop is to carry it out.
    Handoff(Box<super::Handoff>),
    Help {},
    Done {},
    Message {
        message: String,
    },
    Frame {
        number: usize,
        frame: Frame,
        source_line: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    FullBacktrace {
        first: usize,
        frames: Vec<FrameVariables>,
        incomplete: Option<String>,
    },
    Variables {
        variables: Vec<Variable>,
        #[serde(skip)]
        are_arguments: bool,
    },
    Value {
        history: usize,
        #[serde(rename = "type")]
        type_name: String,
        value: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    Type {
        #[serde(rename = "type")]
        type_name: String,
    },
    Source {
        file: String,
        lines: Vec<SourceLine>,
    },
    Instructions {
        instructions: Vec<InstructionRow>,
        #[serde(skip)]
        with_bytes: bool,
    },
    Modules {
        modules: Vec<ModuleRow>,
    },
    Breakpoint {
        breakpoint: Box<BreakpointRow>,
    },
    Breakpoints {
        breakpoints: Vec<BreakpointRow>,
    },
    Saved {
        snapshot: SavedFile,
        core: Option<SavedFile>,
        threads: usize,
    },
    DeviceCore {
        device_core: SavedFile,
    },
    Targets {
        targets: Vec<TargetRow>,
    },
    /// Where the current target stands.
    Place {
        target: &'static str,
        tid: u32,
        focus: Option<Box<LaneFocus>>,
        frame: Option<Frame>,
        source_line: Option<String>,
        note: Option<String>,
    },
    Devices {
        devices: Vec<DeviceRow>,
    },
    Spaces {
        spaces: Vec<SpaceRow>,
    },
    Kernels {
        kernels: Vec<KernelRow>,
    },
    Warps {
        warps: Vec<WarpRow>,
        truncated: bool,
    },
    Lanes {
        lanes: Vec<LaneRow>,
        truncated: bool,
    },
    LaneRegisters {
        registers: Vec<Register>,
        warp_registers: Vec<Register>,
    },
}

#[derive(Debug, Serialize)]
pub struct ThreadRow {
    pub number: usize,
    #[serde(flatten)]
    pub thread: Thread,
    pub current: bool,
    pub frame: Option<Frame>,
    /// The nearest Python frame, or named frame in another module: most threads wait in libc.
    pub caller: Option<Frame>,
}

#[derive(Debug, Serialize)]
pub struct ThreadStack {
    pub number: usize,
    #[serde(flatten)]
    pub thread: Thread,
    #[serde(flatten)]
    pub backtrace: Backtrace,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct FrameVariables {
    #[serde(flatten)]
    pub frame: Frame,
    pub arguments: Vec<Variable>,
    pub locals: Vec<Variable>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ThreadAnswer {
    pub number: usize,
    #[serde(flatten)]
    pub thread: Thread,
    pub value: Option<Output>,
    pub error: Option<String>,
}
