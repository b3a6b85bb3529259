//! The kernel side, seen from user space: BPF programs, where their probes go, and what they say.
//! Where there is no BPF, ptrace breakpoints in the same places stand in for them.

mod attach;
mod audience;
mod btf;
mod calibration;
mod callers;
mod compile;
mod decode;
mod error;
mod exits;
mod gate;
mod loads;
mod maps;
mod placement;
mod plan;
mod probes;
mod program;
mod reader;
mod rings;
mod settings;
mod sharing;
mod sites;
mod stream;
mod sys;
mod tracepoint;
mod traps;
mod verdicts;

pub use acctrace_ptrace::monotonic_ns;
pub use attach::{Attachment, LinkKind, Removal};
pub use calibration::TrapCosts;
pub use error::{NO_HOLDS, PlanError, TracerError};
pub use gate::ProbeGate;
pub use loads::{LoadEvent, LoadWatcher, TimedLoad};
pub use plan::Plan;
pub use probes::{Probes, is_in_initial_pid_namespace};
pub use rings::{Doorbell, LaunchRing, LoaderRing, LoaderWait};
pub use settings::{Mode, Settings};
#[doc(hidden)]
pub use sharing::rewrite_frame;
pub use sharing::{Claim, Guest, Invitation, SharedProbes, build_fingerprint};
pub use sys::{
    exit_status_of, keep_little_free_memory, open_pidfd, raise_thread_priority, raise_thread_share,
    return_free_memory,
};
pub use tracepoint::{Hit, Tracepoint};
pub use traps::{Loaded, TrapProbes};
