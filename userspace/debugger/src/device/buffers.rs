//! The memory that the arguments of a held launch point to.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use acctrace_helper::{Buffer, Bytes, Contents, Launch, MAX_READ_BYTES, Request};

use super::{DeviceError, Link};

pub(crate) struct Buffers {
    pub(crate) link: Rc<Link>,
    launch: Launch,
    known: RefCell<HashMap<u64, Buffer>>,
}

impl Buffers {
    pub(crate) fn new(link: Rc<Link>, launch: Launch) -> Self {
        Self { link, launch, known: RefCell::default() }
    }

    /// `pointer` is the value of an argument.
    pub(crate) fn buffer(&self, pointer: u64) -> Result<Buffer, DeviceError> {
        if let Some(buffer) = self.known.borrow().get(&pointer) {
            return Ok(buffer.clone());
        }
        self.link.require("buffers", "read device memory at a launch")?;
        self.link.has_read_buffers.set(true);
        let buffer: Buffer =
            self.link.request(&Request::Buffer { launch: self.launch.clone(), pointer })?;
        // Earlier work may be over by the next look.
        if buffer.unsettled.is_none() {
            self.known.borrow_mut().insert(pointer, buffer.clone());
        }
        Ok(buffer)
    }

    /// It must lie within what `buffer` has given.
    pub(crate) fn read(&self, pointer: u64, offset: u64, to: &mut [u8]) -> Result<(), DeviceError> {
        let short = || DeviceError::Refused("the back end read less than it was asked to".into());
        let starts = (offset..).step_by(MAX_READ_BYTES as usize);
        for (start, chunk) in starts.zip(to.chunks_mut(MAX_READ_BYTES as usize)) {
            let (launch, part) = (self.launch.clone(), start..start + chunk.len() as u64);
            match self.link.request(&Request::ReadBuffer { launch, pointer, part })? {
                Contents::Bytes(Bytes(bytes)) => {
                    chunk.copy_from_slice(bytes.get(..chunk.len()).ok_or_else(short)?)
                }
                Contents::AtHost(address) => {
                    self.link.services.borrow().memory().read(address, chunk).or(Err(short()))?
                }
            }
        }
        Ok(())
    }
}

impl Link {
    pub(crate) fn release_buffers(&self) {
        if self.has_read_buffers.take() {
            // What it fails to give back is only some memory.
            let _ = self.request::<()>(&Request::Release);
        }
    }
}
