//! Memory of which only parts were kept.

use std::{collections::BTreeMap, ops::Range, path::Path};

use acctrace_model::target::TargetError;
use acctrace_symbols::{AddressSpace, Mapping};

const MAX_BYTES: usize = 256 << 20;
/// What a run costs beside its bytes, so that tiny ones count too.
const RUN_OVERHEAD: usize = 64;

/// Runs of bytes by address. They do not overlap.
#[derive(Default)]
pub(crate) struct Pages {
    runs: BTreeMap<u64, Vec<u8>>,
    bytes: usize,
}

impl Pages {
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.bytes + bytes + RUN_OVERHEAD <= MAX_BYTES
    }

    /// Returns whether the bytes were new, and within the limit.
    pub(crate) fn insert(&mut self, address: u64, bytes: Vec<u8>) -> bool {
        let Some(end) = address.checked_add(bytes.len() as u64) else { return false };
        let fits =
            self.has_room_for(bytes.len()) && self.first_gap(address..end) == Some(address..end);
        if fits {
            self.bytes += bytes.len() + RUN_OVERHEAD;
            self.runs.insert(address, bytes);
        }
        fits
    }

    /// The first part of `range` that is not here.
    pub(crate) fn first_gap(&self, Range { mut start, end }: Range<u64>) -> Option<Range<u64>> {
        while start < end {
            let Some(known) = self.bytes_from(start) else {
                return Some(start..self.runs.range(start..end).next().map_or(end, |(at, _)| *at));
            };
            start += known.len() as u64;
        }
        None
    }

    /// The rest of the run that holds `address`.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let (start, bytes) = self.runs.range(..=address).next_back()?;
        bytes.get((address - start) as usize..).filter(|rest| !rest.is_empty())
    }

    pub(crate) fn read_some(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        self.bytes_from(address).map(|bytes| fill_start(buffer, bytes))
    }

    pub(crate) fn vdso(&self, mappings: &[Mapping]) -> Option<Vec<u8>> {
        let Range { start, end } = vdso_in(mappings)?;
        Some(self.bytes_from(start)?.get(..(end - start) as usize)?.to_vec())
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.runs.iter().map(|(address, bytes)| (*address, &bytes[..]))
    }
}

pub(crate) fn vdso_in(mappings: &[Mapping]) -> Option<Range<u64>> {
    let is_vdso = |mapping: &&Mapping| mapping.path.as_os_str() == "[vdso]";
    mappings.iter().rfind(is_vdso).map(|mapping| mapping.range.clone())
}

pub(crate) fn fill_start(buffer: &mut [u8], bytes: &[u8]) -> usize {
    let length = buffer.len().min(bytes.len());
    buffer[..length].copy_from_slice(&bytes[..length]);
    length
}

/// Whether a mapping's name is that of a driver's memory, which must not be read.
pub(crate) fn names_a_device(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    let starts_with = |any: &[&str]| any.iter().any(|start| name.starts_with(start.as_bytes()));
    starts_with(&["/dev/", "/sys/", "/dmabuf", "anon_inode:", "[vvar", "[vsyscall]"])
        && !starts_with(&["/dev/zero", "/dev/shm/", "/dev/hugepages/"])
}

/// Fills `buffer` in pieces. `some` fills the start of what it is given, and says how much.
pub(crate) fn read_in_pieces(
    space: &AddressSpace,
    mut address: u64,
    mut buffer: &mut [u8],
    some: impl Fn(u64, &mut [u8]) -> Option<usize>,
) -> Result<(), TargetError> {
    while !buffer.is_empty() {
        let Some(length @ 1..) = some(address, buffer) else {
            return Err(match space.mapping_at(address) {
                Some(_) => TargetError::NotSaved(address),
                None => TargetError::Memory(address),
            });
        };
        address = address.checked_add(length as u64).ok_or(TargetError::Memory(address))?;
        buffer = &mut buffer[length..];
    }
    Ok(())
}
