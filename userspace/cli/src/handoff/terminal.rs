//! Lends the terminal to a debugger, as a shell does to a job.

use std::{fs::File, os::fd::AsRawFd as _, process::Command};

use acctrace_symbols::Process;
use nix::{
    sys::{
        signal::{Signal, killpg},
        termios::{SetArg, Termios, tcgetattr, tcsetattr},
    },
    unistd::{getpgrp, tcgetpgrp, tcsetpgrp},
};

use crate::sys;

/// Dropping it takes the terminal back, with the settings that it had.
pub(crate) struct LentTerminal {
    terminal: File,
    settings: Termios,
    /// The command that acctrace has started, which is in our process group.
    command: Option<Process>,
}

impl LentTerminal {
    /// The debugger gets a process group of its own, so Ctrl-C at its prompt reaches no other
    /// process. `None` unless acctrace is in the foreground of a terminal.
    pub(crate) fn to(debugger: &mut Command, command: Option<u32>) -> Option<Self> {
        let terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
        let is_ours = tcgetpgrp(&terminal) == Ok(getpgrp());
        let settings = tcgetattr(&terminal).ok().filter(|_| is_ours)?;
        sys::put_in_foreground(debugger, terminal.as_raw_fd());
        Some(Self { terminal, settings, command: command.map(Process) })
    }
}

impl Drop for LentTerminal {
    fn drop(&mut self) {
        let _ = tcsetpgrp(&self.terminal, getpgrp());
        let _ = tcsetattr(&self.terminal, SetArg::TCSANOW, &self.settings);
        // A command that has touched the terminal meanwhile was suspended for that.
        let is_suspended = |command: Process| {
            let status = command.live_thread().status().ok()?;
            Some(status.state()? == 'T')
        };
        if self.command.and_then(is_suspended) == Some(true) {
            let _ = killpg(getpgrp(), Signal::SIGCONT);
        }
    }
}
