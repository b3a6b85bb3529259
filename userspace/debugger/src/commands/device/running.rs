//! The commands that let the device run, or give it breakpoints.

use acctrace_helper::LaneState;

use super::{Choice, focus::check_within};
use crate::{
    commands::{
        Answer, CommandError, Outcome, Session,
        parse::{MISUSED, nothing, parse_time_limit},
    },
    run::{Goal, LaneFilter, Side},
};

impl Session {
    pub(in crate::commands) fn enter(&mut self, rest: &str) -> Answer {
        nothing(rest).and_then(|()| self.live_parts())?;
        let launch = self.host_view()?.about.launch.clone().ok_or(CommandError::NoLaunch)?;
        if launch.0.captured {
            return Err(CommandError::Captured);
        }
        self.expect_no_call()?;
        self.open_device()?;
        self.live_parts()?.0.plan_entry(launch)?;
        Ok(Outcome::Continue)
    }

    /// A thread that is still in a read's call can neither be held nor be followed.
    fn expect_no_call(&self) -> Result<(), CommandError> {
        let host = self.host_view()?;
        let is_in_call =
            host.about.launch.is_some() && host.machine.registers(host.about.tid).is_err();
        if is_in_call { Err(CommandError::InCall) } else { Ok(()) }
    }

    pub(in crate::commands) fn go_alone(&mut self, time: &str, side: Side) -> Answer {
        let duration = (!time.is_empty()).then(|| parse_time_limit(time)).transpose()?.flatten();
        self.live_parts().map(drop).and_then(|()| self.expect_no_call())?;
        let device = &mut self.open_device()?.device;
        device.link.require("control", "stop its device")?;
        device.suspend()?;
        if side == Side::Host && self.is_on_device() {
            self.swap_views();
        }
        self.kept_launch = self.host_view()?.about.launch.clone().filter(|_| side == Side::Device);
        self.live_parts()?.0.plan_alone(side, duration);
        Ok(Outcome::Continue)
    }

    pub(in crate::commands) fn step_lane(&mut self, goal: Goal, times: u32) -> Answer {
        self.open_device()?;
        let (runner, view) = self.live_parts()?;
        let target = view.device.clone().ok_or(CommandError::NoLane)?;
        let entry = match target.focus(view.tid).ok_or(CommandError::NoLane)?.state {
            LaneState::NotStarted => None,
            LaneState::Exited => return Err(CommandError::LaneExited),
            _ => Some(view.entry()?),
        };
        let has_result = goal == Goal::Finish && entry.as_ref().is_some_and(|it| !it.frame.inlined);
        let return_type =
            view.with_scope(|scope| Ok(has_result.then(|| scope.return_type()).flatten()))?;
        let frame = entry.and_then(|entry| entry.activation);
        runner.plan_lane((&target, view.tid, frame), (goal, times), return_type)?;
        Ok(Outcome::Continue)
    }

    /// The location of a device breakpoint, and the lanes that it is for.
    pub(in crate::commands) fn for_lanes<'a>(
        &mut self,
        text: &'a str,
    ) -> Result<(&'a str, LaneFilter), CommandError> {
        self.open_device()?.device.link.require("control", "stop kernels")?;
        let (location, Choice { kernel: None, block, thread, warp: None, lane: None }) =
            Choice::split_off(text)?
        else {
            return Err(MISUSED);
        };
        let here = self.view()?.device.as_ref().and_then(|device| device.block.as_ref());
        // Another kernel, or a later launch, may be larger.
        let outside = here.and_then(|here| {
            let in_grid = block.map(|block| check_within("block", block, here.kernel.grid));
            let in_block = thread.map(|thread| check_within("thread", thread, here.kernel.block));
            in_grid.into_iter().chain(in_block).find_map(Result::err)
        });
        self.live_parts()?.0.notes.extend(outside.map(|error| format!("warning: {error}")));
        Ok((location, LaneFilter { block, thread, owner: None }))
    }

    /// The lane in focus. `None` on the host.
    pub(in crate::commands) fn own_lane(&self) -> Result<Option<LaneFilter>, CommandError> {
        if !self.is_on_device() {
            return Ok(None);
        }
        let lane = self.focused_lane().ok_or(CommandError::NoLane)?;
        Ok(Some(LaneFilter {
            block: Some(lane.block),
            thread: Some(lane.thread),
            owner: Some(lane),
        }))
    }
}
