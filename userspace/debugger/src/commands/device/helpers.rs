//! What the owner of a live session does for its helpers.

use std::{rc::Rc, sync::Arc, time::Duration};

use acctrace_model::launch::Launch;
use crossbeam_channel::Receiver;

use crate::{
    RuntimeStart, StartHelper, StoppedProcess, commands::Session, device::Buffers, run::Runner,
};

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

    /// Has the device attached as soon as that process, which is yet to execute its program,
    /// initialises one of these runtimes.
    pub fn attach_from_start(&mut self, pid: u32, starts: Vec<RuntimeStart>) {
        self.with_runner(|runner| runner.await_starts(pid, starts));
    }

    /// Serves and resumes a stop that is for `attach_from_start`. False for any other.
    pub fn serve_start(&mut self, process: &Arc<StoppedProcess>) -> bool {
        let is_start = self.with_runner(|runner| runner.serve_start(process));
        is_start.then(|| self.resume()).is_some()
    }

    /// Whether `close_helpers` has work to do in the process, and so must come before the detach.
    pub fn must_leave(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.links.must_leave())
    }

    /// Whether that work needs a stop first, since the process is running.
    pub fn needs_stop_to_leave(&self) -> bool {
        let is_running = |runner: &Runner| runner.links.stopped_process().is_none();
        self.must_leave() && self.runner.as_ref().is_some_and(is_running)
    }

    /// The process has been let go already, so the helpers end without it.
    pub fn abandon_helpers(&mut self) {
        self.with_runner(|runner| {
            runner.links.on_resume();
            runner.links.clear();
        });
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
        let runner = self.runner.as_ref()?;
        runner.tick_period().or(runner.lone_step_period())
    }

    /// Returns whether the host or the device has been left stopped for longer than a stop may last.
    pub fn on_tick(&mut self) -> bool {
        self.runner.iter_mut().for_each(|runner| runner.release_if_overdue(&mut self.history));
        self.with_runner(Runner::on_tick)
    }
}
