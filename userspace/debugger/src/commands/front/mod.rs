//! What a server needs of a session beyond its commands: both targets at once, and data for text.

mod sight;
mod spots;
mod traps;
mod tree;

use acctrace_model::target::TargetError;

pub use self::{
    sight::{SeenLane, SeenSpace, Sight},
    spots::Spot,
    traps::Trap,
    tree::{Group, Node},
};
use super::{CommandError, Session};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TargetKind {
    Host,
    Device,
}

impl TargetKind {
    pub fn name(self) -> &'static str {
        if self == Self::Host { "host" } else { "device" }
    }
}

impl Session {
    pub fn is_live(&self) -> bool {
        self.runner.is_some()
    }

    pub fn current_target(&self) -> TargetKind {
        if self.is_on_device() { TargetKind::Device } else { TargetKind::Host }
    }

    /// Makes it the current target. The device is attached for that, and stopped.
    pub fn turn_to(&mut self, target: TargetKind) -> Result<(), CommandError> {
        match (self.current_target() == target, &self.other_view) {
            (true, _) => drop(self.view()?),
            (false, Some(_)) => self.swap_views(),
            (false, None) => drop(self.choose_target(target.name())?),
        }
        Ok(())
    }

    /// Chooses a thread of that target. A frame is counted as `bt` counts it.
    pub fn select(
        &mut self,
        target: TargetKind,
        tid: u32,
        frame: Option<usize>,
    ) -> Result<(), CommandError> {
        self.turn_to(target)?;
        let view = self.view_mut()?;
        if tid != view.tid && !view.machine.threads().iter().any(|thread| thread.tid == tid) {
            return Err(TargetError::NoThread(tid).into());
        }
        if std::mem::replace(&mut view.tid, tid) != tid {
            (view.frame, view.hidden) = (0, 0);
        }
        view.frame = frame.unwrap_or(view.hidden);
        Ok(())
    }

    /// The back end of the device target, as far as that is known without attaching.
    pub fn device_backend_name(&self) -> Option<&'static str> {
        let of_core = self.device_core.as_ref().map(|device| device.link.backend);
        of_core.or_else(|| Some(self.device_backend()?.name))
    }

    pub fn is_device_attached(&self) -> bool {
        self.device_core.is_some() || self.runner.as_ref().is_some_and(|it| it.device.is_some())
    }

    /// All further stops are in this process, and its crash and its exit are seen. It may be one
    /// that has yet to execute its program.
    pub fn keep_to(&mut self, pid: u32) {
        self.with_runner(|runner| runner.keep_to(pid));
    }

    /// Has the instruction step that is planned for this host thread leave the others stopped.
    pub fn step_alone(&mut self, tid: u32) {
        self.with_runner(|runner| runner.hold_others(tid));
    }
}
