//! Reads the pages of the process that are safe to read.

use std::{collections::HashSet, io::IoSliceMut, os::unix::ffi::OsStrExt as _};

use acctrace_symbols::{AddressSpace, Mapping, Process};
use nix::{
    errno::Errno,
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};

use super::PAGE;
use crate::{DryRunError, Result};

pub(super) struct Target<'a> {
    thread: Process,
    space: &'a AddressSpace,
    /// Read before an address is called bad: the heap may have grown since `space` was read.
    newer_mappings: Option<Vec<Mapping>>,
    /// By the mapping's start.
    ordinary: HashSet<u64>,
}

impl<'a> Target<'a> {
    pub(super) fn new(thread: Process, space: &'a AddressSpace) -> Self {
        Self { thread, space, newer_mappings: None, ordinary: HashSet::new() }
    }

    /// Checks that `address` is in ordinary memory, and says whether that is writable.
    pub(super) fn inspect(&mut self, address: u64) -> Result<bool> {
        let mapping = match self.space.mapping_at(address).filter(|mapping| mapping.readable) {
            Some(mapping) => mapping.clone(),
            None => self.newer_mapping(address)?.clone(),
        };
        if !self.ordinary.contains(&mapping.range.start) {
            let ordinary = match mapping.path.as_os_str().as_bytes() {
                [] | b"[heap]" | b"[stack]" | b"[vdso]" => true,
                name if name.starts_with(b"[anon:") => true,
                _ => mapping.inode != 0 && self.thread.open_mapped(&mapping).is_ok(),
            };
            if !ordinary {
                return Err(self.unless_gone(DryRunError::DeviceMemory(address)));
            }
            self.ordinary.insert(mapping.range.start);
        }
        Ok(mapping.writable)
    }

    fn newer_mapping(&mut self, address: u64) -> Result<&Mapping> {
        let mappings =
            (self.newer_mappings).get_or_insert_with(|| self.thread.mappings().unwrap_or_default());
        if mappings.is_empty() {
            return Err(DryRunError::ProcessGone);
        }
        let index = mappings.partition_point(|mapping| mapping.range.end <= address);
        (mappings.get(index))
            .filter(|mapping| mapping.range.contains(&address) && mapping.readable)
            .ok_or(DryRunError::BadAddress(address))
    }

    /// The page that holds `address`, which must have been inspected.
    pub(super) fn read(&self, address: u64, page: &mut [u8; PAGE]) -> Result<()> {
        let remote = [RemoteIoVec { base: address as usize / PAGE * PAGE, len: PAGE }];
        let thread = Pid::from_raw(self.thread.0 as i32);
        match process_vm_readv(thread, &mut [IoSliceMut::new(page)], &remote) {
            Ok(PAGE) => Ok(()),
            Err(Errno::ENOSYS) if self.thread.read_memory(remote[0].base as u64, page) => Ok(()),
            Err(Errno::ESRCH) => Err(DryRunError::ProcessGone),
            Err(Errno::EPERM) => Err(DryRunError::Denied),
            _ => Err(DryRunError::BadAddress(address)),
        }
    }

    pub(super) fn unless_gone(&self, error: DryRunError) -> DryRunError {
        if self.thread.is_live() { error } else { DryRunError::ProcessGone }
    }
}
