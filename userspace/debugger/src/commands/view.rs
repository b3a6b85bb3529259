//! What commands look at: a target, and the thread and frame that are chosen in it.

use std::rc::Rc;

use acctrace_model::target::{Frame, TargetError};
use acctrace_saved::About;
use acctrace_symbols::{Machine, Stack, StackEntry};
use acctrace_values::{Scope, Value, ValueError};

use super::{CommandError, launch_memory::LaunchMemory, parameters::Parameters};
use crate::device::{Buffers, DeviceTarget};

/// A value may depend on what the frame's callers passed.
const CALLERS: usize = 8;
/// How far up the stack a source line is looked for.
pub(super) const NEARBY_FRAMES: usize = 24;

pub(super) struct View {
    pub(super) machine: Rc<dyn Machine>,
    /// The same, if it is the device.
    pub(super) device: Option<Rc<DeviceTarget>>,
    pub(super) about: About,
    pub(super) tid: u32,
    pub(super) frame: usize,
    /// The inlined functions that a step has come to, and has yet to go into.
    pub(super) hidden: usize,
    /// While a launch is held.
    pub(super) buffers: Option<Rc<Buffers>>,
}

impl View {
    pub(super) fn new(machine: Box<dyn Machine>, about: About) -> Self {
        Self::sharing(machine.into(), about)
    }

    pub(super) fn sharing(machine: Rc<dyn Machine>, about: About) -> Self {
        Self { machine, device: None, tid: about.tid, about, frame: 0, hidden: 0, buffers: None }
    }

    /// Reaches to the current frame at least, unless the stack has changed.
    pub(super) fn stack(&self) -> Result<Stack, TargetError> {
        self.machine.stack(self.tid, self.frame + CALLERS)
    }

    pub(super) fn entry(&self) -> Result<StackEntry, CommandError> {
        let Stack { entries, incomplete } = self.stack()?;
        match incomplete.filter(|_| entries.is_empty() && self.device.is_some()) {
            Some(reason) => Err(TargetError::Device(reason).into()),
            None => entries.into_iter().nth(self.frame).ok_or(CommandError::NoFrame(self.frame)),
        }
    }

    /// The current frame if it has a line, or else the nearest caller that has.
    pub(super) fn nearest_line(&self) -> Option<(usize, Frame)> {
        let frames = self.machine.backtrace(self.tid, self.frame + NEARBY_FRAMES).ok()?.frames;
        frames
            .into_iter()
            .enumerate()
            .skip(self.frame)
            .find(|(_, frame)| frame.line.is_some() && frame.file.is_some())
    }

    pub(super) fn no_source(&self) -> CommandError {
        if self.device.is_some() { CommandError::NoLaneLine } else { CommandError::NoSource }
    }

    pub(super) fn coordinate(&self, name: &str) -> Option<Value> {
        self.device.as_ref()?.block.as_ref()?.builtin(self.tid, name)
    }

    pub(super) fn with_scope<T>(
        &self,
        work: impl FnOnce(&Scope<'_>) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        self.with_parameters(&Parameters::of(&self.about), work)
    }

    pub(super) fn with_parameters<T>(
        &self,
        parameters: &Parameters<'_>,
        work: impl FnOnce(&Scope<'_>) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let parameter = |name: &str| {
            let in_kernel = || {
                parameters.find_pointer(
                    name,
                    &self.device.as_ref()?.frames(self.tid).ok()?.last()?.pointers,
                )
            };
            self.coordinate(name).or_else(in_kernel).or_else(|| parameters.find(name))
        };
        let stack = self.stack().or_else(|error| match error {
            TargetError::ThreadRunning(_) => Ok(Stack::default()),
            error => Err(error),
        })?;
        let has_lane = self.device.as_ref().is_some_and(|device| device.block.is_some());
        let lack = stack.incomplete.clone().filter(|_| has_lane && stack.entries.is_empty());
        let memory = LaunchMemory::new(self, &parameters.unsettled);
        let scope = Scope::new(&*self.machine, self.tid, &stack, self.frame).with_buffers(&memory);
        work(&scope.with_names(&parameter)).map_err(|error| match (error, lack) {
            (CommandError::Value(ValueError::NoName(_)), Some(lack)) => {
                TargetError::Device(lack).into()
            }
            (error, _) => error,
        })
    }
}
