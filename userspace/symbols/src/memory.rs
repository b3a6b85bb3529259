//! Another process's memory, within the protections of its pages.

use std::{fs::File, io::IoSliceMut, os::unix::fs::FileExt as _};

use nix::{
    errno::Errno,
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};

use crate::Process;

impl Process {
    /// Fills as much of `buffer` as can be read, and returns how much that is.
    pub fn read_some_memory(self, address: u64, buffer: &mut [u8]) -> usize {
        let remote = [RemoteIoVec { base: address as usize, len: buffer.len() }];
        match process_vm_readv(
            Pid::from_raw(self.0 as i32),
            &mut [IoSliceMut::new(buffer)],
            &remote,
        ) {
            // Some sandboxes lack the call. The file ignores the protections.
            Err(Errno::ENOSYS) => File::open(self.entry("mem"))
                .and_then(|file| file.read_at(buffer, address))
                .unwrap_or(0),
            read => read.unwrap_or(0),
        }
    }

    /// Whether all of `buffer` could be filled.
    pub fn read_memory(self, address: u64, buffer: &mut [u8]) -> bool {
        self.read_some_memory(address, buffer) == buffer.len()
    }
}
