//! Run control of the devices. The API stops and resumes them as a whole, so whatever is to be
//! reported is worked out from a suspension, and they are resumed when nothing is left of it.

mod breakpoints;
mod entry;
mod events;
mod faults;
mod hits;
mod idle;
mod modules;
mod motion;
mod reports;
mod step;

use std::time::{Duration, Instant};

use acctrace_helper::{Event, Outcome, Resume};

pub(super) use self::entry::HeldLaunch;
use self::{
    breakpoints::Breakpoints, entry::Entry, faults::Faults, hits::Hits, idle::IdleWatch,
    modules::Modules, reports::Finding, step::Stepping,
};
use super::{
    ffi::{Api, Failure, codes::launch_notice},
    gpu::LiveGpu,
};
use crate::helper::{gpu::WarpAt, inspect::Inspector};

/// In case a notice of the engine is lost.
const DRAIN_PERIOD: Duration = Duration::from_millis(250);

const ENDLESS_FAULT: &str = "the driver does not let the fault take its course under a debugger";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Closed,
    Attaching,
    Attached,
    Detaching,
    Detached,
}

/// What comes of a little work on the suspended devices.
enum Turn {
    Found(Finding),
    Again,
    Run,
}

pub(super) struct Engine {
    pub(super) inspector: Inspector<LiveGpu>,
    phase: Phase,
    /// acctrace has the devices, until it resumes them.
    is_held: bool,
    /// When the synchronous events that were read are acknowledged at the latest.
    acknowledge_at: Option<Instant>,
    drain_at: Instant,
    /// When the running devices are suspended for a look.
    look_at: Option<Instant>,
    modules: Modules,
    breakpoints: Breakpoints,
    hits: Hits,
    faults: Faults,
    step: Option<Stepping>,
    entry: Option<Entry>,
    idle: Option<IdleWatch>,
    /// It keeps the devices suspended, and counts as reported only once it is polled.
    finding: Option<Finding>,
    news: Vec<Event>,
    notes: Vec<String>,
    /// Where a step most likely begins.
    last_stop: WarpAt,
    failure: Option<String>,
}

impl Engine {
    pub(super) fn new(api: Api) -> Self {
        let (acknowledge_at, look_at, modules, breakpoints, hits, faults) = Default::default();
        let (step, entry, idle, finding, news, notes, last_stop, failure) = Default::default();
        Self {
            inspector: Inspector::new(LiveGpu::new(api)),
            phase: Phase::Closed,
            is_held: false,
            drain_at: Instant::now(),
            acknowledge_at,
            look_at,
            modules,
            breakpoints,
            hits,
            faults,
            step,
            entry,
            idle,
            finding,
            news,
            notes,
            last_stop,
            failure,
        }
    }

    pub(super) fn api(&self) -> &Api {
        &self.inspector.gpu.api
    }

    fn gpu(&self) -> &LiveGpu {
        &self.inspector.gpu
    }

    pub(super) fn is_initialized(&self) -> bool {
        self.phase != Phase::Closed
    }

    pub(super) fn has_reached(&self, phase: Phase) -> Outcome<bool> {
        match &self.failure {
            Some(failure) if self.phase < Phase::Detaching => Err(failure.clone()),
            _ => Ok(self.phase >= phase),
        }
    }

    pub(super) fn initialize(
        &mut self,
        listener: impl Fn() + Send + 'static,
    ) -> Result<(), Failure> {
        self.api().initialize()?;
        self.phase = Phase::Attaching;
        // It is tried again in `begin`, where it has to work.
        let _ = self.inspector.gpu.list_devices();
        self.api().listen(listener)
    }

    /// The attach is complete.
    pub(super) fn begin(&mut self) -> Outcome<()> {
        self.inspector.gpu.list_devices()?;
        self.api().setKernelLaunchNotificationMode(launch_notice::DEFER)?;
        (self.phase, self.inspector.gpu.is_suspended) = (Phase::Attached, false);
        self.suspend()
    }

    /// Takes out all that could stop the program, and has it run.
    pub(super) fn withdraw(&mut self) -> Outcome<()> {
        if !self.is_initialized() {
            return Ok(());
        }
        self.phase = self.phase.max(Phase::Detaching);
        self.let_go()
    }

    fn let_go(&mut self) -> Outcome<()> {
        (self.is_held, self.finding, self.step, self.idle) = (false, None, None, None);
        self.breakpoints.want_none();
        self.modules.await_nobody();
        let steps = [self.halt(), self.enter(None), self.plant(None), self.acknowledge()];
        let resumed = self.inspector.gpu.resume();
        steps.into_iter().collect::<Outcome<()>>().and(resumed.map_err(Into::into))
    }

    pub(super) fn end(&mut self) -> Outcome<()> {
        if !self.is_initialized() {
            return Ok(());
        } else if self.phase == Phase::Detaching {
            // No cleanup has told that the program waits for nothing any more.
            let _ = self.drain().and(self.acknowledge());
            let _ = self.inspector.gpu.is_suspended.then(|| self.inspector.gpu.resume());
        }
        self.phase = Phase::Closed;
        Ok(self.api().finalize()?)
    }

    /// Suspends the devices, which go on by themselves unless acctrace holds them.
    pub(super) fn halt(&mut self) -> Outcome<()> {
        if !self.gpu().is_suspended {
            self.distrust();
        }
        Ok(self.inspector.gpu.suspend()?)
    }

    /// Warps may have moved, trapped or faulted since the last look.
    fn distrust(&mut self) {
        self.gpu().forget();
        (self.hits.standing, self.faults.are_checked) = (None, false);
    }

    pub(super) fn suspend(&mut self) -> Outcome<()> {
        (self.is_held, self.finding, self.step) = (true, None, None);
        self.halt().and(self.acknowledge())
    }

    pub(super) fn resume(&mut self, how: Resume) -> Outcome<()> {
        (self.is_held, self.finding) = (false, None);
        self.news.retain(|event| !matches!(event, Event::Idle));
        self.idle = how.until_idle.then(IdleWatch::default);
        self.halt()?;
        self.await_reader_of_code()?;
        self.ask_for_step(how.step)
    }

    /// Does a little of what is due, and returns when to come back at the latest.
    pub(super) fn advance(&mut self, is_notified: bool) -> Instant {
        let now = Instant::now();
        if !self.is_initialized() {
            return now + DRAIN_PERIOD;
        }
        let mut outcome = Ok(());
        if is_notified || now >= self.drain_at {
            (self.drain_at, outcome) = (now + DRAIN_PERIOD, self.drain());
        }
        if self.acknowledge_at.is_some_and(|due| due <= Instant::now()) {
            outcome = outcome.and(self.acknowledge());
        }
        let next = outcome.and_then(|()| self.work()).unwrap_or_else(|reason| {
            // The program must not wait until acctrace has heard of it.
            if self.failure.replace(reason).is_none() || self.gpu().is_suspended {
                let _ = self.let_go();
            }
            None
        });
        next.into_iter().chain(self.acknowledge_at).fold(self.drain_at, Instant::min)
    }

    fn work(&mut self) -> Outcome<Option<Instant>> {
        let now = Instant::now();
        let is_awaited = self.finding.is_some() || self.has_untold_fault();
        if self.is_held || is_awaited || self.acknowledge_at.is_some() {
            return Ok(None);
        } else if let Some(until) = self.modules.awaits_reader(now) {
            return Ok(Some(until));
        } else if !self.gpu().is_suspended && self.look_at.is_none_or(|due| now < due) {
            return Ok(self.look_at);
        } else if self.phase != Phase::Attached || self.failure.is_some() {
            self.look_at = None;
            let _ = self.inspector.gpu.resume();
            return Ok(None);
        }
        match self.halt().and_then(|()| self.turn()) {
            _ if self.faults.will_not_end() => return Err(ENDLESS_FAULT.into()),
            Ok(Turn::Found(finding)) => self.finding = Some(finding),
            Ok(Turn::Again) => return Ok(Some(now)),
            // A context that has faulted goes to pieces under our hands.
            Err(reason) if !self.faults.are_fatal() => return Err(reason),
            Ok(Turn::Run) | Err(_) => self.run()?,
        }
        Ok(self.look_at.filter(|_| self.finding.is_none()))
    }

    fn turn(&mut self) -> Outcome<Turn> {
        if let Some(fault) = self.find_fault()? {
            return Ok(Turn::Found(fault));
        } else if self.has_untold_fault() {
            return Ok(Turn::Again);
        }
        let turn = match self.step_turn()? {
            Some(turn) => turn,
            None => self.hits_turn()?,
        };
        if matches!(turn, Turn::Run) {
            self.check_entry()?;
            self.check_idle()?;
        }
        Ok(turn)
    }

    fn run(&mut self) -> Outcome<()> {
        let lifted = self.hits.before_run(&self.breakpoints);
        let periods = [
            lifted.map(|_| Duration::from_millis(1)),
            self.step.as_mut().map(Stepping::before_run),
            self.entry.as_ref().and_then(Entry::look_period),
            self.idle.as_ref().map(IdleWatch::look_period),
        ];
        let planted = self.plant(lifted);
        let resumed = self.inspector.gpu.resume();
        self.look_at = periods.into_iter().flatten().min().map(|period| Instant::now() + period);
        planted
            .and(resumed.map_err(Into::into))
            .or_else(|reason| self.faults.are_fatal().then_some(()).ok_or(reason))
    }
}
