//! Keeps probes on the runtimes that are in use, and turns what they see into one ordered stream.
//!
//! A back end is activated when a watched process maps its runtime, and released when its last
//! user exits. Until then the agent only waits for perf records.

mod discovery;
mod error;
mod events;
mod loader;
mod runtimes;
mod workers;

pub use error::AgentError;
pub use events::{Batch, Event, EventQueue};
pub use workers::Agent;

/// Which processes to watch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    Host,
    /// One process and its descendants. No other process meets a probe.
    Tree(u32),
}

/// Stops a thread, given its pid and tid, until the result is dropped.
pub type PauseThread = Box<dyn Fn(u32, u32) -> Box<dyn std::any::Any> + Send>;
