//! The commands that let the process run.

use super::{
    Answer, CommandError, Outcome, Session,
    parse::{MISUSED, nothing, optional},
};
use crate::run::{Goal, Kind};

impl Session {
    pub(super) fn go_on(&mut self, rest: &str) -> Answer {
        nothing(rest)?;
        if self.catches_faults && self.about().is_some_and(|about| about.launch.is_some()) {
            // Nothing has asked for it, so a back end that cannot is no error.
            let _ = self.open_device();
        }
        if self.is_saved { Err(CommandError::NotLive) } else { Ok(Outcome::Continue) }
    }

    /// Has the breakpoints at which the thread stands pass their next hits.
    pub(super) fn go_past(&mut self, count: &str) -> Answer {
        let passed =
            optional::<u64>(count)?.and_then(|count| count.checked_sub(1)).ok_or(MISUSED)?;
        let (runner, view) = self.live_parts()?;
        let frames = view.machine.backtrace(view.about.tid, 1)?.frames;
        let is_here = |address| frames.first().is_some_and(|frame| frame.address == address);
        let met = runner.breakpoints.all.iter_mut().filter(|each| {
            each.is_enabled
                && each.lanes.is_some() == view.device.is_some()
                && matches!(&each.kind, Kind::Code(places) if places.addresses().any(is_here))
        });
        match met.map(|each| each.ignored = passed).count() {
            0 => Err(CommandError::NotAtBreakpoint),
            _ => Ok(Outcome::Continue),
        }
    }

    pub(super) fn advance(&mut self, location: &str) -> Answer {
        let (tid, lanes) = (self.live_parts()?.1.tid, self.own_lane()?);
        let tid = lanes.is_none().then_some(tid);
        let places = self.places(Some(location).filter(|text| !text.is_empty()).ok_or(MISUSED)?)?;
        if places.addresses().next().is_none() {
            return Err(CommandError::NotFound(location.into()));
        }
        let breakpoints = &mut self.live_parts()?.0.breakpoints;
        let number = breakpoints.add(Kind::Code(places), None, true);
        breakpoints.get(number).into_iter().for_each(|each| (each.tid, each.lanes) = (tid, lanes));
        self.confirm(number)?;
        self.destination = Some(number);
        Ok(Outcome::Continue)
    }

    pub(super) fn step(&mut self, count: &str, goal: Goal) -> Answer {
        let times =
            Some(optional(count)?.unwrap_or(1)).filter(|times| *times > 0).ok_or(MISUSED)?;
        let (_, view) = self.live_parts()?;
        match goal {
            // An inlined function is entered with no instruction run.
            Goal::Line { into: true }
                if times == 1 && view.hidden > 0 && view.frame == view.hidden =>
            {
                view.hidden -= 1;
                let (frame, view) = (view.hidden, self.view_mut()?);
                return view.choose_frame(frame, false);
            }
            Goal::Instruction { .. } => view.frame = 0,
            _ => {}
        }
        self.make_for(goal, times)
    }

    pub(super) fn finish(&mut self, rest: &str) -> Answer {
        nothing(rest)?;
        self.make_for(Goal::Finish, 1)
    }

    fn make_for(&mut self, goal: Goal, times: u32) -> Answer {
        if self.is_on_device() {
            return self.step_lane(goal, times);
        }
        let apis = self.apis;
        let (runner, view) = self.live_parts()?;
        view.machine.registers(view.tid)?;
        let entry = match view.entry()? {
            // Where the interpreter itself is the innermost frame, its Python frames come first.
            entry if entry.activation.is_none() && view.frame == 0 => {
                let native = acctrace_symbols::native_stack(&*view.machine, view.tid, 1)?;
                native.entries.into_iter().next().ok_or(CommandError::NoFrame(0))?
            }
            entry => entry,
        };
        let frame = entry.activation.ok_or(CommandError::NoRegisters)?;
        if let Some((launch, _)) = &view.about.launch
            && let Some(api) = apis.iter().find(|api| api.backend.name == launch.backend)
        {
            runner.expect_result(&*view.machine, launch.tid, api);
        }
        let has_result = goal == Goal::Finish && !entry.frame.inlined;
        let return_type =
            view.with_scope(|scope| Ok(has_result.then(|| scope.return_type()).flatten()))?;
        runner.plan(&*view.machine, (view.tid, &frame), (goal, times), return_type)?;
        Ok(Outcome::Continue)
    }
}
