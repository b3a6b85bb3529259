//! Keeps probes on the runtimes that are in use, and turns what they see into one ordered stream.
//!
//! A back end is activated when a watched process maps its runtime, and released when its last
//! user exits. Until then the agent only waits for perf records.

pub mod daemon;
mod discovery;
mod error;
mod events;
mod fallback;
mod governor;
mod loader;
mod look;
mod members;
mod recognise;
mod runtimes;
mod scope;
mod shared;
mod survey;
mod workers;

pub use error::AgentError;
pub use events::{Batch, Event, EventQueue};
pub use fallback::TrapAgent;
pub use scope::{ContainerId, Exclusion, Scope};
pub use shared::SharedAgent;
pub use survey::{MappedRuntime, RuntimeUser, Survey, host_name, survey};
pub use workers::Agent;

/// Stops a thread, given its pid and tid, until the result is dropped.
pub type PauseThread = Box<dyn Fn(u32, u32) -> Box<dyn std::any::Any> + Send>;
