//! The protocol between acctrace and a back end's debugger half, which runs in a helper process.
//!
//! A helper implements [`Helper`] and calls [`serve`]; acctrace talks to it through a
//! [`Connection`]. docs/protocol.md is the contract. The structures here gain fields along with it,
//! so build them with `..Default::default()`.

mod abilities;
mod connection;
mod device;
mod given;
mod host;
mod launch;
mod mask;
mod messages;
mod motion;
pub mod reading;
mod relay;
mod serve;
mod wire;

pub use self::{
    abilities::*,
    connection::{Connection, HelperError},
    device::*,
    given::Given,
    host::{Host, HostFrame, HostMapping, HostThread, HostTrap, HostWatch, TrapCause, Waker},
    launch::*,
    mask::Mask,
    messages::{Ask, Greeting, Process, Request, VERSION},
    motion::*,
    relay::Relay,
    serve::serve,
    wire::{Bytes, MAX_READ_BYTES},
};

/// The error is shown to the user, so it names the cause and the cure.
pub type Outcome<T> = Result<T, String>;
