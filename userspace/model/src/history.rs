//! What the daemon remembers of a process. docs/daemon-formats.md describes each field.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{launch::Dimensions, origin::Origin};

/// Rises only when a reader of the older version would misread a history.
pub const HISTORY_VERSION: u32 = 1;

/// All its text is untrusted. Times are on the `CLOCK_MONOTONIC` of that boot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct History {
    pub version: u32,
    pub host: String,
    /// With `pid` and `start_ticks`, it tells the process from every other.
    pub boot_id: String,
    pub pid: u32,
    pub start_ticks: u64,
    pub process: String,
    pub command: Vec<String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// The user and group that may read it. With none, only those who may trace any process.
    pub reader: Option<[u32; 2]>,
    pub backends: Vec<String>,
    /// With `unix_time_ns`, the moment that it describes.
    pub time_ns: u64,
    pub unix_time_ns: u64,
    pub since_ns: u64,
    pub watch: Level,
    /// Those that were seen.
    pub launches: u64,
    /// With those of the gaps; `None` if there was no gap.
    pub estimated_launches: Option<u64>,
    /// It could use a runtime for a while before it first had probes.
    pub missed_start: bool,
    pub gaps: u64,
    pub last_gap: Option<Gap>,
    /// How many calls the probes have lost on the host meanwhile, of this process or of others.
    pub lost_on_host: u64,
    /// Waits, copies and allocations whose return was not seen.
    pub unseen_results: u64,
    pub kernels: Vec<KernelCount>,
    pub streams: Vec<Stream>,
    pub waits: Vec<Call>,
    pub last_good_sync: Option<Call>,
    pub last_error: Option<Call>,
    pub fault: Option<Fault>,
    pub end: Option<End>,
}

/// How closely a process is watched.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    Off,
    Loads,
    #[default]
    Budget,
    Full,
}

/// A time in which the process had no probes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Gap {
    pub from_ns: u64,
    /// `None` while it lasts.
    pub to_ns: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelCount {
    pub kernel: Arc<str>,
    pub launches: u64,
    pub estimated_launches: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stream {
    pub backend: String,
    pub stream: Option<u64>,
    pub launches: u64,
    /// How many of the last launches no wait has seen finish.
    pub suspects: u64,
    /// The oldest first.
    pub recent: VecDeque<Launched>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Launched {
    pub time_ns: u64,
    pub tid: u32,
    pub kernel: Arc<str>,
    pub grid: Option<Dimensions>,
    pub block: Option<Dimensions>,
    /// Only where the API counts those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_items: Option<Dimensions>,
    /// The first kernels of a graph that it replays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<Arc<[String]>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Call {
    /// When it began.
    pub time_ns: u64,
    pub tid: u32,
    pub api: String,
    pub stream: Option<u64>,
    pub duration_ns: Option<u64>,
    pub result: Option<i32>,
    pub error: Option<String>,
    /// Of a wait: the place of its return address on the stack, and that address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<[u64; 2]>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Fault {
    pub time_ns: u64,
    pub description: String,
    /// The driver has named this process. Otherwise the fault may be another's on the host.
    pub is_own: bool,
}

/// With neither `status` nor `signal`, it is not known how the process ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct End {
    /// `None` if no daemon was running.
    pub time_ns: Option<u64>,
    pub status: Option<i32>,
    pub signal: Option<String>,
    pub crashed: bool,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Loads => "loads",
            Self::Budget => "budget",
            Self::Full => "full",
        }
    }
}

impl Stream {
    /// Those of the suspects that are remembered, the oldest first.
    pub fn recent_suspects(&self) -> impl DoubleEndedIterator<Item = &Launched> {
        self.recent.iter().skip(self.recent.len().saturating_sub(self.suspects as usize))
    }
}

impl Call {
    /// The result's name, or its number.
    pub fn failure(&self) -> String {
        self.error.clone().unwrap_or_else(|| format!("error {}", self.result.unwrap_or_default()))
    }
}

impl History {
    pub fn last_launch(&self) -> Option<&Launched> {
        self.streams.iter().filter_map(|it| it.recent.back()).max_by_key(|it| it.time_ns)
    }

    pub fn has_crashed(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.crashed)
    }
}
