//! The unsafe calls of the servers.
#![allow(unsafe_code)]

use nix::{libc, sys::signal::Signal};

pub(crate) fn signal_thread(pid: u32, tid: u32, signal: Signal) -> nix::Result<()> {
    // SAFETY: the call takes no pointers.
    nix::errno::Errno::result(unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, signal as i32) })
        .map(drop)
}
