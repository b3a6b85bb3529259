//! System calls.
#![allow(unsafe_code)]

mod clock;
mod emulator;
mod io;
mod ptrace;
mod wait;

pub use self::clock::{monotonic_ns, unix_time_ns};
pub(crate) use self::{emulator::int1_traps, io::ioctl, ptrace::*, wait::*};
