//! What the helper's own process needs before it loads the vendor's library.

use std::{
    ffi::OsStr,
    io::{self, Read as _},
    os::{fd::AsRawFd as _, unix::process::ExitStatusExt as _},
    process::ExitStatus,
};

const TRIAL_SECONDS: u32 = 8;
const MAX_OUTPUT_BYTES: u64 = 1 << 16;

/// How some work has ended in a child process.
pub(crate) struct Trial {
    pub(crate) status: ExitStatus,
    /// What the work has returned.
    pub(crate) answer: String,
    pub(crate) printed: String,
}

/// Does `work` in a process of its own, which may crash or hang.
pub(crate) fn try_apart(work: impl FnOnce() -> String) -> io::Result<Trial> {
    let ((answers, mut answer), (printed, print)) = (io::pipe()?, io::pipe()?);
    // SAFETY: the helper's other threads wait on a socket and a channel, and hold no lock that the
    // child takes. The C library keeps its allocator and loader usable across a fork.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: the calls take no pointer but to the limit, and the child never returns.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setpgid(0, 0);
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(TRIAL_SECONDS);
            // It must not keep acctrace's socket open as its input, nor wait for a reader.
            libc::fcntl(print.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
            for standard in 0..=libc::STDERR_FILENO {
                libc::dup2(print.as_raw_fd(), standard);
            }
            let text = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            let written = text.map(|text| io::Write::write_all(&mut answer, text.as_bytes()));
            libc::_exit(i32::from(!matches!(written, Ok(Ok(())))))
        }
    } else if child < 0 {
        return Err(io::Error::last_os_error());
    }
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return Err(io::Error::last_os_error());
        }
    }
    // Something that the library has started may keep the pipes open.
    let rest_of = |pipe: io::PipeReader| {
        let mut bytes = Vec::new();
        // SAFETY: the call takes no pointers.
        unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into()
    };
    let status = ExitStatus::from_raw(status);
    Ok(Trial { status, answer: rest_of(answers), printed: rest_of(printed) })
}

/// Only before the vendor's library is loaded. Neither part may hold a NUL, nor the name an `=`.
pub(crate) fn set_variable(name: &str, value: &OsStr) {
    // SAFETY: the helper's only other thread reads a socket, and never the environment.
    unsafe { std::env::set_var(name, value) }
}
