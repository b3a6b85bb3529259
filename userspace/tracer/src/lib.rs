//! The kernel side, seen from user space: BPF programs, where their probes go, and what they say.

mod attach;
mod audience;
mod decode;
mod error;
mod gate;
mod kernels;
mod loads;
mod maps;
mod placement;
mod plan;
mod probes;
mod program;
mod rings;
mod sites;
mod sys;

pub use attach::{Attachment, LinkKind};
pub use error::{PlanError, TracerError};
pub use gate::ProbeGate;
pub use loads::{LoadEvent, LoadWatcher, TimedLoad};
pub use plan::Plan;
pub use probes::{Mode, Probes, is_in_initial_pid_namespace};
pub use rings::{LaunchRing, LoaderRing, LoaderWait};
pub use sys::{monotonic_ns, open_pidfd, raise_thread_priority, raise_thread_share};
