//! The unsafe calls that start a helper. The process has one thread.
#![allow(unsafe_code)]

use std::{
    fs,
    os::{
        fd::{AsRawFd as _, BorrowedFd, FromRawFd as _, OwnedFd, RawFd},
        unix::process::CommandExt as _,
    },
    process::Command,
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::{
        prctl,
        signal::{SigSet, Signal},
    },
    unistd::{self, Pid},
};

const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

/// Only this command inherits it, under the number that is returned.
pub(super) fn hand_down(command: &mut Command, descriptor: OwnedFd) -> RawFd {
    let number = descriptor.as_raw_fd();
    let keep = move || Ok(fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?);
    // SAFETY: fcntl may be called between fork and exec.
    unsafe { command.pre_exec(keep) };
    number
}

/// Gives up the terminal, the keys and all but the standard descriptors and `kept`. It comes before
/// anything is opened. SIGPIPE stays ignored, so a helper that talks to a dead acctrace can detach.
pub(super) fn leave_parent_behind(kept: Option<RawFd>) -> std::io::Result<Option<OwnedFd>> {
    // SAFETY: the call takes no pointers.
    let is_open = |it: &RawFd| unsafe { libc::fcntl(*it, libc::F_GETFD) } >= 0;
    let kept = kept.filter(|it| *it > libc::STDERR_FILENO).filter(is_open);
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<RawFd>().ok();
    let open: Vec<_> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).collect();
    for descriptor in open.into_iter().filter(|it| *it > libc::STDERR_FILENO && kept != Some(*it)) {
        // SAFETY: nothing in this process owns it.
        unsafe { libc::close(descriptor) };
    }
    // SAFETY: a null name asks for a new keyring. A kernel that refuses has none to hand on.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0usize) };
    crate::sys::reset_signal(Signal::SIGCHLD);
    SigSet::empty().thread_set_mask()?;
    if unistd::getsid(None)? != Pid::this() {
        // The leader of a group cannot start a session.
        let _ = unistd::getpgid(Some(Pid::parent())).map(|to| unistd::setpgid(Pid::this(), to));
        // Under nsenter the parent's group has no id here. It then keeps its own, without the terminal.
        if unistd::setsid().is_err()
            && let Ok(terminal) = fs::File::open("/dev/tty")
        {
            // SAFETY: the request takes no argument.
            nix::errno::Errno::result(unsafe {
                libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(&terminal), libc::TIOCNOTTY)
            })?;
        }
    }
    // SAFETY: it is open, and nothing else in this process owns it.
    Ok(kept.map(|it| unsafe { OwnedFd::from_raw_fd(it) }))
}

/// A signal to a whole service or terminal ends acctrace, and the helper then has to detach.
pub(super) fn outlast_polite_signals() {
    extern "C" fn ignore(_: libc::c_int) {}
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler does nothing. Unlike SIG_IGN, it does not pass to other programs.
        unsafe { libc::signal(signal, ignore as *const () as libc::sighandler_t) };
    }
}

pub(super) fn enter_namespace(namespace: BorrowedFd) -> nix::Result<()> {
    // SAFETY: the call takes no pointers.
    Errno::result(unsafe { libc::setns(namespace.as_raw_fd(), 0) }).map(drop)
}

pub(super) fn permitted_capabilities() -> nix::Result<u64> {
    let (mut header, mut halves) = ([CAPABILITY_VERSION_3, 0], [[0u32; 3]; 2]);
    // SAFETY: both have the layout of that version, and outlive the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &mut header, &mut halves) })?;
    Ok(u64::from(halves[0][1]) | u64::from(halves[1][1]) << 32)
}

/// `held` become the effective and the permitted ones.
pub(super) fn set_capabilities(held: u64, inheritable: u64) -> nix::Result<()> {
    let halves = [0, 32].map(|shift| [held, held, inheritable].map(|set| (set >> shift) as u32));
    let mut header = [CAPABILITY_VERSION_3, 0];
    // SAFETY: both have the layout of that version, and outlive the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &mut header, &halves) }).map(drop)
}

pub(super) fn drop_from_bounding_set(capability: u64) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0u64, 0u64, 0u64) };
}

pub(super) fn raise_ambient(capability: u64) {
    let raise = libc::PR_CAP_AMBIENT_RAISE as u64;
    // SAFETY: the call takes no pointers.
    unsafe { libc::prctl(libc::PR_CAP_AMBIENT, raise, capability, 0u64, 0u64) };
}

/// `None` in the child.
pub(super) fn fork() -> nix::Result<Option<Pid>> {
    // SAFETY: with one thread, the child inherits no lock in a held state.
    Ok(match unsafe { unistd::fork() }? {
        unistd::ForkResult::Parent { child } => Some(child),
        unistd::ForkResult::Child => None,
    })
}

pub(super) fn close_standard_streams() {
    for descriptor in 0..=libc::STDERR_FILENO {
        // SAFETY: the caller only waits from here on.
        unsafe { libc::close(descriptor) };
    }
}

/// Waits for the child, and ends with its status or by its signal. nix cannot name every signal.
pub(super) fn end_like(child: Pid) -> ! {
    let mut status = 0;
    // SAFETY: `status` outlives the call, and nothing needs cleaning up.
    unsafe {
        while libc::waitpid(child.as_raw(), &mut status, 0) < 0 && Errno::last() == Errno::EINTR {}
        if libc::WIFSIGNALED(status) {
            // The helper's core is the one that tells something.
            let _ = prctl::set_dumpable(false);
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::raise(libc::WTERMSIG(status));
        }
        libc::_exit(libc::WEXITSTATUS(status))
    }
}
