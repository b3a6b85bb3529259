//! The messages. acctrace sends a request; the helper may ask things of the host, and then replies.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Bytes, HostTrap, HostWatch, Lane, Launch, Resume, Traps};

/// Rises only when the meaning of a message changes. Both sides ignore fields that they do not know.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// In the process's own PID namespace.
    pub pid: u32,
    /// The path of the runtime that it has mapped, and an address in that file's code.
    pub runtime: String,
    pub runtime_address: u64,
    /// The process has gone, and this is the path of its core. The fields above are then empty.
    pub core: Option<String>,
    /// With `core`: the folder that stands for the process's `/`.
    pub sysroot: Option<String>,
    /// What a helper that has died gave to `Host::bequeath`. This one is only to clear up after it.
    pub legacy: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Greeting {
    /// The version that the helper will speak: acctrace's at most.
    pub protocol: u32,
    pub abilities: Vec<String>,
    pub mock: bool,
    pub limits: Option<String>,
}

impl Greeting {
    pub fn can(&self, ability: &str) -> bool {
        self.abilities.iter().any(|each| each == ability)
    }
}

/// Each is answered by the method of the same name in the traits of the abilities.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// The first. With no process, only the greeting is wanted.
    Hello {
        protocol: u32,
        process: Option<Process>,
    },
    /// Detach and exit after so long, unless another `limit` comes first.
    Limit {
        milliseconds: Option<u64>,
    },
    Buffer {
        launch: Launch,
        pointer: u64,
    },
    ReadBuffer {
        launch: Launch,
        pointer: u64,
        part: Range<u64>,
    },
    Release,
    Prepare,
    Attach {
        launch: Option<Launch>,
    },
    CodeObjects,
    Image {
        id: u64,
        part: Range<u64>,
    },
    Residents,
    LastStop,
    Frames {
        lane: Lane,
    },
    Registers {
        lane: Lane,
    },
    Read {
        lane: Option<Lane>,
        address: u64,
        length: u64,
    },
    Suspend,
    Resume(Resume),
    Enter {
        launch: Option<Launch>,
    },
    SetTraps(Traps),
    Poll,
    Trapped(HostTrap),
    Write {
        lane: Option<Lane>,
        address: u64,
        bytes: Bytes,
    },
    WriteRegister {
        lane: Lane,
        name: String,
        value: u64,
    },
    Instructions {
        range: Range<u64>,
        limit: usize,
    },
    SaveCore {
        with_memory: bool,
    },
    Leave,
}

/// Each is sent by the method of the same name in `Host`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Ask {
    Read { address: u64, length: u64 },
    Write { address: u64, bytes: Bytes },
    Threads,
    Registers { tid: u32 },
    VectorRegisters { tid: u32 },
    WriteRegister { tid: u32, register: String, value: u64 },
    Frames { tid: u32, limit: usize },
    Mappings,
    Symbol { symbol: String, beside: Option<u64> },
    Call { function: u64, arguments: Vec<u64> },
    Lend { tids: Option<Vec<u32>> },
    RunTo { address: u64, milliseconds: u64 },
    Plant { addresses: Vec<u64>, watches: Vec<HostWatch> },
    Go { tid: u32, step: Option<Range<u64>> },
    Bequeath { legacy: Option<String> },
}

/// All that a helper says, and acctrace's answers to what it asks.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Said<T> {
    Reply(T),
    Error(String),
    Ask(Ask),
    Wake(bool),
}

impl<T> From<crate::Outcome<T>> for Said<T> {
    fn from(outcome: crate::Outcome<T>) -> Self {
        outcome.map_or_else(Self::Error, Self::Reply)
    }
}
