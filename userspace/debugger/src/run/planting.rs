//! Keeps the traps in the process in line with the breakpoints and the step in progress.

use std::sync::Arc;

use acctrace_ptrace::{AttachError, Owner, PlantError, Traps};
use acctrace_symbols::{AddressSpace, Process};

use super::{Breakpoint, BreakpointRow, Kind, Runner, State, hooks::Hooks};
use crate::{DeviceError, Extent, control::Focus};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrapError {
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error("cannot stop at {0:#x}: {1}")]
    Plant(u64, PlantError),
    #[error(transparent)]
    Device(#[from] DeviceError),
}

impl Runner {
    /// Takes the process's mappings as they are now, and finds the breakpoints in new code.
    pub(super) fn read_space(&mut self, tid: u32) -> Option<Arc<AddressSpace>> {
        let space = Arc::new(AddressSpace::read(Process(tid), &self.modules).ok()?);
        let code = |space: &AddressSpace| {
            space.mappings().iter().filter(|each| each.executable).cloned().collect::<Vec<_>>()
        };
        if self.space.replace(space.clone()).is_some_and(|old| code(&old) == code(&space)) {
            return Some(space);
        }
        self.hooks = None;
        self.search_for_breakpoints(&space, false);
        Some(space)
    }

    pub(super) fn search_for_breakpoints(&mut self, space: &AddressSpace, on_device: bool) {
        let mut modules = None;
        let all = self.breakpoints.all.iter_mut();
        for breakpoint in all.filter(|each| each.lanes.is_some() == on_device) {
            let Kind::Code(places) = &mut breakpoint.kind else { continue };
            let was_pending = places.addresses().next().is_none();
            places.search(modules.get_or_insert_with(|| space.modules()), false);
            if on_device || breakpoint.stays_in_function {
                places.keep_within_functions(space);
            }
            if was_pending && places.addresses().next().is_some() {
                self.notes.push(format!(
                    "breakpoint {} at {} is now in place",
                    breakpoint.number, places.location
                ));
            }
        }
    }

    /// With its places in the code of its own target.
    pub(crate) fn row_of(&self, breakpoint: &Breakpoint) -> Option<BreakpointRow> {
        Some(breakpoint.row(match breakpoint.lanes {
            Some(_) => &self.device.as_ref()?.device.code.space,
            None => self.space.as_ref()?,
        }))
    }

    /// The process has exited or executed.
    pub(super) fn forget_program(&mut self) {
        (self.space, self.hooks, self.plan, self.launch_return) = (None, None, None, None);
        self.deferred.clear();
        self.end_alone();
        self.release_others();
        // Nothing is left for the helpers to take their leave of.
        self.links.on_resume();
        self.close_device();
        self.links.clear();
        self.breakpoints.all.retain_mut(|breakpoint| {
            match &mut breakpoint.kind {
                Kind::Code(places) => places.forget(),
                Kind::Watch(_) => {
                    self.notes.push(format!(
                        "watchpoint {} is deleted, since its memory is gone",
                        breakpoint.number
                    ));
                    return false;
                }
                Kind::Launch(..) => {}
            }
            true
        });
    }

    /// `None` when there is no reason to follow the process.
    fn wanted_traps(&mut self) -> Option<Traps> {
        let (mut traps, mut has_code) = (Traps::default(), self.starts.are_awaited());
        if let Some(run) = &self.device {
            traps = run.device.link.services.borrow().traps.clone();
        }
        traps.code.extend(self.start_addresses().iter().map(|(address, _)| address));
        for breakpoint in self.breakpoints.all.iter().filter(|each| each.lanes.is_none()) {
            match &breakpoint.kind {
                Kind::Code(places) if breakpoint.is_enabled => {
                    traps.code.extend(places.addresses());
                    has_code = true;
                }
                Kind::Watch(watchpoint) => {
                    traps.code.extend(watchpoint.scope.map(|end| end.address));
                    traps
                        .watches
                        .extend(watchpoint.watches.iter().filter(|_| breakpoint.is_enabled));
                }
                _ => {}
            }
        }
        if let Some(space) = self.space.as_ref().filter(|_| has_code || self.plan.is_some()) {
            let hooks = self.hooks.get_or_insert_with(|| Hooks::find(&space.modules()));
            traps.loader.extend(hooks.loader.iter().filter(|_| has_code));
            traps.code.extend(&traps.loader);
            traps.code.extend(self.plan.iter().flat_map(|plan| plan.traps(hooks)));
        }
        traps.code.sort_unstable();
        traps.code.dedup();
        let is_kept = self.is_attached || self.device.is_some();
        (is_kept || has_code || self.plan.is_some() || traps != Traps::default())
            .then_some(Traps { ctrl_c: self.catches_ctrl_c, ..traps })
    }

    /// Fails for the first trap that is new and cannot be had. The others are planted all the same.
    pub(crate) fn plant(&mut self) -> Result<(), TrapError> {
        // A helper that has failed must not keep the host from having breakpoints.
        if self.device.as_ref().is_some_and(|run| run.device.link.failure().is_none()) {
            self.set_device_traps()?;
        }
        self.plant_host()
    }

    pub(crate) fn plant_host(&mut self) -> Result<(), TrapError> {
        // The threads that run may have loaded and unloaded libraries unseen.
        let have_run = self.remote.extent == Extent::Thread || self.links.have_borrowed();
        if have_run && matches!(self.state, State::Stopped(_)) {
            self.read_space(Process(self.pid).live_thread().0);
        }
        let (pid, wanted) = (self.pid, self.wanted_traps());
        const NO_THREAD: u32 = u32::MAX;
        let on_device = self.device.as_ref().filter(|run| run.is_busy()).map(|_| NO_THREAD);
        let tid = self.plan.as_ref().map(|plan| plan.tid).or(on_device);
        let defers = self.device.as_ref().is_some_and(|run| run.head_start.is_some());
        let is_chosen = wanted.is_some() && !self.starts.is_unseen;
        let focus = is_chosen.then_some(Focus { pid, tid, defers });
        if std::mem::replace(&mut self.focus, focus) != focus {
            self.remote.focus(focus);
        }
        if self.planted == wanted {
            self.report_device_faults();
            return Ok(());
        }
        let earlier = std::mem::replace(&mut self.planted, wanted.clone()).unwrap_or_default();
        let Some(traps) = wanted else {
            self.report_device_faults();
            self.remote.warden.unfollow(pid, Owner::Session);
            return Ok(());
        };
        let failures = self
            .remote
            .warden
            .plant(pid, Owner::Session, traps)
            .inspect_err(|_| self.planted = None)?;
        self.report_device_faults();
        let is_escape = |address: &u64| {
            self.hooks
                .iter()
                .any(|hooks| hooks.catches.contains(address) || hooks.long_jumps.contains(address))
        };
        // A new watchpoint can take the register of an older breakpoint.
        let is_news = |(address, error): &&(u64, PlantError)| {
            !is_escape(address)
                && !self.is_gone(*address)
                && (*error == PlantError::NoRegister || !earlier.code.contains(address))
        };
        failures
            .iter()
            .find(is_news)
            .map_or(Ok(()), |&(address, error)| Err(TrapError::Plant(address, error)))
    }

    /// Tells the controller of the launch breakpoints.
    pub(crate) fn select_launches(&self) {
        self.remote.select(self.breakpoints.launches());
    }

    pub(crate) fn has_launch_breakpoints(&self) -> bool {
        !self.breakpoints.launches().is_empty()
    }
}
