//! The messages of the daemon's socket. docs/daemon-formats.md describes them.

use acctrace_model::history::Level;
use acctrace_tracer::Claim;
use serde::{Deserialize, Serialize};

/// Rises only when a meaning changes.
pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope<T> {
    pub(super) protocol: u32,
    #[serde(flatten)]
    pub(super) body: T,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub(super) enum Request {
    Status,
    Processes,
    History { pid: u32 },
    Share(Share),
}

/// Only for the daemon's own build.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) build: String,
    pub(super) claim: Claim,
    pub(super) pid: Option<u32>,
    pub(super) container: Option<String>,
    pub(super) exclude: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer<T> {
    Reply(T),
    Error(Refusal),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Refusal {
    pub(super) kind: String,
    pub(super) message: String,
}

impl Refusal {
    pub(super) const BAD_REQUEST: &str = "bad_request";
    pub(super) const BUSY: &str = "busy";
    /// Only to `share`.
    pub(super) const CANNOT_HOLD: &str = "cannot_hold";
    pub(super) const NOT_FOUND: &str = "not_found";
    pub(super) const REFUSED: &str = "refused";

    pub(super) fn new(kind: &str, message: impl ToString) -> Self {
        Self { kind: kind.into(), message: message.to_string() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    pub acctrace: String,
    pub pid: u32,
    pub healthy: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WatchedProcess {
    pub pid: u32,
    pub watch: Level,
    pub has_probes: bool,
    pub launches: u64,
    pub estimated_launches: Option<u64>,
    pub last_kernel: Option<String>,
    /// How long its longest wait has lasted.
    pub waiting_ns: Option<u64>,
}

pub(super) fn line<T: Serialize>(body: T) -> Vec<u8> {
    // Plain data cannot fail to be written.
    let mut line = serde_json::to_vec(&Envelope { protocol: VERSION, body }).unwrap_or_default();
    line.push(b'\n');
    line
}
