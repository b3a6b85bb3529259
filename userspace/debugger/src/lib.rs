//! Stops processes at their launches, and answers questions about them.
//!
//! The [`Controller`] runs one thread that does all ptrace work and never waits for the user.
//! Nothing it does needs undoing: if acctrace dies, the kernel detaches and every thread goes on.

mod blocked;
mod call;
pub mod commands;
mod control;
mod host;
mod memory;
mod naming;
mod sys;
mod tracee;

pub use control::{Controller, LaunchStop, Notice, Purpose, Remote};
pub use host::{HostTarget, StoppedProcess};
pub use tracee::{AttachError, check_attachable};
