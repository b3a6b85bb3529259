//! All of ptrace: holding threads, calling in them, breakpoints, watchpoints and steps.
//!
//! The kernel does not undo a breakpoint when its tracer dies. So the tracer is a small process of
//! its own, the warden, which takes every trap out and detaches as soon as its client is gone.
//!
//! Only acctrace's own crates are meant to use this one: both ends of its protocol are one binary.

mod attach;
mod blocked;
mod call;
mod client;
mod link;
mod poke;
mod protocol;
mod registers;
mod repair;
mod server;
mod sys;
mod tracee;
mod undertaker;

pub use attach::{AttachError, check_attachable, yama_level};
pub use blocked::BlockedCall;
pub use call::{CallError, Parking};
pub use client::{WARDEN_NAME, Warden};
pub use protocol::{
    Called, Cause, Event, Listener, Motion, Owner, PROBE_PATIENCE, PlantError, StopCallError,
    ThreadStates, Traps, Unstopped, Watch,
};
pub use registers::Registers;
pub use server::serve_standard_input;
pub use sys::{monotonic_ns, unix_time_ns};
