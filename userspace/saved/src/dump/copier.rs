//! Copies the memory of segments into a core.

use acctrace_model::target::TargetError;
use acctrace_symbols::{Machine, PAGE};

use super::plan::Segment;
use crate::{
    Destination, SavedError,
    elf::{self, ProgramHeader},
};

const BUFFER_BYTES: u64 = 1 << 20;
const ZEROS: [u8; PAGE as usize] = [0; _];

pub(super) struct Copier<'a> {
    machine: &'a dyn Machine,
    destination: &'a Destination,
    keep_going: &'a dyn Fn(u64, u64) -> bool,
    buffer: Vec<u8>,
    done: u64,
    total: u64,
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        machine: &'a dyn Machine,
        destination: &'a Destination,
        keep_going: &'a dyn Fn(u64, u64) -> bool,
        total: u64,
    ) -> Self {
        let buffer = vec![0; BUFFER_BYTES as usize];
        Self { machine, destination, keep_going, buffer, done: 0, total }
    }

    /// The contents end at the first page that cannot be read, such as one beyond its file's end.
    pub(super) fn copy(
        &mut self,
        segment: &Segment,
        offset: u64,
    ) -> Result<ProgramHeader, SavedError> {
        let address = segment.range.start;
        let mut header = ProgramHeader {
            kind: elf::PT_LOAD,
            flags: segment.flags,
            offset,
            address,
            physical_address: 0,
            file_size: segment.file_size(),
            memory_size: segment.range.end - address,
            alignment: PAGE,
        };
        for run in &segment.runs {
            for start in run.clone().step_by(BUFFER_BYTES as usize) {
                let wanted = BUFFER_BYTES.min(run.end - start);
                let read = self.read(start, wanted)?;
                self.write(offset + (start - address), read)?;
                self.done += wanted;
                if !(self.keep_going)(self.done, self.total) {
                    return Err(SavedError::Cancelled);
                }
                if read < wanted {
                    header.file_size = start + read - address;
                    header.flags &= !elf::PF_REST_IS_ZERO;
                    return Ok(header);
                }
            }
        }
        Ok(header)
    }

    /// Returns how much could be read.
    fn read(&mut self, start: u64, mut length: u64) -> Result<u64, SavedError> {
        while length > 0 {
            match self.machine.read_memory(start, &mut self.buffer[..length as usize]) {
                Ok(()) => break,
                Err(TargetError::Memory(at)) => {
                    length = at.saturating_sub(start).min(length - 1) / PAGE * PAGE;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(length)
    }

    /// Leaves holes for pages of zeros.
    fn write(&self, mut offset: u64, length: u64) -> Result<(), SavedError> {
        let (pages, _) = self.buffer[..length as usize].as_chunks();
        for run in pages.chunk_by(|a, b| (*a == ZEROS) == (*b == ZEROS)) {
            if run[0] != ZEROS {
                self.destination.write_at(offset, run.as_flattened())?;
            }
            offset += run.len() as u64 * PAGE;
        }
        Ok(())
    }
}
