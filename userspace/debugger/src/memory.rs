//! Another process's memory, within the protections of its pages.

use std::io::IoSlice;

use acctrace_model::target::TargetError;
use acctrace_symbols::{PAGE, Process};
use nix::{
    sys::uio::{RemoteIoVec, process_vm_writev},
    unistd::Pid,
};

/// The memory of the process that has this thread.
#[derive(Clone, Copy)]
pub(crate) struct Memory(pub(crate) u32);

impl Memory {
    pub(crate) fn read(self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        let length = buffer.len();
        match Process(self.0).read_some_memory(address, buffer) {
            read if read == length => Ok(()),
            read => Err(TargetError::Memory(address.wrapping_add(read as u64))),
        }
    }

    pub(crate) fn write(self, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        match process_vm_writev(Pid::from_raw(self.0 as i32), &[IoSlice::new(bytes)], &remote)
            .unwrap_or(0)
        {
            written if written == bytes.len() => Ok(()),
            written => Err(TargetError::NotWritable(address.wrapping_add(written as u64))),
        }
    }

    pub(crate) fn word(self, address: u64) -> Result<u64, TargetError> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }
}

/// The bytes before the first NUL, or `limit` of them. It reads no page beyond the NUL's own.
pub(crate) fn read_string(
    read: impl Fn(u64, &mut [u8]) -> Result<(), TargetError>,
    address: u64,
    limit: usize,
) -> Result<Vec<u8>, TargetError> {
    let mut text = Vec::new();
    while text.len() < limit {
        let (start, next) = (text.len(), address.wrapping_add(text.len() as u64));
        text.resize(limit.min(start + (PAGE - next % PAGE) as usize), 0);
        read(next, &mut text[start..])?;
        if let Some(end) = text[start..].iter().position(|byte| *byte == 0) {
            text.truncate(start + end);
            break;
        }
    }
    Ok(text)
}
