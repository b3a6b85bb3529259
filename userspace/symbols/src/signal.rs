//! The names of signals.

use nix::sys::signal::Signal;

/// `SIGSEGV`, or `signal 40` for one that has no name.
pub fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |it| it.as_str().into())
}
