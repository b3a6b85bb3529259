//! Calls a function in a stopped thread, in a way that undoes itself.
//!
//! The thread's whole state goes on its own stack as a signal frame, and the function returns into
//! `rt_sigreturn`. So the thread gets back to where it was even if its tracer is killed mid-call.

mod frame;
mod park;
mod restart;
mod seccomp;
mod stack;
mod trampoline;

use std::time::{Duration, Instant};

use acctrace_symbols::{AddressSpace, Process, signal_name};
use serde::{Deserialize, Serialize};

use self::frame::{Frame, REGISTER_ARGUMENTS, STACK_ARGUMENTS, Saved};
pub use self::park::Parking;
pub(crate) use self::{
    park::{Parked, park},
    trampoline::padding_in,
};
use crate::{
    sys,
    tracee::{State, Tracee},
};

/// Long enough to wait out a driver lock. Breaking off a call that waits is the last resort.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub(crate) const STOP_IS_OVER: &str = "the stop is over";

/// Signals that code raises against itself. Blocking one would make the kernel reset its handler.
pub(crate) const FAULTS: [i32; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGABRT,
];

pub(crate) fn signal_bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Keeps back every signal that can wait.
pub(crate) fn block_signals(tid: u32) -> nix::Result<()> {
    sys::set_signal_mask(tid, !FAULTS.into_iter().map(signal_bit).sum::<u64>())
}

pub(crate) fn has_shadow_stack(tid: u32) -> bool {
    let status = Process(tid).status();
    status.is_ok_and(|status| {
        status.field("x86_Thread_features").is_some_and(|f| f.contains("shstk"))
    })
}

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
pub enum CallError {
    #[error("cannot be called: {0}")]
    Refused(String),
    #[error("did not return within {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("crashed with {}, which was undone", signal_name(*.0))]
    Fault(i32),
    #[error("was cut off: the thread is gone")]
    Lost,
}

impl CallError {
    pub(crate) fn refused(reason: &str) -> Self {
        Self::Refused(reason.into())
    }
}

impl From<nix::Error> for CallError {
    fn from(_: nix::Error) -> Self {
        Self::Lost
    }
}

/// The function's result, and the address of the scratch memory.
pub(crate) type Outcome = Result<(u64, u64), CallError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A small look-up beside running threads, with this much scratch memory. It is broken off
    /// when its time is up.
    Query { scratch_bytes: u64 },
    /// Real work in a stop. It may hold locks while it waits, so it is never broken off.
    InStop,
}

/// A call in progress. Its thread is to be run from one system call to the next.
pub(crate) struct Call {
    pub(crate) kind: Kind,
    pub(crate) started: Instant,
    saved: Saved,
    scratch: u64,
    sigreturn_at: u64,
    in_system_call: bool,
    result: Option<u64>,
}

impl Call {
    pub(crate) fn begin(
        tracee: &Tracee,
        space: &AddressSpace,
        function: u64,
        arguments: &[Option<u64>],
        kind: Kind,
    ) -> Result<Self, CallError> {
        let tid = tracee.tid;
        if matches!(tracee.state, State::Running | State::AtSignal(_)) {
            return Err(CallError::refused("the thread is not stopped"));
        }
        check_thread(tid)?;
        let mut saved = Saved::of(tid)?;
        if arguments.len() > REGISTER_ARGUMENTS + STACK_ARGUMENTS {
            return Err(CallError::refused("it has more than 16 arguments"));
        }
        if kind == Kind::InStop && saved.registers.is_in_system_call() {
            let rewound = restart::rewound(tid, saved.registers);
            saved.registers =
                rewound.filter(|_| tracee.state != State::AtSystemCall).ok_or_else(|| {
                    CallError::refused("the thread is in a system call that cannot be made again")
                })?;
        }
        let (scratch_bytes, callee_bytes) = match kind {
            Kind::Query { scratch_bytes } => (scratch_bytes, 4 << 10),
            Kind::InStop => (0, 64 << 10),
        };
        let way_back = trampoline::install(tid, space, function)?;
        let frame = Frame::new(&saved, way_back, arguments, scratch_bytes);
        stack::write(tracee, space, &saved.registers, &frame, callee_bytes)?;

        let mut registers = saved.registers;
        (registers.rip, registers.rsp, registers.rax) = (function, frame.start, 0);
        let r = &mut registers;
        let slots = [&mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.rcx, &mut r.r8, &mut r.r9];
        for (slot, argument) in slots.into_iter().zip(arguments) {
            *slot = argument.unwrap_or(frame.scratch);
        }
        // From here on the frame undoes everything, the mask included.
        sys::set_registers(tid, registers)?;
        block_signals(tid)?;
        Ok(Self {
            kind,
            started: Instant::now(),
            saved,
            scratch: frame.scratch,
            sigreturn_at: way_back,
            in_system_call: false,
            result: None,
        })
    }

    /// With an outcome, the thread is back in its saved state.
    pub(crate) fn on_stop(&mut self, tracee: &mut Tracee) -> Option<Outcome> {
        self.look_at(tracee).transpose().map(|value| Ok((value?, self.scratch)))
    }

    fn look_at(&mut self, tracee: &mut Tracee) -> Result<Option<u64>, CallError> {
        let tid = tracee.tid;
        if tracee.state == State::AtSystemCall {
            self.in_system_call = !self.in_system_call;
            if self.result.is_some() {
                return Ok(self.result);
            }
            let registers = sys::registers(tid)?;
            let is_back = self.in_system_call && registers.rip == self.sigreturn_at;
            self.result = is_back.then_some(registers.rdi);
        }
        if let State::AtSignal(signal) = tracee.state
            && raised_by_thread(tid, signal)?
        {
            self.saved.restore(tid)?;
            tracee.suppress_signal();
            return Err(CallError::Fault(signal));
        }
        // Rewinding at a system call's entry would show seccomp a call that it does not know.
        if self.lateness().is_some() && !self.in_system_call {
            self.saved.restore(tid)?;
            return Err(CallError::TimedOut);
        }
        Ok(None)
    }

    fn lateness(&self) -> Option<Duration> {
        self.started.elapsed().checked_sub(TIME_LIMIT).filter(|_| self.kind != Kind::InStop)
    }

    /// Forces a stop when the time is up. With an outcome, the thread is stuck in the kernel, and
    /// its frame takes it back whenever the call ends.
    pub(crate) fn while_running(&self, tracee: &mut Tracee) -> Option<Outcome> {
        let late = self.lateness()?;
        tracee.interrupt();
        (late >= TIME_LIMIT).then_some(Err(CallError::TimedOut))
    }
}

/// Whether a signal frame can take it back.
fn check_thread(tid: u32) -> Result<(), CallError> {
    Err(CallError::refused(if has_shadow_stack(tid) {
        "the thread has a shadow stack"
    } else if seccomp::forbids(tid, libc::SYS_rt_sigreturn) {
        "the thread's seccomp filter forbids rt_sigreturn"
    } else {
        return Ok(());
    }))
}

fn raised_by_thread(tid: u32, signal: i32) -> nix::Result<bool> {
    let code = sys::signal_code(tid)?;
    Ok(FAULTS.contains(&signal) && (code > 0 || code == libc::SI_TKILL))
}
