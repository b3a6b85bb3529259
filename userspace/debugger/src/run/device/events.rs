//! What the device reports, and whether that is a reason to stop.

use acctrace_helper::{
    self as helper, Event, HostTrap, HostWatch, Request, Resume, Stop, Thread, TrapCause,
};
use acctrace_model::text::Safe;
use acctrace_ptrace::{Cause, Motion, Registers};
use acctrace_symbols::Machine as _;
use acctrace_values::{History, Scope};

use super::{DeviceRun, Side, plan::LanePlan};
use crate::{
    DeviceError, StoppedProcess,
    commands::CommandError,
    device::{Block, DeviceTarget, check_kernel, check_warp, tid_in},
    run::{Goal, HaltCause, Kind, Reason, Runner, State, hits},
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
                TrapCause::Signal { signal: hits::signal_name(*number), address: *address }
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

    fn judge_lanes(
        &mut self,
        Stop { cause, kernel, warp, lanes, breakpoint }: Stop,
        history: &mut History,
    ) -> Result<Option<(Reason, Option<Thread>)>, DeviceError> {
        check_kernel(&kernel).and(check_warp(&warp))?;
        if !matches!(cause, helper::Cause::Breakpoint | helper::Cause::Step) {
            self.read_device_code()?;
        }
        let Some(run) = &mut self.device else { return Ok(None) };
        let (kernel_id, first) = (kernel.id, warp.clone());
        let target =
            run.device.target(Some(Block { kernel, index: warp.block, warps: vec![warp] }));
        let Some(block) = &target.block else { return Ok(None) };
        let tids = || lanes.lanes().take(1 << 16).map(|lane| tid_in(&first, lane));
        let plain = |cause: HaltCause| {
            Ok(Some((cause.into(), Some(block.thread(tids().next().unwrap_or(1))))))
        };
        let watched = match cause {
            helper::Cause::Entered => {
                run.entered.iter_mut().for_each(|(_, id)| *id = Some(kernel_id));
                return plain(HaltCause::Entered);
            }
            helper::Cause::Fault { description, address } => {
                return plain(HaltCause::fault(description, address));
            }
            helper::Cause::Watch { address } => Some(address),
            helper::Cause::Breakpoint | helper::Cause::Step => None,
        };
        let is_stepping = |tid: &u32| {
            run.plan.as_ref().is_some_and(|plan| plan.step.thread == block.thread(*tid))
        };
        let stepping = tids().find(is_stepping);
        // The lane that steps keeps the focus, where its warp's other lanes would match too.
        for tid in stepping.into_iter().chain(tids().filter(|tid| Some(*tid) != stepping)) {
            if let Some(hit) = self.judge_lane(&target, tid, (breakpoint, watched), history) {
                // Its condition fails too when the helper does.
                return target.link.failure().map_or(Ok(Some((hit, Some(block.thread(tid))))), Err);
            }
        }
        let Some(tid) = stepping else { return Ok(None) };
        let failed = |error: CommandError| {
            Some(HaltCause::Error { error: format!("the step cannot go on: {error}") }.into())
        };
        let arrival = self.advance_lane(&target, tid, history).unwrap_or_else(failed);
        Ok(arrival.map(|reason| (reason, Some(block.thread(tid)))))
    }

    fn judge_lane(
        &mut self,
        target: &DeviceTarget,
        tid: u32,
        (copied, watched): (Option<u64>, Option<u64>),
        history: &mut History,
    ) -> Option<Reason> {
        let block = target.block.as_ref()?;
        let (lane, pc) = (block.thread(tid), block.pc(tid));
        let names = |name: &str| block.builtin(tid, name);
        self.breakpoints.first_hit(|breakpoint| {
            let is_met = match (&breakpoint.kind, watched) {
                (Kind::Code(places), None) => {
                    places.addresses().any(|at| [pc, copied].contains(&Some(at)))
                }
                (Kind::Watch(each), Some(at)) => each.watches.iter().any(|it| it.address == at),
                _ => false,
            };
            (is_met && breakpoint.lanes?.admits(lane)).then_some(())?;
            breakpoint.on_hit((target, tid, pc.unwrap_or(0)), &names, history)
        })
    }

    fn advance_lane(
        &mut self,
        target: &DeviceTarget,
        tid: u32,
        history: &mut History,
    ) -> Result<Option<Reason>, CommandError> {
        let Some(plan) = self.device.as_mut().and_then(|run| run.plan.as_mut()) else {
            return Ok(None);
        };
        let Some(hidden) = plan.advance(target, tid)? else { return Ok(None) };
        let stack = target.stack(tid, hidden + hits::FRAMES)?;
        if plan.times > 1 {
            let frame = stack.entries.get(hidden).and_then(|entry| entry.activation);
            *plan = LanePlan::begin(target, tid, frame, plan.goal, plan.times - 1)?;
            return Ok(None);
        }
        let scope = Scope::new(target, tid, &stack, 0);
        let returned = plan.return_type.as_ref().map(|ty| hits::returned(&scope, ty, history));
        let cause = if plan.goal == Goal::Finish {
            HaltCause::Finish { returned }
        } else {
            HaltCause::Step
        };
        Ok(Some(Reason { hidden, ..cause.into() }))
    }
}
