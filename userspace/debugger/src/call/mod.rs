//! Calls a function in a stopped thread, in a way that undoes itself.
//!
//! The thread's whole state goes on its own stack as a signal frame, and the function returns into
//! `rt_sigreturn`. So the thread gets back to where it was even if acctrace is killed mid-call.

mod frame;
mod seccomp;
mod stack;
mod trampoline;

use std::time::{Duration, Instant};

use acctrace_model::naming::{Argument, Returned};
use acctrace_symbols::{AddressSpace, Process};
use nix::sys::signal::Signal;

use self::{
    frame::{Frame, Saved},
    stack::Stack,
};
use crate::{
    sys,
    tracee::{State, Tracee},
};

/// Long enough to wait out a driver lock. Breaking off a call that waits is the last resort.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Signals that code raises against itself. Blocking one would make the kernel reset its handler.
const FAULTS: [i32; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGABRT,
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("cannot be called: {0}")]
    Refused(&'static str),
    #[error("did not return within {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("crashed with {}, which was undone", Signal::try_from(*.0).map_or("a signal", Signal::as_str))]
    Fault(i32),
    #[error("was cut off: {0}")]
    Lost(#[from] nix::Error),
}

pub(crate) struct Caller<'a> {
    pub(crate) tracee: &'a mut Tracee,
    pub(crate) space: &'a AddressSpace,
    /// Waits a moment, given how long it has waited already, and meanwhile serves other threads.
    pub(crate) idle: &'a mut dyn FnMut(Duration),
}

impl Caller<'_> {
    pub(crate) fn call(
        &mut self,
        function: u64,
        arguments: &[Argument],
        scratch_bytes: u64,
    ) -> Result<Returned, CallError> {
        let tid = self.tracee.tid;
        self.check_thread()?;
        let saved = Saved::of(tid)?;
        let way_back = trampoline::install(tid, self.space, function)?;
        let frame = Frame::new(&saved, way_back, scratch_bytes);
        let stack = Stack::write(self.tracee, self.space, &saved.registers, &frame)?;

        let mut registers = saved.registers;
        (registers.rip, registers.rsp, registers.rax) = (function, frame.start, 0);
        let r = &mut registers;
        let slots = [&mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.rcx, &mut r.r8, &mut r.r9];
        for (slot, argument) in slots.into_iter().zip(arguments) {
            *slot = match argument {
                Argument::Value(value) => *value,
                Argument::Scratch => frame.scratch,
            };
        }
        // From here on the frame undoes everything, the mask included.
        sys::set_registers(tid, registers)?;
        sys::set_signal_mask(tid, !FAULTS.iter().fold(0, |mask, signal| mask | 1 << (signal - 1)))?;
        let value = self.run(&saved, &stack, trampoline::after_system_call(way_back))?;
        Ok(Returned { value, scratch: frame.scratch })
    }

    fn check_thread(&self) -> Result<(), CallError> {
        let status = Process(self.tracee.tid).status().map_err(|_| nix::Error::ESRCH)?;
        let has_shadow_stack =
            status.field("x86_Thread_features").is_some_and(|f| f.contains("shstk"));
        Err(CallError::Refused(
            if !matches!(self.tracee.state, State::Stopped | State::AtSystemCall) {
                "the thread is not stopped"
            } else if has_shadow_stack {
                "the thread has a shadow stack"
            } else if status.number("Seccomp") == Some(2)
                && seccomp::forbids_sigreturn(self.tracee.tid)
            {
                "the thread's seccomp filter forbids rt_sigreturn"
            } else {
                return Ok(());
            },
        ))
    }

    /// Returns with the thread stopped in its saved state, unless it has died or will not stop.
    fn run(&mut self, saved: &Saved, stack: &Stack, sigreturn_at: u64) -> Result<u64, CallError> {
        let tid = self.tracee.tid;
        let deadline = Instant::now() + TIME_LIMIT;
        let (mut in_system_call, mut result) = (false, None);
        loop {
            self.tracee.run_to_system_call()?;
            let state = self.next_stop(stack, deadline)?;
            if state == State::AtSystemCall {
                in_system_call = !in_system_call;
                if let Some(value) = result {
                    return Ok(value);
                }
                let registers = sys::registers(tid)?;
                result = (in_system_call && registers.rip == sigreturn_at).then_some(registers.rdi);
            }
            if let State::AtSignal(signal) = state
                && raised_by_thread(tid, signal)?
            {
                saved.restore(tid)?;
                self.tracee.suppress_signal()?;
                self.next_stop(stack, Instant::now())?;
                return Err(CallError::Fault(signal));
            }
            // Rewinding at a system call's entry would show seccomp a call that it does not know.
            if Instant::now() >= deadline && !in_system_call {
                saved.restore(tid)?;
                return Err(CallError::TimedOut);
            }
        }
    }

    /// Waits for a stop, and forces one at `deadline`.
    fn next_stop(&mut self, stack: &Stack, deadline: Instant) -> Result<State, CallError> {
        let (started, mut interrupted) = (Instant::now(), None);
        loop {
            match self.tracee.poll() {
                // After an exec, a stop under this id is that of another program.
                _ if !stack.exists() => return Err(nix::Error::ESRCH.into()),
                State::Running => (self.idle)(started.elapsed()),
                State::Gone => return Err(nix::Error::ESRCH.into()),
                state => return Ok(state),
            }
            let now = Instant::now();
            match interrupted {
                None if now >= deadline => {
                    sys::interrupt(self.tracee.tid)?;
                    interrupted = Some(now);
                }
                // Stuck in the kernel. Its frame takes it back whenever the call ends.
                Some(at) if now >= at + TIME_LIMIT => return Err(CallError::TimedOut),
                _ => {}
            }
        }
    }
}

fn raised_by_thread(tid: u32, signal: i32) -> nix::Result<bool> {
    let code = sys::signal_code(tid)?;
    Ok(FAULTS.contains(&signal) && (code > 0 || code == libc::SI_TKILL))
}
