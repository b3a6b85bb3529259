//! Calls beside launches: allocations, frees, copies and waits.

use std::sync::Arc;

use serde::Serialize;

use crate::{api::Group, origin::Origin};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Operation {
    #[serde(flatten)]
    pub kind: OperationKind,
    /// When the call began.
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub backend: &'static str,
    pub api: &'static str,
    pub stream: Option<u64>,
    /// `None` when the return was not seen.
    pub duration_ns: Option<u64>,
    /// The runtime's code; 0 is success.
    pub result: Option<i32>,
    /// The name of a result other than success.
    pub error: Option<&'static str>,
    /// The call had not returned when its process or the trace ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// It went into a graph, and was not carried out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub captured: bool,
    #[serde(flatten)]
    pub origin: Arc<Origin>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum OperationKind {
    Alloc { address: Option<u64>, bytes: Option<u64> },
    Free { address: Option<u64>, bytes: Option<u64> },
    Copy { direction: Option<Direction>, bytes: Option<u64> },
    Sync {},
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
}

/// The start of a call that may wait.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub backend: &'static str,
    pub api: &'static str,
    pub stream: Option<u64>,
    /// Where `return_address` is on the stack.
    pub frame: u64,
    pub return_address: u64,
    /// Whether its return is sure to be seen.
    pub is_followed: bool,
}

impl OperationKind {
    pub fn group(self) -> Group {
        match self {
            Self::Alloc { .. } | Self::Free { .. } => Group::Memory,
            Self::Copy { .. } => Group::Copies,
            Self::Sync {} => Group::Syncs,
        }
    }
}

impl Operation {
    /// An operation with no time, ids or outcome yet.
    pub fn new(kind: OperationKind, backend: &'static str, api: &'static str) -> Self {
        Self {
            kind,
            time_ns: 0,
            pid: 0,
            tid: 0,
            backend,
            api,
            stream: None,
            duration_ns: None,
            result: None,
            error: None,
            unfinished: false,
            captured: false,
            origin: Arc::default(),
        }
    }
}
