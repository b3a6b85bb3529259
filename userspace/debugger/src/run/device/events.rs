//! What the device reports, and whether that is a reason to stop.

use acctrace_helper::{Event, HostTrap, HostWatch, Request, Resume, TrapCause};
use acctrace_model::text::Safe;
use acctrace_ptrace::{Cause, Motion, Registers};
use acctrace_symbols::signal_name;
use acctrace_values::History;

use super::{DeviceRun, Side};
use crate::{
    DeviceError, StoppedProcess,
    run::{HaltCause, Reason, Runner, State},
};

impl Runner {
    /// The helper has asked to be polled. In a stop that waits for the resume.
    pub(crate) fn on_device_woken(&mut self, history: &mut History) {
        let is_heard = |run: &&DeviceRun| matches!(self.state, State::Running) && !run.is_unshown;
        let Some(run) = self.device.as_ref().filter(is_heard) else { return };
        if run.device.can_run && !self.is_alone(Side::Host) {
            let events = run.device.link.request(&Request::Poll);
            self.on_device_events(events, history);
        }
    }

    /// Whether the helper is to hear of this trap of a host thread.
    pub(in crate::run) fn is_device_trap(&self, tid: u32, cause: &Cause, pc: u64) -> bool {
        let Some(DeviceRun { device, steered, .. }) = &self.device else { return false };
        let traps = &device.link.services.borrow().traps;
        match cause {
            Cause::CtrlC => false,
            Cause::Signal { .. } => {
                // Kernels may also run on the thread that launches them.
                device.can_run
                    && !(device.hardware.host_threads.is_empty() && traps.code.is_empty())
            }
            Cause::Watch(hits) if hits.iter().any(|hit| traps.watches.contains(hit)) => true,
            _ => steered.contains(&tid) || traps.code.contains(&pc),
        }
    }

    /// Returns whether the helper has taken the thread over. If not, the host's verdict stands.
    pub(in crate::run) fn offer_to_device(
        &mut self,
        (tid, cause, registers): (u32, &Cause, &Registers),
        history: &mut History,
    ) -> bool {
        let Some(run) = &mut self.device else { return false };
        let watch = |each: &acctrace_ptrace::Watch| HostWatch {
            address: each.address,
            bytes: each.bytes,
            reads: each.reads,
        };
        let cause = match cause {
            Cause::Breakpoint | Cause::CtrlC => TrapCause::Breakpoint,
            Cause::Step => TrapCause::Step,
            Cause::Handler => TrapCause::Handler,
            Cause::Watch(hits) => TrapCause::Watch { watches: hits.iter().map(watch).collect() },
            Cause::Signal { number, address } => {
                TrapCause::Signal { signal: signal_name(*number), address: *address }
            }
        };
        let is_signal = matches!(cause, TrapCause::Signal { .. });
        let thread = StoppedProcess::of_thread(self.pid, tid, *registers, &self.remote.warden);
        let link = run.device.link.clone();
        run.steered.remove(&tid);
        link.services.borrow_mut().waiting.insert(tid, thread);
        let events = link.request(&Request::Trapped(HostTrap { tid, pc: registers.rip, cause }));
        if is_signal && !events.as_ref().is_ok_and(|events: &Vec<Event>| !events.is_empty()) {
            let mut services = link.services.borrow_mut();
            services.orders.remove(&tid);
            return services.waiting.remove(&tid).is_none();
        }
        self.on_device_events(events, history);
        true
    }

    fn on_device_events(&mut self, events: Result<Vec<Event>, DeviceError>, history: &mut History) {
        let mut see_to = |events: Vec<Event>| {
            events.into_iter().try_for_each(|event| self.on_device_event(event, history))
        };
        if let Err(error) = events.and_then(&mut see_to) {
            return self.lose_device(&error);
        }
        let orders = self.take_device_orders();
        if let Err(error) = self.plant_host() {
            self.notes.push(format!("warning: {error}"));
        }
        for (tid, motion) in orders {
            // A step of the host may have led this thread through the helper's trap.
            let own = self.plan.as_ref().filter(|plan| plan.tid == tid && motion == Motion::Free);
            self.go(tid, own.map_or(motion, |plan| plan.motion()));
        }
    }

    fn on_device_event(&mut self, event: Event, history: &mut History) -> Result<(), DeviceError> {
        let Some(run) = &mut self.device else { return Ok(()) };
        let found = match event {
            Event::Note { text } => {
                self.notes.push(Safe(&text).to_string());
                return Ok(());
            }
            Event::Idle if self.alone.is_none() => {
                run.head_start.take_if(|_| !run.is_entering);
                return Ok(());
            }
            Event::Idle => Some((HaltCause::DeviceIdle.into(), None)),
            Event::NotEntered { .. } if !run.is_entering => return Ok(()),
            Event::NotEntered { reason } => {
                let error = format!("the launch was not entered: {}", Safe(&reason));
                Some((HaltCause::Error { error }.into(), None))
            }
            Event::LaneExited => {
                let exited = run.plan.take().map(|plan| plan.step.thread);
                exited.map(|lane| (HaltCause::LaneExited.into(), Some(lane)))
            }
            Event::CodeChanged => {
                self.read_device_code()?;
                self.set_device_traps()?;
                None
            }
            Event::Stopped(stop) => self.judge_lanes(*stop, history)?,
        };
        let until_idle = self.asks_for_idle();
        let Some(run) = &mut self.device else { return Ok(()) };
        run.device.pause();
        match found {
            // The stop that is under way will do.
            _ if run.is_unshown || !matches!(self.state, State::Running) => {}
            Some((reason, lane)) => {
                // Launches go on passing until the stop is in place.
                run.is_unshown = lane.is_some();
                self.halt(self.host_thread(), Reason { lane, ..reason });
            }
            None => {
                let step = run.plan.as_ref().map(|plan| plan.step.clone());
                run.device.resume(Resume { step, until_idle })?;
                self.links.wake();
            }
        }
        Ok(())
    }
}
