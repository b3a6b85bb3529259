//! The records of an address space: its modules, its mappings and the memory that was copied.

use std::{ops::Range, path::Path};

use acctrace_symbols::Mapping;
use serde::{Deserialize, Serialize};

use super::{
    Hex,
    field::{List, Packed, harmless},
};
use crate::{
    files::Wanted,
    library::{Headers, Load},
};

pub(crate) const MAX_RECORD_MEMORY: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct ModuleRecord {
    /// Counted from 1.
    pub(super) id: u64,
    path: String,
    start: Hex,
    end: Hex,
    build_id: Option<String>,
    segments: Option<List<Load>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MappingRecord {
    start: Hex,
    end: Hex,
    permissions: String,
    offset: Hex,
    path: String,
    module: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MemoryRecord {
    address: Hex,
    size: usize,
    data: Packed,
}

impl ModuleRecord {
    pub(crate) fn new(id: u64, path: &Path, range: Range<u64>, headers: Option<Headers>) -> Self {
        let (build_id, segments) =
            headers.map_or((None, None), |it| (it.build_id, Some(List(it.loads))));
        let path = path.to_string_lossy().into_owned();
        Self { id, path, start: Hex(range.start), end: Hex(range.end), build_id, segments }
    }

    pub(super) fn restore(self) -> Wanted {
        let headers = (self.build_id.is_some() || self.segments.is_some()).then(|| Headers {
            build_id: self.build_id.as_deref().map(harmless),
            loads: self.segments.unwrap_or_default().0,
        });
        Wanted { path: self.path.into(), headers, is_program: false, has_code: true }
    }
}

impl MappingRecord {
    pub(crate) fn new(mapping: &Mapping, module: Option<u64>) -> Self {
        let letters = [(mapping.readable, 'r'), (mapping.writable, 'w'), (mapping.executable, 'x')];
        Self {
            start: Hex(mapping.range.start),
            end: Hex(mapping.range.end),
            permissions: letters.iter().map(|(has, it)| if *has { *it } else { '-' }).collect(),
            offset: Hex(mapping.offset),
            path: mapping.path.to_string_lossy().into_owned(),
            module,
        }
    }

    /// Its inode number is the id of its module.
    pub(super) fn restore(self) -> Option<Mapping> {
        (self.start.0 < self.end.0).then(|| Mapping {
            range: self.start.0..self.end.0,
            readable: self.permissions.contains('r'),
            writable: self.permissions.contains('w'),
            executable: self.permissions.contains('x'),
            offset: self.offset.0,
            inode: self.module.unwrap_or(0),
            path: self.path.into(),
        })
    }
}

impl MemoryRecord {
    pub(crate) fn new(address: u64, bytes: &[u8]) -> Self {
        Self { address: Hex(address), size: bytes.len(), data: Packed::new(bytes) }
    }

    pub(super) fn size(&self) -> usize {
        self.size.min(MAX_RECORD_MEMORY)
    }

    pub(super) fn restore(self) -> Option<(u64, Vec<u8>)> {
        let bytes = self.data.bytes(self.size()).filter(|bytes| bytes.len() == self.size)?;
        Some((self.address.0, bytes))
    }
}
