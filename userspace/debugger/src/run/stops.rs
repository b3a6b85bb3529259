//! Into a stop, and out of it again.

use std::sync::Arc;

use acctrace_model::{api::Api, launch::Launch, pattern::Match, selection::launch_match};
use acctrace_ptrace::{AttachError, Event, Motion, Owner};
use acctrace_symbols::{Activation, Machine, Process, activations};
use acctrace_values::{History, Type};

use super::{Goal, HaltCause, Kind, Reason, Return, Runner, Starts, State, TrapError, plan::Plan};
use crate::{HostTarget, StoppedProcess, commands::CommandError};

impl Runner {
    pub(crate) fn attach(&mut self, pid: u32, tid: u32) {
        (self.pid, self.is_attached) = (pid, true);
        self.halt(tid, HaltCause::Attach.into());
    }

    pub(crate) fn keep_to(&mut self, pid: u32) {
        (self.pid, self.is_attached) = (pid, true);
        if let Err(error) = self.plant_host() {
            self.notes.push(format!("warning: {error}"));
        }
    }

    /// Stops the process wherever it is.
    pub(crate) fn interrupt(&mut self) {
        let tid = self.plan.as_ref().map_or_else(|| self.host_thread(), |plan| plan.tid);
        if matches!(self.state, State::Running) && Process(tid).is_live() {
            self.halt(tid, HaltCause::Interrupt.into());
        }
    }

    pub(super) fn halt(&mut self, tid: u32, reason: Reason) {
        (self.state, self.plan) = (State::Halting(tid, reason), None);
        self.remote.halt(self.pid, tid);
    }

    /// `None` when the process has died. The reason is that of the halt that was asked for.
    pub(crate) fn enter(
        &mut self,
        process: Arc<StoppedProcess>,
        launch: Option<(&Launch, &Match)>,
        is_still_at_launch: bool,
    ) -> Option<(HostTarget, Option<Reason>)> {
        let (pid, tid) = (process.pid(), process.tid());
        self.starts = Starts::default();
        self.release_others();
        let earlier = std::mem::replace(&mut self.pid, pid);
        if earlier != pid {
            self.forget_program();
            if self.planted.take().is_some() {
                self.remote.warden.unfollow(earlier, Owner::Session);
            }
        }
        (self.plan, self.has_exited) = (None, false);
        let mut reason = None;
        match std::mem::replace(&mut self.state, State::Stopped(vec![(tid, Motion::Free)])) {
            State::Halting(thread, cause) if launch.is_some() => {
                self.overtaken = Some((thread, cause))
            }
            State::Halting(_, cause) => reason = Some(cause),
            _ => {}
        }
        // The stop is not about this thread, so a breakpoint that it has met is yet to be reported.
        if reason.as_ref().is_some_and(|reason| reason.lane.is_some()) {
            self.state = State::Stopped(Vec::new());
        }
        launch.inspect(|(launch, matched)| self.count_launch(launch, matched));
        let space = self.read_space(tid)?;
        self.links.on_stop(&process, &space, launch.is_some() || is_still_at_launch);
        self.on_stop_beside_device(reason.as_ref());
        Some((HostTarget::in_space(process, space), reason))
    }

    fn count_launch(&mut self, launch: &Launch, matched: &Match) {
        self.launch_return = None;
        let chosen = self.chosen.take();
        let Some(breakpoint) = self.breakpoints.all.iter_mut().find(|each| {
            if let Some(number) = chosen {
                return each.number == number;
            }
            let Kind::Launch(pattern, _) = &each.kind else { return false };
            each.is_enabled
                && launch_match(std::slice::from_ref(pattern), launch).as_ref() == Some(matched)
        }) else {
            return;
        };
        breakpoint.hits += 1;
        if breakpoint.is_temporary {
            let number = breakpoint.number;
            self.breakpoints.remove(number);
            self.select_launches();
        }
    }

    /// Remembers where the launch returns to, so that its result can be named there.
    pub(crate) fn expect_result(&mut self, machine: &dyn Machine, tid: u32, api: &'static Api) {
        let frames = activations(machine, tid, 8).map(|(frames, _)| frames).unwrap_or_default();
        let caller = frames.iter().find(|frame| frame.level > 0);
        self.launch_return = caller.and_then(|caller| Some((Return::to(tid, caller)?, api)));
    }

    /// Has the thread make for `goal` once the process is resumed.
    pub(crate) fn plan(
        &mut self,
        machine: &dyn Machine,
        (tid, frame): (u32, &Activation),
        (goal, times): (Goal, u32),
        return_type: Option<Type>,
    ) -> Result<(), CommandError> {
        machine.registers(tid)?;
        if self.is_lent_to_device(tid) {
            return Err(CommandError::DeviceThread);
        }
        let (mut plan, motion) =
            Plan::begin(machine, tid, frame, goal, times).ok_or(CommandError::NoCaller)?;
        plan.return_type = return_type;
        self.plan = Some(plan);
        self.plant().inspect_err(|_| self.plan = None)?;
        if let State::Stopped(shown) = &mut self.state {
            shown.push((tid, motion));
        }
        Ok(())
    }

    /// Also for a stop that has ended by itself.
    pub(crate) fn resume(&mut self, history: &mut History) {
        self.links.release_buffers();
        let orders = self.resume_device();
        self.links.on_resume();
        match self.plant_host() {
            Err(TrapError::Attach(AttachError::NoProcess(_))) => self.on_exit(),
            Err(error) => self.notes.push(format!("warning: {error}")),
            Ok(()) => {}
        }
        let mut shown = match std::mem::replace(&mut self.state, State::Running) {
            State::Stopped(shown) => shown,
            // Its thread went before the stop was in place, and any other will do.
            State::Halting(
                _,
                reason @ (Reason { cause: HaltCause::Attach | HaltCause::Interrupt, .. }
                | Reason { lane: Some(_), .. }),
            ) if !self.has_exited => {
                self.overtaken = None;
                return self.halt(Process(self.pid).live_thread().0, reason);
            }
            _ => Vec::new(),
        };
        shown.retain(|(tid, _)| !self.is_lent_to_device(*tid));
        shown.extend(orders);
        if self.plan.is_none() {
            self.release_others();
        }
        let is_stepping = |tid| self.plan.as_ref().is_some_and(|plan| plan.tid == tid);
        let overtaken = self
            .overtaken
            .take()
            .filter(|(tid, reason)| reason.lane.is_some() || !is_stepping(*tid));
        // What was shown of these threads is newer than their traps.
        self.deferred.retain(|event| !matches!(event, Event::Trapped { tid, .. } if shown.iter().any(|(each, _)| each == tid)));
        if self.is_following() {
            shown.into_iter().for_each(|(tid, motion)| self.go(tid, motion));
        }
        self.remote.resume();
        match overtaken {
            Some((
                tid,
                Reason {
                    cause: HaltCause::Step | HaltCause::Finish { .. } | HaltCause::Interrupt,
                    lane: None,
                    ..
                },
            )) => self.go(tid, Motion::Free),
            Some((tid, reason)) => self.halt(tid, reason),
            None => {}
        }
        for event in std::mem::take(&mut self.deferred) {
            self.on_event(event, history);
        }
    }
}
