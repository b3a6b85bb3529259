//! A launch stop that is looked at before it counts as one.

use std::sync::Arc;

use super::{Runner, State};
use crate::{HostTarget, StoppedProcess};

impl Runner {
    /// Unlike `enter`, this leaves a step in progress as it is. `None` when the process has died.
    pub(crate) fn glance(&mut self, process: &Arc<StoppedProcess>) -> Option<HostTarget> {
        if std::mem::replace(&mut self.pid, process.pid()) != process.pid() {
            self.forget_program();
        }
        let space = self.read_space(process.tid())?;
        self.links.on_stop(process, &space, true);
        Some(HostTarget::in_space(process.clone(), space))
    }

    /// Ends a stop that has only been glanced at.
    pub(crate) fn pass(&mut self) {
        self.links.release_buffers();
        self.links.on_resume();
        self.remote.resume();
        // A halt that was asked for during the stop has been dropped.
        if let State::Halting(tid, _) = self.state {
            self.remote.halt(self.pid, tid);
        }
    }
}
