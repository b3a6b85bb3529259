//! The launch that is held, and the memory that its arguments point to.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Triple};

/// Its thread stands at the start of the launch function, with the call's arguments intact.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub api: String,
    pub tid: u32,
    /// The kernel's raw name.
    pub symbol: Option<String>,
    pub handle: u64,
    pub stream: Option<u64>,
    pub grid: Option<Triple>,
    pub block: Option<Triple>,
    pub work_items: Option<Triple>,
    /// It is known to go into a graph.
    pub captured: bool,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Argument {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub size: Option<u32>,
    /// The value, if it is as large as a pointer.
    pub pointer: Option<u64>,
    /// The bytes from there to the end of its allocation, where acctrace knows them.
    pub extent: Option<u64>,
    /// It asks for `size` bytes of memory local to the block.
    pub local: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Buffer {
    /// From the pointer to the end of its allocation.
    pub bytes: u64,
    /// Why the kernel may find other contents than a read does now.
    pub unsettled: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    Bytes(Bytes),
    /// They are at this address of the host process until the next request.
    AtHost(u64),
}

impl From<&acctrace_model::launch::Launch> for Launch {
    fn from(launch: &acctrace_model::launch::Launch) -> Self {
        let argument = |each: &acctrace_model::argument::Argument| Argument {
            name: each.name.clone(),
            type_name: each.type_name.clone(),
            size: each.size,
            pointer: each.value.as_ref().and_then(|value| value.as_address()),
            extent: each.allocation.map(|within| within.bytes.saturating_sub(within.offset)),
            local: each.local,
        };
        Self {
            api: launch.api.into(),
            tid: launch.tid,
            symbol: launch.kernel.name().map(|name| name.symbol.clone()),
            handle: launch.handle,
            stream: launch.stream,
            grid: launch.grid,
            block: launch.block,
            work_items: launch.work_items,
            captured: launch.captured,
            arguments: launch.arguments.iter().flat_map(|all| &all.known).map(argument).collect(),
        }
    }
}
