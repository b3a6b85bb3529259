//! What the owner of a live session does for its helpers.

use std::{rc::Rc, time::Duration};

use acctrace_model::launch::Launch;
use crossbeam_channel::Receiver;

use crate::{StartHelper, commands::Session, device::Buffers, run::Runner};

impl Session {
    pub(in crate::commands) fn buffers_of(&mut self, launch: &Launch) -> Option<Rc<Buffers>> {
        let api = self.apis.iter().find(|api| api.backend.name == launch.backend)?;
        let link = self.runner.as_mut()?.links.to(api.backend).ok()?;
        Some(Buffers::new(link, launch.into()).into())
    }

    /// Without this there is no device target.
    pub fn use_helpers(&mut self, start: StartHelper) {
        self.with_runner(|runner| runner.links.start = start);
    }

    /// Has `continue` from a launch attach to the device, so that a fault there is a stop.
    pub fn catch_device_faults(&mut self) {
        self.catches_faults = true;
    }

    /// Comes before a detach: has the helpers give back what they have borrowed, and ends them.
    pub fn close_helpers(&mut self) {
        self.with_runner(|runner| {
            runner.links.release_buffers();
            runner.links.clear();
        });
    }

    /// Has a message when `on_device_woken` is due.
    pub fn device_wakes(&self) -> Receiver<()> {
        self.runner
            .as_ref()
            .map_or_else(crossbeam_channel::never, |runner| runner.links.woken.clone())
    }

    pub fn on_device_woken(&mut self) {
        self.runner.iter_mut().for_each(|runner| runner.on_device_woken(&mut self.history));
    }

    /// How often `on_tick` is due while the process runs, if at all.
    pub fn tick_period(&self) -> Option<Duration> {
        self.runner.as_ref()?.tick_period()
    }

    /// Returns whether the host or the device has been left stopped for longer than a stop may last.
    pub fn on_tick(&mut self) -> bool {
        self.with_runner(Runner::on_tick)
    }
}
