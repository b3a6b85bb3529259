//! What has happened to the threads that are traced.

use std::mem;

use nix::{Result, errno::Errno};

use super::ptrace::signal_info;

/// What older versions of gVisor report a stopped thread as killed by.
const STOP_MISTAKEN_FOR_SIGNAL: i32 = 0x7f;

pub(crate) enum Change {
    /// The signal, with the ptrace event in the second byte.
    Stopped(i32),
    Exited,
}

/// What has happened to this thread, or to any that the calling thread traces. Nothing is consumed.
pub(crate) fn peek(tid: Option<u32>) -> Result<Option<(u32, Change)>> {
    Ok(match wait(tid, libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT)? {
        Some((tid, Change::Stopped(status))) => {
            Some((tid, Change::Stopped(whole_status(tid, status))))
        }
        other => other,
    })
}

/// gVisor's `waitid` gives only the ptrace event, or in older versions nothing, where Linux's gives
/// the signal too. Each stop that is not for a signal has its whole status as its `si_code`.
fn whole_status(tid: u32, status: i32) -> i32 {
    let may_be_event = matches!(status, 0..=libc::PTRACE_EVENT_EXEC | libc::PTRACE_EVENT_STOP);
    let Some(Ok(info)) = may_be_event.then(|| signal_info(tid)) else { return status };
    let is_event = info.si_code > libc::SI_KERNEL && info.si_code & 0x7f == info.si_signo;
    if is_event { info.si_code } else { info.si_signo }
}

/// Newborns count too, before anything has reported them.
pub(crate) fn has_tracees() -> bool {
    peek(None).is_ok()
}

pub(crate) fn consume_stop(tid: u32) {
    let _ = wait(Some(tid), libc::WSTOPPED);
}

/// Passes an exited thread on to its real parent.
pub(crate) fn reap(tid: u32) {
    let _ = wait(Some(tid), libc::WEXITED);
}

/// As `reap`, from a thread that is not the tracer.
pub(crate) fn reap_for_other_thread(tid: u32) {
    // SAFETY: the status may be null.
    unsafe { libc::waitpid(tid as i32, std::ptr::null_mut(), libc::WNOHANG | libc::__WALL) };
}

fn wait(tid: Option<u32>, options: i32) -> Result<Option<(u32, Change)>> {
    let (kind, id) = tid.map_or((libc::P_ALL, 0), |tid| (libc::P_PID, tid));
    // SAFETY: the structure is plain data, and waitid fills the fields that are read.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let options = options | libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD;
        Errno::result(libc::waitid(kind, id, &mut info, options))?;
        let change = match info.si_code {
            libc::CLD_TRAPPED | libc::CLD_STOPPED => Change::Stopped(info.si_status()),
            libc::CLD_KILLED if info.si_status() == STOP_MISTAKEN_FOR_SIGNAL => Change::Stopped(0),
            _ => Change::Exited,
        };
        Ok((info.si_pid() != 0).then_some((info.si_pid() as u32, change)))
    }
}
