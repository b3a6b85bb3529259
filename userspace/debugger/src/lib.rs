//! Stops processes, at their launches and elsewhere, and answers questions about them.
//!
//! The [`Controller`] runs one thread that decides about launches and never waits for the user.
//! All ptrace work is a [`Warden`]'s. A [`commands::Session`] sets breakpoints and takes steps.

pub mod commands;
mod control;
mod device;
mod host;
mod memory;
mod naming;
mod run;

pub use acctrace_ptrace::{AttachError, Warden, check_attachable};
pub use acctrace_values::Parts;
pub use control::{Controller, Extent, HostEvent, LaunchStop, Notice, Purpose, Remote};
pub use device::{DeviceError, LaneFocus, StartHelper};
pub use host::{HostTarget, StoppedProcess};
pub use run::{BreakpointRow, Halt, HaltCause, RuntimeStart, TrapError};
