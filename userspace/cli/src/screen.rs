//! What the terminal behind a descriptor, if there is one, can show.

use std::{
    env,
    ffi::OsString,
    io::IsTerminal as _,
    os::fd::{AsFd, BorrowedFd},
};

/// NO_COLOR wins over CLICOLOR_FORCE, which wins over what the descriptor is.
pub(crate) fn has_colour(descriptor: impl AsFd) -> bool {
    let is_forced = setting("CLICOLOR_FORCE").is_some_and(|value| value != "0");
    setting("NO_COLOR").is_none() && (is_forced || can_redraw(descriptor))
}

/// Whether it is a terminal that understands escape sequences.
pub(crate) fn can_redraw(descriptor: impl AsFd) -> bool {
    descriptor.as_fd().is_terminal() && setting("TERM").is_none_or(|name| name != "dumb")
}

/// In columns. Files and pipes have none, so they get whole names.
pub(crate) fn width(descriptor: impl AsFd) -> Option<usize> {
    let descriptor = Some(descriptor.as_fd()).filter(BorrowedFd::is_terminal)?;
    let measured = terminal_size::terminal_size_of(descriptor).map(|(width, _)| width.0.into());
    measured.or_else(|| setting("COLUMNS")?.to_str()?.parse().ok()).or(Some(80))
}

fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
