//! Whether lanes that have stopped are a reason to stop.

use acctrace_helper::{self as helper, Stop, Thread};
use acctrace_symbols::Machine as _;
use acctrace_values::{History, Scope};

use super::plan::LanePlan;
use crate::{
    DeviceError,
    commands::CommandError,
    device::{Block, DeviceTarget, check_kernel, check_warp, tid_in},
    run::{Goal, HaltCause, Kind, Reason, Runner, hits},
};

impl Runner {
    pub(super) fn judge_lanes(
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
