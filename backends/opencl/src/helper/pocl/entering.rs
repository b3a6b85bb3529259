//! Follows one launch from its call to the first statement of its first work-item.

use std::rc::Rc;

use acctrace_helper::{Cause, Event, HostTrap, Launch, Outcome, TrapCause};
use iced_x86::Register;

use super::{
    Pocl,
    code::Code,
    control::Verdict,
    runtime::{Command, NATIVE_LAUNCH, Runtime},
    worker::Worker,
};
use crate::API;

pub(super) enum Entering {
    /// The launching thread will either submit a command for the kernel, or return without.
    Called {
        tid: u32,
        handle: u64,
        submit: u64,
        return_address: u64,
    },
    Queued {
        address: u64,
        event: u64,
    },
    /// The workers that get other blocks than the first are held at their start.
    Running {
        id: u64,
        code: Rc<Code>,
    },
}

fn not_entered(reason: impl Into<String>) -> Verdict {
    Verdict::Report(vec![Event::NotEntered { reason: reason.into() }])
}

impl Entering {
    pub(super) fn addresses(&self, runtime: &Runtime) -> Vec<u64> {
        match self {
            Self::Called { submit, return_address, .. } => vec![*submit, *return_address],
            Self::Queued { .. } => vec![runtime.on_running, runtime.on_failure],
            Self::Running { code, .. } => {
                [code.entry()].into_iter().chain(code.beginnings()).collect()
            }
        }
    }
}

impl Pocl {
    pub(super) fn begin_entering(&self, launch: &Launch) -> Outcome<Entering> {
        if launch.api == NATIVE_LAUNCH {
            return Err(
                "a native kernel is a function of the host; set a breakpoint on it there".into()
            );
        }
        let submit = self.runtime()?.submit_function(&self.host, launch)?;
        let frames = self.host.frames(launch.tid, 2)?;
        let return_address = frames.get(1).ok_or("the caller of the launch cannot be found")?.pc;
        Ok(Entering::Called { tid: launch.tid, handle: launch.handle, submit, return_address })
    }

    /// `None` if the trap is not one of those on the way to the kernel.
    pub(super) fn judge_launch(&mut self, trap: &HostTrap) -> Outcome<Option<Verdict>> {
        let runtime = self.runtime()?;
        let is_own = |it: &mut Entering| {
            !matches!(it, Entering::Running { .. })
                && trap.cause == TrapCause::Breakpoint
                && it.addresses(&runtime).contains(&trap.pc)
        };
        let Some(entering) = self.entering.take_if(is_own) else { return Ok(None) };
        let next = self.advance_launch(entering, trap, &runtime);
        Ok(Some(next.map_or_else(not_entered, |next| {
            self.entering = Some(next);
            Verdict::Go
        })))
    }

    fn advance_launch(
        &mut self,
        now: Entering,
        trap: &HostTrap,
        runtime: &Runtime,
    ) -> Outcome<Entering> {
        let registers = self.registers_of(trap.tid)?;
        let first_argument = registers.get(Register::RDI).unwrap_or_default();
        match now {
            Entering::Called { tid, handle, submit, .. }
                if tid == trap.tid && trap.pc == submit =>
            {
                // Commands that move its buffers come first.
                let command = Command::read(&self.host, first_argument)?;
                let queued = Entering::Queued { address: first_argument, event: command.event };
                Ok(if command.handle() == handle { queued } else { now })
            }
            Entering::Called { tid, .. } if tid == trap.tid => {
                let result = registers.get(Register::RAX).unwrap_or_default() as i32;
                Err(match (result, API.error_name(result)) {
                    (0, _) => "the launch has nothing to run".into(),
                    (_, Some(name)) => format!("the launch failed with {name}"),
                    (_, None) => format!("the launch failed with error {result}"),
                })
            }
            Entering::Queued { address, event } if event == first_argument => {
                if trap.pc == runtime.on_failure {
                    return Err("an event that the launch waited for has failed".into());
                }
                let command = Command::read(&self.host, address)?;
                if command.grid().contains(&0) {
                    return Err("the launch has no work-items".into());
                }
                let code = self.codes.at(command.entry()).cloned();
                let code =
                    code.ok_or("the file with the kernel's code cannot be read from PoCL's cache")?;
                Ok(Entering::Running { id: command.id, code })
            }
            _ => Ok(now),
        }
    }

    /// `None` if the worker has nothing to do with it.
    pub(super) fn judge_arrival(&mut self, worker: &Worker) -> Option<Verdict> {
        let Some(Entering::Running { id, code }) = &self.entering else { return None };
        match worker.block {
            _ if worker.command.id != *id => None,
            [0, 0, 0] if code.beginnings().contains(&worker.pc()) => {
                (self.barred, self.entering) = (Some(code.entry()), None);
                Some(self.stop(worker, Cause::Entered))
            }
            [0, 0, 0] => Some(Verdict::Go),
            _ => Some(Verdict::Hold),
        }
    }
}
