//! Signal numbers. lldb takes Linux's, and gdb has its own.

use nix::sys::signal::Signal::{self, *};

use super::client::Client;

/// Those that gdb numbers differently.
const IN_GDB: [(Signal, u8); 12] = [
    (SIGBUS, 10),
    (SIGUSR1, 30),
    (SIGUSR2, 31),
    (SIGSTKFLT, 143),
    (SIGCHLD, 20),
    (SIGCONT, 19),
    (SIGSTOP, 17),
    (SIGTSTP, 18),
    (SIGURG, 16),
    (SIGIO, 23),
    (SIGPWR, 32),
    (SIGSYS, 12),
];

pub(super) fn by_name(name: &str) -> Option<u8> {
    name.parse::<Signal>().ok().map(|signal| signal as u8)
}

impl Client {
    pub(super) fn signal_number(&self, in_linux: u8) -> u8 {
        let other = IN_GDB.iter().find(|each| !self.is_lldb && each.0 as u8 == in_linux);
        other.map_or(in_linux, |each| each.1)
    }

    pub(super) fn signal_named(&self, number: u8) -> Option<Signal> {
        Signal::iterator().find(|signal| self.signal_number(*signal as u8) == number)
    }
}
