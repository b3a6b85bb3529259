//! Running acctrace again, for a job that needs a process of its own.

use std::process::Command;

/// The same program, even if its file has been replaced since.
pub(crate) fn own_command() -> Command {
    Command::new("/proc/self/exe")
}
