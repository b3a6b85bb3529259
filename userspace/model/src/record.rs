//! The records of `--json` output. docs/json.md describes each field.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    launch::Launch,
    operation::{Entry, Operation},
    pattern::Match,
    stack::Stack,
    target::Frame,
};

/// Rises only when a reader of the older version would misread a record.
pub const FORMAT_VERSION: u32 = 1;
/// What precedes a launch's time. The fast writer and the fast reader must agree on it.
pub const LAUNCH_LINE_START: &[u8] = br#"{"type":"launch","time_ns":"#;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Record {
    Header(Header),
    /// The probes are in place for everything that was running.
    Ready {
        time_ns: u64,
    },
    RuntimeLoad(RuntimeLoad),
    /// The last user of a back end has gone, and its probes with it.
    BackendRelease {
        time_ns: u64,
        backend: &'static str,
    },
    Launch(Launch),
    Stack(Arc<Stack>),
    /// What has been launched while nothing matched.
    NoMatch {
        time_ns: u64,
        kernels: Vec<String>,
        nearest: Vec<String>,
        unnamed: Vec<String>,
    },
    Stop(Box<Stop>),
    Detach {
        time_ns: u64,
        reason: &'static str,
    },
    Lost {
        time_ns: u64,
        cause: LossCause,
        count: u64,
    },
    Warning {
        time_ns: u64,
        message: String,
    },
    /// Only the command that acctrace started has a known status.
    Exit {
        time_ns: u64,
        pid: u32,
        status: Option<i32>,
    },
    /// The container that was watched has no process left.
    ContainerExit {
        time_ns: u64,
        container: String,
    },
    /// Only the daemon's probes report these two, and they are never written.
    #[serde(skip)]
    Entry(Entry),
    /// The call with that `Entry::frame` has returned.
    #[serde(skip)]
    Return {
        pid: u32,
        frame: u64,
    },
    /// Its kind gives the record its type.
    #[serde(untagged)]
    Operation(Operation),
}

#[derive(Debug, Clone, Serialize)]
pub struct Header {
    pub format: &'static str,
    pub version: u32,
    pub acctrace: &'static str,
    pub host: String,
    pub clock: &'static str,
    /// With `unix_time_ns`, one moment on both clocks.
    pub time_ns: u64,
    pub unix_time_ns: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct RuntimeLoad {
    pub time_ns: u64,
    pub pid: u32,
    pub process: String,
    pub backend: &'static str,
    pub path: String,
    pub entry_points: usize,
    /// The process could run before the probes came, so earlier launches may be missing.
    pub late: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Stop {
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub process: String,
    #[serde(flatten)]
    pub matched: Match,
    pub launch: Launch,
    /// The nearest frame outside the runtime that has a line, or else the nearest.
    pub caller: Option<Frame>,
    /// The frame that called the runtime, where that is not `caller`.
    pub via: Option<Frame>,
    pub source_line: Option<String>,
    pub max_stop_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LossCause {
    BufferFull,
    NotAnswered,
    PassedDuringStop,
    ListTooLong,
    CallsLost,
}

impl LossCause {
    /// What is counted, one and many.
    pub fn nouns(self) -> (&'static str, &'static str) {
        if self == Self::CallsLost { ("other call", "other calls") } else { ("launch", "launches") }
    }

    /// Completes "N launches ...".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::BufferFull => "lost: the output is too slow; write to a file, or use --kernel",
            Self::CallsLost => "lost: the output is too slow; write to a file, or use --without",
            Self::NotAnswered => "went on unchecked: acctrace was suspended or short of CPU time",
            Self::PassedDuringStop => "matched and went on during another stop or a step",
            Self::ListTooLong => "skipped: one call launched on more than 64 devices",
        }
    }
}
