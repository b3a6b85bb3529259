//! What a launch's arguments point to, as one command sees it.

use std::{cell::RefCell, collections::HashMap};

use acctrace_model::target::TargetError;
use acctrace_values::Buffers;

use super::view::View;

pub(super) struct LaunchMemory<'a> {
    view: &'a View,
    /// Asking may take a while, as long as earlier work is not over.
    extents: RefCell<HashMap<u64, u64>>,
    unsettled: &'a RefCell<Option<String>>,
}

impl<'a> LaunchMemory<'a> {
    /// `unsettled` comes to say why the kernel may find other contents than were read.
    pub(super) fn new(view: &'a View, unsettled: &'a RefCell<Option<String>>) -> Self {
        Self { view, extents: RefCell::default(), unsettled }
    }

    fn held(&self) -> Result<&crate::device::Buffers, TargetError> {
        let machine = &self.view.machine;
        let reason = if machine.lanes().is_some() {
            "that is the launch's argument, which can be read through only before 'enter'; use the variable of the kernel's frame"
        } else if machine.changer().is_none() {
            "that points to device memory, which was not saved; at a live stop, 'dump' saves it"
        } else {
            "that points to device memory, which can be read only while its launch is held"
        };
        self.view.buffers.as_deref().ok_or_else(|| TargetError::Device(reason.into()))
    }
}

impl Buffers for LaunchMemory<'_> {
    fn extent(&self, pointer: u64) -> Result<u64, TargetError> {
        if let Some(bytes) = self.extents.borrow().get(&pointer) {
            return Ok(*bytes);
        }
        let buffer = self.held()?.buffer(pointer)?;
        if buffer.unsettled.is_some() {
            self.unsettled.replace(buffer.unsettled);
        }
        self.extents.borrow_mut().insert(pointer, buffer.bytes);
        Ok(buffer.bytes)
    }

    fn read(&self, pointer: u64, offset: u64, bytes: &mut [u8]) -> Result<(), TargetError> {
        Ok(self.held()?.read(pointer, offset, bytes)?)
    }
}
