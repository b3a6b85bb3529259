//! Reading an image of unknown length from a process.

use std::{io, ops::Range};

use acctrace_model::parameter::ImageError;
use acctrace_symbols::PAGE;

const MAX_IMAGE_BYTES: u64 = 2 << 30;

/// The memory from one address on. As a stream, it ends where the readable memory does.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    read: &'a dyn Fn(u64, &mut [u8]) -> bool,
    address: u64,
}

impl<'a> Memory<'a> {
    pub fn new(read: &'a dyn Fn(u64, &mut [u8]) -> bool, address: u64) -> Self {
        Self { read, address }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self, offset: u64, size: u64) -> Result<Vec<u8>, ImageError> {
        let start = self.extent(offset.saturating_add(size))?.end - size;
        let mut bytes = vec![0; size as usize];
        let is_read = size == 0 || (self.read)(start, &mut bytes);
        is_read.then_some(bytes).ok_or(ImageError::Unreadable(start))
    }

    pub fn number(&self, offset: u64, width: usize) -> Result<u64, ImageError> {
        Ok(super::number(&self.bytes(offset, width as u64)?, 0, width).unwrap_or_default())
    }

    /// Follows a wrapper (`magic`, a version, an address), if one starts here.
    pub fn behind_wrapper(self, magic: &[u8]) -> Result<Self, ImageError> {
        let address = if self.bytes(0, 4)? == magic { self.number(8, 8)? } else { self.address };
        Ok(Self { address, ..self })
    }

    /// The first `size` bytes, if an image can be that long.
    pub fn extent(&self, size: u64) -> Result<Range<u64>, ImageError> {
        if size > MAX_IMAGE_BYTES {
            return Err(ImageError::TooLarge { limit: MAX_IMAGE_BYTES });
        }
        let end = self.address.checked_add(size).ok_or(ImageError::Unreadable(self.address))?;
        Ok(self.address..end)
    }
}

impl io::Read for Memory<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let in_page = (PAGE - self.address % PAGE).min(u64::MAX - self.address);
        let mut size = buffer.len().min(in_page as usize);
        while size > 0 && !(self.read)(self.address, &mut buffer[..size]) {
            size /= 2;
        }
        self.address += size as u64;
        Ok(size)
    }
}
