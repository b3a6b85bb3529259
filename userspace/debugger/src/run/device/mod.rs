//! Run control of the device, coupled to the host's.

mod alone;
mod clock;
mod events;
mod hits;
mod plan;
mod start;
mod traps;

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use acctrace_helper::{Request, Resume};
use acctrace_model::{backend::Backend, launch::Launch, pattern::Match};
use acctrace_ptrace::Motion;
use acctrace_symbols::{Activation, Process};
use acctrace_values::Type;

use self::plan::LanePlan;
pub use self::start::RuntimeStart;
pub(super) use self::start::Starts;
pub(crate) use self::{
    alone::{Alone, Side},
    traps::LaneFilter,
};
use super::{Goal, HaltCause, Reason, Runner, State};
use crate::{
    DeviceError, Extent,
    commands::CommandError,
    device::{Device, DeviceTarget},
};

/// Below the time after which the warden takes a held thread for forgotten.
const HEAD_START: Duration = Duration::from_secs(4);

pub(crate) struct DeviceRun {
    pub(crate) device: Device,
    /// The latest launch that was entered, and its kernel's id once that is known.
    pub(crate) entered: Option<((Launch, Match), Option<u64>)>,
    is_entering: bool,
    plan: Option<LanePlan>,
    /// Its stop has yet to be shown, so it must stay where it is.
    is_unshown: bool,
    /// The latest stop was about a lane.
    was_in_kernel: bool,
    /// Until then the host's next launch waits, so that the kernel in hand has its stops first.
    pub(super) head_start: Option<Instant>,
    idle_looks: u32,
    limit_renewed: Instant,
    /// The helper has heard of the current stop.
    is_current: bool,
    /// The host threads that the helper has told to step.
    steered: HashSet<u32>,
}

impl DeviceRun {
    /// After its head start, launches pass meanwhile, as they do during a step of the host.
    pub(super) fn is_busy(&self) -> bool {
        self.is_entering || self.plan.is_some()
    }
}

impl Runner {
    /// The device, with its code as it is now. The first call starts the helper and attaches.
    pub(crate) fn open_device(
        &mut self,
        backend: &'static Backend,
        launch: Option<&Launch>,
    ) -> Result<&mut DeviceRun, DeviceError> {
        if let Some(other) = self.device.as_ref().map(|run| run.device.link.backend)
            && other != backend.name
        {
            if self.breakpoints.all.iter().any(|each| each.lanes.is_some()) {
                return Err(DeviceError::OtherBackend(other));
            }
            self.close_device();
        }
        match &mut self.device {
            Some(DeviceRun { is_current: true, .. }) => {}
            Some(run) => {
                run.device.attach_again(launch.map(Into::into))?;
                run.is_current = true;
            }
            None => self.attach_device(backend, launch)?,
        }
        self.read_device_code()?;
        self.device.as_mut().ok_or(DeviceError::NoRuntime)
    }

    fn attach_device(
        &mut self,
        backend: &'static Backend,
        launch: Option<&Launch>,
    ) -> Result<(), DeviceError> {
        let files = std::sync::Arc::new(Process(self.pid).live_thread());
        let link = self.links.to(backend)?;
        let attach = || {
            let device = Device::attach(link.clone(), launch.map(Into::into), files)?;
            let needs_more =
                self.remote.extent == Extent::Thread && !device.hardware.host_threads.is_empty();
            if needs_more { Err(DeviceError::NeedsAllThreads) } else { Ok(device) }
        };
        // The attach stops the device, and acctrace may be suspended in the middle of it.
        let _ = link.limit(self.stop_limit);
        let device = attach().inspect_err(|_| _ = link.limit(None))?;
        link.limit(self.stop_limit)?;
        self.device = Some(DeviceRun {
            device,
            entered: None,
            is_entering: false,
            plan: None,
            is_unshown: false,
            was_in_kernel: false,
            head_start: None,
            idle_looks: 0,
            limit_renewed: Instant::now(),
            is_current: true,
            steered: HashSet::new(),
        });
        Ok(())
    }

    pub(crate) fn limit_stop(&mut self, limit: Option<Duration>) {
        self.stop_limit = limit;
        // A helper that has failed shows that at its next use.
        let _ = self.device.as_ref().map(|run| run.device.link.limit(limit));
    }

    /// Has the held launch stop at its first instruction once the process is resumed.
    pub(crate) fn plan_entry(&mut self, launch: (Launch, Match)) -> Result<(), CommandError> {
        let run = self.device.as_mut().ok_or(DeviceError::NoRuntime)?;
        run.device.link.require("control", "stop kernels")?;
        run.device.link.request::<()>(&Request::Enter { launch: Some((&launch.0).into()) })?;
        run.device.pause();
        (run.entered, run.is_entering) = (Some((launch, None)), true);
        Ok(())
    }

    /// The device goes at once, and the host when it is resumed. With no frame, the lane has yet
    /// to start.
    pub(crate) fn plan_lane(
        &mut self,
        (target, tid, frame): (&DeviceTarget, u32, Option<Activation>),
        (goal, times): (Goal, u32),
        return_type: Option<Type>,
    ) -> Result<(), CommandError> {
        target.link.require("control", "step kernels")?;
        let mut plan = LanePlan::begin(target, tid, frame, goal, times)?;
        plan.return_type = return_type;
        let run = self.device.as_mut().ok_or(DeviceError::NoRuntime)?;
        run.device.resume(Resume { step: Some(plan.step.clone()), ..Resume::default() })?;
        (run.plan, run.is_unshown) = (Some(plan), false);
        self.overtaken.take_if(|(_, reason)| reason.lane.is_some());
        Ok(())
    }

    /// A stop is in place. One at a launch has no reason.
    pub(super) fn on_stop_beside_device(&mut self, reason: Option<&Reason>) {
        self.end_alone();
        self.limit_stop(self.max_stop);
        let Some(run) = &mut self.device else { return };
        run.was_in_kernel = reason.is_some_and(|reason| reason.lane.is_some());
        run.is_unshown &= !run.was_in_kernel;
        run.head_start = None;
        // A launch is asynchronous, so a breakpoint may well come before its entry.
        let is_on_the_way = matches!(
            reason.map(|reason| &reason.cause),
            Some(
                HaltCause::Breakpoint { .. }
                    | HaltCause::Watchpoint { .. }
                    | HaltCause::Step
                    | HaltCause::Finish { .. }
            )
        );
        if run.is_entering && is_on_the_way {
            self.notes.push("the launch is yet to be entered; 'continue' goes on to that".into());
        }
        run.is_current = false;
        run.steered.clear();
        let mut calm = || {
            if !is_on_the_way && std::mem::take(&mut run.is_entering) {
                run.device.link.request::<()>(&Request::Enter { launch: None })?;
            }
            if run.plan.take().is_some() { run.device.suspend() } else { Ok(()) }
        };
        if let Some(error) = calm().err().or_else(|| run.device.link.failure()) {
            self.lose_device(&error);
        }
    }

    /// Returns the host threads that the helper lets go, each with its motion.
    pub(super) fn resume_device(&mut self) -> Vec<(u32, Motion)> {
        let alone = self.alone.as_ref().map(|alone| alone.side);
        let can_stop = self.breakpoints.enabled().any(|each| each.lanes.is_some());
        if let Some(run) = &mut self.device {
            let is_first = alone.is_none() && (run.is_busy() || (run.was_in_kernel && can_stop));
            (run.head_start, run.idle_looks) = (is_first.then(|| Instant::now() + HEAD_START), 0);
        }
        let until_idle = self.asks_for_idle();
        let mut resume = || {
            self.set_device_traps()?;
            let Some(DeviceRun { device, is_unshown, .. }) = &mut self.device else {
                return Ok(());
            };
            if alone != Some(Side::Host) && !*is_unshown {
                if !device.is_running() {
                    device.resume(Resume { until_idle, ..Resume::default() })?;
                }
                self.links.wake();
            }
            device.link.failure().map_or(Ok(()), Err)
        };
        if let Err(error) = resume() {
            self.lose_device(&error);
        }
        self.take_device_orders()
    }

    pub(super) fn take_device_orders(&mut self) -> Vec<(u32, Motion)> {
        let Some(DeviceRun { device, steered, .. }) = &mut self.device else { return Vec::new() };
        let mut services = device.link.services.borrow_mut();
        let orders = Vec::from_iter(services.orders.drain());
        for (tid, motion) in &orders {
            services.waiting.remove(tid);
            steered.remove(tid);
            steered.extend((*motion != Motion::Free).then_some(*tid));
        }
        orders
    }

    pub(super) fn is_device_thread(&self, tid: u32) -> bool {
        self.device.as_ref().is_some_and(|run| run.device.hardware.host_threads.contains(&tid))
    }

    /// Whether the device's helper decides when that host thread goes on.
    pub(crate) fn is_lent_to_device(&self, tid: u32) -> bool {
        let waits = |run: &DeviceRun| run.device.link.services.borrow().waiting.contains_key(&tid);
        self.device.as_ref().is_some_and(waits)
    }

    /// The host goes on without it. A process that runs is stopped, since the user waits for a stop.
    fn lose_device(&mut self, error: &DeviceError) {
        self.close_device();
        if !Process(self.pid).live_thread().is_live() {
            return;
        }
        let error = format!("the device target is closed, with its breakpoints: {error}");
        match self.state {
            State::Running => self.halt(self.host_thread(), HaltCause::Error { error }.into()),
            _ => {
                self.end_alone();
                self.notes.push(error)
            }
        }
    }

    pub(crate) fn close_device(&mut self) {
        let Some(run) = self.device.take() else { return };
        self.links.close(&run.device.link);
        self.breakpoints.all.retain(|each| each.lanes.is_none());
        let waiting = std::mem::take(&mut run.device.link.services.borrow_mut().waiting);
        waiting.into_keys().chain(run.steered).for_each(|tid| self.go(tid, Motion::Free));
    }

    /// The one to show at a stop of the device: that which launched, where that is known.
    pub(super) fn host_thread(&self) -> u32 {
        let launcher = self.device.as_ref().and_then(|run| Some(run.entered.as_ref()?.0.0.tid));
        let threads = Process(self.pid).threads().unwrap_or_default();
        let kept = self.alone.as_ref().map(|alone| alone.tid);
        (kept.or(launcher).filter(|tid| threads.contains(tid) && Process(*tid).is_live()))
            .unwrap_or_else(|| Process(self.pid).live_thread().0)
    }
}
