//! One thread under ptrace.

use acctrace_model::text::Safe;
use acctrace_symbols::Process;
use nix::errno::Errno;

use crate::{
    blocked,
    sys::{self, WaitStatus},
};

/// The kernel's own code for "restart, unless a signal handler runs".
const ERESTARTNOHAND: i64 = 514;

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    #[error("there is no process {0}; check the pid with 'ps' or 'pgrep NAME'")]
    NoProcess(u32),
    #[error(
        "process {pid} is held by another debugger, {} (pid {holder}); detach that one first",
        Safe(name)
    )]
    Held { pid: u32, holder: u32, name: String },
    #[error(
        "not permitted to trace process {0}; run acctrace as root, with sudo, \
         and check that kernel.yama.ptrace_scope is below 3"
    )]
    NotPermitted(u32),
}

/// Finds what would keep `pid` from being stopped, without touching it.
pub fn check_attachable(pid: u32) -> Result<(), AttachError> {
    let threads = Process(pid).threads().map_err(|_| AttachError::NoProcess(pid))?;
    if let Some(held) = threads.into_iter().find_map(|tid| holder_of(pid, tid)) {
        return Err(held);
    }
    // Opening this file takes the same permission as attaching.
    match std::fs::File::open(Process(pid).entry("mem")) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Err(AttachError::NotPermitted(pid))
        }
        _ => Ok(()),
    }
}

fn holder_of(pid: u32, tid: u32) -> Option<AttachError> {
    let thread = Process(tid).status().ok()?.tracer()?;
    let holder = thread.status().ok().and_then(|status| status.number("Tgid")).unwrap_or(thread.0);
    Some(AttachError::Held { pid, holder, name: Process(holder).name() })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Asked to stop, or resumed for a call.
    Running,
    /// Stopped by our request or by job control.
    Stopped,
    AtSystemCall,
    /// About to receive this signal.
    AtSignal(i32),
    Gone,
}

pub(crate) struct Tracee {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) state: State,
}

impl Tracee {
    /// Attaches and asks for a stop. No signal is involved, so the process's parent sees nothing.
    pub(crate) fn seize(pid: u32, tid: u32) -> Result<Self, AttachError> {
        match sys::seize(tid) {
            Ok(()) => {
                // This fails only for a thread that is dying, which `poll` then reports.
                let _ = sys::interrupt(tid);
                Ok(Self { pid, tid, state: State::Running })
            }
            Err(Errno::EPERM) if Process(tid).is_live() => {
                Err(holder_of(pid, tid).unwrap_or(AttachError::NotPermitted(pid)))
            }
            Err(_) => Err(AttachError::NoProcess(tid)),
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        !matches!(self.state, State::Running | State::Gone)
    }

    pub(crate) fn poll(&mut self) -> State {
        match sys::peek_status(self.tid) {
            Ok(WaitStatus::Running) if self.was_replaced() => self.state = State::Gone,
            Ok(WaitStatus::Running) => self.state = State::Running,
            Ok(WaitStatus::Stopped(status)) if self.state == State::Running => self.on_stop(status),
            Ok(WaitStatus::Stopped(_)) => {}
            Ok(WaitStatus::Exited) => {
                // Reaping our own child here would take its exit status from whoever started it.
                if !self.is_our_child() {
                    let _ = sys::reap(self.tid);
                }
                self.state = State::Gone;
            }
            Err(_) => self.state = State::Gone,
        }
        self.state
    }

    /// An exec by another thread takes over the main thread's id. If the process is our child, the
    /// id can still be waited for.
    fn was_replaced(&self) -> bool {
        self.tid == self.pid
            && Process(self.tid).status().is_ok_and(|status| status.tracer().is_none())
    }

    fn is_our_child(&self) -> bool {
        let parent = || Process(self.pid).status().ok()?.number("PPid");
        self.tid == self.pid && parent() == Some(std::process::id())
    }

    fn on_stop(&mut self, status: i32) {
        let (signal, is_event) = (status & 0xff, status >> 8 != 0);
        self.state = match signal {
            _ if is_event => State::Stopped,
            _ if signal == libc::SIGTRAP | 0x80 => State::AtSystemCall,
            _ => State::AtSignal(signal),
        };
        let by_job_control = is_event && signal != libc::SIGTRAP;
        if !by_job_control && self.state != State::AtSystemCall {
            self.hide_interruption();
        }
    }

    /// Makes a system call that our stop broke off start again when the thread goes on.
    fn hide_interruption(&self) {
        if let Ok(mut registers) = sys::registers(self.tid)
            && registers.rax as i64 == -i64::from(libc::EINTR)
            && blocked::fails_when_stopped(registers.orig_rax as i64)
        {
            registers.rax = -ERESTARTNOHAND as u64;
            let _ = sys::set_registers(self.tid, registers);
        }
    }

    /// Forgets the signal at which the thread is stopped.
    pub(crate) fn suppress_signal(&mut self) -> nix::Result<()> {
        // The interrupt stops it again before any instruction runs. Resuming is what drops the
        // signal for good; until then the kernel would deliver it if we died.
        sys::interrupt(self.tid)?;
        self.state = State::Stopped;
        self.run_to_system_call()
    }

    fn signal_to_deliver(&self) -> i32 {
        if let State::AtSignal(signal) = self.state { signal } else { 0 }
    }

    pub(crate) fn run_to_system_call(&mut self) -> nix::Result<()> {
        sys::run_to_system_call(self.tid, self.signal_to_deliver())?;
        self.state = State::Running;
        Ok(())
    }

    /// False while the thread must still be polled: only a stopped one can be detached.
    pub(crate) fn try_detach(&mut self) -> bool {
        self.is_stopped() && sys::detach(self.tid, self.signal_to_deliver()).is_ok()
    }
}
