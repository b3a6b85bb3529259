//! The unsafe calls of the command.
#![allow(unsafe_code)]

use std::{
    os::{fd::AsRawFd as _, unix::process::CommandExt as _},
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use nix::{
    sys::signal::{SigHandler, Signal, signal},
    unistd::{ForkResult, Gid, Pid, Uid, setgid, setgroups, setuid},
};

/// Runs `child` in a new process, which exits with what it returns. Only a program that has
/// started no thread may do this, so it is checked.
pub(crate) fn fork(child: impl FnOnce() -> i32) -> nix::Result<Pid> {
    let threads = acctrace_symbols::Process::own().threads();
    assert!(threads.map_or(true, |threads| threads.len() <= 1), "fork after a thread was started");
    // SAFETY: with one thread, the child inherits no lock in a held state.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        // SAFETY: exiting at once keeps the child out of the parent's clean-up.
        ForkResult::Child => unsafe { libc::_exit(child()) },
    }
}

/// Where Yama restricts ptrace, lets the parent and its descendants trace this process.
pub(crate) fn let_parent_trace() {
    let parent = nix::unistd::getppid().as_raw() as libc::c_ulong;
    // SAFETY: the call takes no pointers. Without Yama it fails, and is not needed.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, parent, 0u64, 0u64, 0u64) };
}

/// The status of a child that has ended, as a shell reports it. nix cannot name every signal.
pub(crate) fn try_reap(child: Pid) -> Option<u8> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    if unsafe { libc::waitpid(child.as_raw(), &mut status, libc::WNOHANG) } <= 0 {
        return None;
    }
    let killed = || libc::WIFSIGNALED(status).then(|| 128 + libc::WTERMSIG(status) as u8);
    libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status) as u8).or_else(killed)
}

/// Gives a signal its default action, and returns whether it was ignored.
pub(crate) fn reset_signal(which: Signal) -> bool {
    // SAFETY: no handler is installed.
    matches!(unsafe { signal(which, SigHandler::SigDfl) }, Ok(SigHandler::SigIgn))
}

pub(crate) fn ignore_signal(which: Signal) {
    // SAFETY: no handler is installed.
    let _ = unsafe { signal(which, SigHandler::SigIgn) };
}

/// Whether this program is set-uid, or has file capabilities.
pub(crate) fn has_gained_privileges() -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Makes an open descriptor refer to /dev/null.
pub(crate) fn point_at_null(descriptor: i32) {
    if let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") {
        // SAFETY: the number stays open, so its owner can go on using and closing it.
        unsafe { libc::dup2(null.as_raw_fd(), descriptor) };
    }
}

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's start-up code, which ignores SIGPIPE without telling how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_PIPE_DISPOSITION: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(reset_signal(Signal::SIGPIPE), Relaxed);
    }
    note
};

/// Has `command` inherit SIGPIPE as acctrace did. Services often run with it ignored.
pub(crate) fn pass_on_pipe_disposition(command: &mut Command) {
    if PIPE_WAS_IGNORED.load(Relaxed) {
        // SAFETY: the closure makes one system call.
        unsafe {
            command.pre_exec(|| {
                ignore_signal(Signal::SIGPIPE);
                Ok(())
            });
        }
    }
}

/// Lets the command inherit these descriptors, and no blocked signals.
pub(crate) fn pass_on(command: &mut Command, descriptors: Vec<std::os::fd::RawFd>) {
    let inherit = move || {
        for descriptor in &descriptors {
            // SAFETY: the call takes no pointers; for a descriptor that has been closed it fails.
            unsafe { libc::fcntl(*descriptor, libc::F_SETFD, 0) };
        }
        Ok(nix::sys::signal::SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(inherit) };
}

pub(crate) fn take_ids(command: &mut Command, user: Uid, group: Gid, groups: Vec<Gid>) {
    let take =
        move || Ok(setgroups(&groups).and_then(|()| setgid(group)).and_then(|()| setuid(user))?);
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(take) };
}

/// Gives the command a process group of its own, and that group the terminal. SIGTTOU must be blocked.
pub(crate) fn put_in_foreground(command: &mut Command, terminal: std::os::fd::RawFd) {
    // SAFETY: the closure only makes system calls, which take no pointers.
    unsafe {
        command.process_group(0).pre_exec(move || {
            libc::tcsetpgrp(terminal, libc::getpid());
            Ok(())
        })
    };
}
