//! A process cannot move into a PID namespace; only its children are there. So the one that acctrace
//! has started stays outside and stands for the helper: each ends as the other does.

use std::{io, os::fd::AsFd as _};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{prctl, signal::Signal},
};

use super::sys;

/// Returns only in the child. A later change of credentials would undo its tie to the parent.
pub(super) fn fork() -> io::Result<()> {
    let (parent_lives, lifeline) = io::pipe()?;
    if let Some(child) = sys::fork()? {
        // acctrace sees the helper's end by the end of its socket and its output.
        sys::close_standard_streams();
        sys::end_like(child);
    }
    drop(lifeline);
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    match poll(&mut [PollFd::new(parent_lives.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)? {
        0 => Ok(()),
        _ => Err(io::ErrorKind::BrokenPipe.into()),
    }
}
