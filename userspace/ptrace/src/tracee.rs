//! One thread under ptrace.

use std::time::{Duration, Instant};

use acctrace_symbols::Process;
use nix::errno::Errno;

use crate::{
    AttachError, Registers,
    attach::holder_of,
    blocked,
    sys::{self, Run},
};

/// The kernel's own code for "restart, unless a signal handler runs".
const ERESTARTNOHAND: i64 = 514;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    Stopped,
    /// Stopped by job control, which outlasts our own stops.
    Suspended,
    AtSystemCall,
    /// About to receive this signal.
    AtSignal(i32),
}

pub(crate) struct Tracee {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) state: State,
    /// It has been asked to stop since it last ran.
    pub(crate) is_interrupted: bool,
    /// The processor's trace flag is set in it.
    pub(crate) is_stepping: bool,
    /// When a wait with a timeout was first started again, and when last.
    restarted: Option<(Instant, Instant)>,
}

impl Tracee {
    /// For a thread that the kernel has attached for us.
    pub(crate) fn new(pid: u32, tid: u32, state: State) -> Self {
        Self { pid, tid, state, is_interrupted: false, is_stepping: false, restarted: None }
    }

    /// Attaches without a stop. No signal is involved, so the process's parent sees nothing.
    pub(crate) fn seize(pid: u32, tid: u32) -> Result<Self, AttachError> {
        let tracer = || Process(tid).status().ok()?.tracer();
        let is_ours = || tracer() == Some(Process(nix::unistd::gettid().as_raw() as u32));
        match crate::undertaker::seize(pid, tid) {
            Ok(()) => {}
            // One of our threads has just made it. A new process has its parent's traps, which
            // only the parent's report takes out, so until then it must not be held and let go.
            Err(Errno::EPERM) if is_ours() && pid == tid => {
                return Err(AttachError::NoProcess(tid));
            }
            Err(Errno::EPERM) if is_ours() => {}
            Err(Errno::EPERM) if Process(tid).is_live() => {
                return Err(holder_of(pid, tid).unwrap_or(AttachError::NotPermitted(pid)));
            }
            Err(_) => return Err(AttachError::NoProcess(tid)),
        }
        Ok(Self::new(pid, tid, State::Running))
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.state != State::Running
    }

    /// This fails only for a thread that is dying, which a wait then reports.
    pub(crate) fn interrupt(&mut self) {
        if !self.is_stopped() && !std::mem::replace(&mut self.is_interrupted, true) {
            let _ = sys::interrupt(self.tid);
        }
    }

    /// An exec by an untraced thread takes over the main thread's id. If the process is our child,
    /// the id can still be waited for.
    pub(crate) fn was_replaced(&self) -> bool {
        self.tid == self.pid
            && Process(self.tid).status().is_ok_and(|status| status.tracer().is_none())
    }

    pub(crate) fn on_stop(&mut self, status: i32) {
        let (signal, is_event) = (status & 0xff, status >> 8 != 0);
        self.is_interrupted = false;
        self.state = match signal {
            libc::SIGTRAP if is_event => State::Stopped,
            _ if is_event => State::Suspended,
            _ if signal == libc::SIGTRAP | 0x80 => State::AtSystemCall,
            _ => State::AtSignal(signal),
        };
        // A signal stop that was consumed loses its signal if the tracer dies.
        if self.signal_to_deliver() == 0 {
            sys::consume_stop(self.tid);
        }
        if matches!(self.state, State::Stopped | State::AtSignal(_)) {
            self.hide_interruption();
        }
    }

    /// Makes a system call that our stop broke off start again when the thread goes on.
    fn hide_interruption(&mut self) {
        if let Ok(mut registers) = sys::registers(self.tid)
            && registers.rax as i64 == -i64::from(libc::EINTR)
            && blocked::fails_when_stopped(registers.orig_rax as i64)
        {
            registers.rax = if self.has_timed_out(&registers) { 0 } else { -ERESTARTNOHAND as u64 };
            let _ = sys::set_registers(self.tid, registers);
        }
    }

    /// Each restart begins the timeout afresh. Even ignored signals wake a traced thread, so a
    /// stream of them would keep an event loop from its timers.
    fn has_timed_out(&mut self, registers: &Registers) -> bool {
        let is_epoll =
            [libc::SYS_epoll_wait, libc::SYS_epoll_pwait].contains(&(registers.orig_rax as i64));
        let milliseconds = u64::try_from(registers.r10 as i32).ok().filter(|_| is_epoll);
        let (Some(timeout), State::AtSignal(_)) =
            (milliseconds.map(Duration::from_millis), self.state)
        else {
            return false;
        };
        let earlier = self.restarted.filter(|(_, last)| last.elapsed() < timeout);
        let first = earlier.map_or_else(Instant::now, |(first, _)| first);
        self.restarted = (first.elapsed() < timeout).then(|| (first, Instant::now()));
        self.restarted.is_none()
    }

    /// Forgets the signal at which the thread is stopped, even if the tracer dies now.
    pub(crate) fn suppress_signal(&mut self) {
        sys::consume_stop(self.tid);
        self.state = State::Stopped;
    }

    /// Resumes the thread, which stops again before it has run any instruction. That clears its
    /// trace flag, and makes it report a job-control stop anew.
    pub(crate) fn stop_anew(&mut self) {
        let _ = sys::interrupt(self.tid);
        self.run(Run::Freely);
        self.is_interrupted = true;
    }

    fn signal_to_deliver(&self) -> i32 {
        if let State::AtSignal(signal) = self.state { signal } else { 0 }
    }

    /// As with `interrupt`, a failure shows at the next wait.
    pub(crate) fn run(&mut self, how: Run) {
        let _ = sys::resume(self.tid, how, self.signal_to_deliver());
        self.state = State::Running;
        if how != Run::WhenContinued {
            self.is_stepping = how == Run::OneInstruction;
        }
    }

    /// False for a thread that was killed at its stop, and has yet to be waited for.
    pub(crate) fn detach(&mut self) -> bool {
        let is_detached = sys::detach(self.tid, self.signal_to_deliver()).is_ok();
        (self.state, self.is_interrupted) = (State::Running, true);
        is_detached
    }
}
