//! Tells a runtime from other code: by its file name, or else by its SONAME.

use std::{
    collections::HashMap,
    hash::{BuildHasher as _, RandomState},
    io,
    path::Path,
    sync::Mutex,
};

use acctrace_model::{backend::Backend, sync::lock};
use acctrace_symbols::{Mapping, Process};

const MAX_REMEMBERED: usize = 16 << 10;

pub(crate) struct Recogniser {
    backends: &'static [&'static Backend],
    /// Most programs map the same few files, and each is read only once.
    verdicts: Mutex<HashMap<u64, Option<&'static Backend>>>,
    hasher: RandomState,
}

impl Recogniser {
    pub(crate) fn new(backends: &'static [&'static Backend]) -> Self {
        Self { backends, verdicts: Mutex::default(), hasher: RandomState::new() }
    }

    pub(crate) fn by_name(&self, path: &Path) -> Option<&'static Backend> {
        self.backends.iter().copied().find(|backend| backend.owns(path))
    }

    /// Fails when the file had to be read, and could not.
    pub(crate) fn backend_of(
        &self,
        process: Process,
        mapping: &Mapping,
    ) -> io::Result<Option<&'static Backend>> {
        // Without the device, the containers of one image share their verdicts.
        let length = mapping.range.end - mapping.range.start;
        let key =
            self.hasher.hash_one((mapping.inode, mapping.offset, length, mapping.path.as_os_str()));
        let verdicts = || lock(&self.verdicts);
        if let Some(verdict) = verdicts().get(&key) {
            return Ok(*verdict);
        }
        let verdict = match self.by_name(&mapping.path) {
            None => process.soname(mapping)?.and_then(|name| self.by_name(&name)),
            named => named,
        };
        let mut verdicts = verdicts();
        if verdicts.len() >= MAX_REMEMBERED {
            verdicts.clear();
        }
        // A load event has no inode when its path is too long.
        if mapping.inode != 0 {
            verdicts.insert(key, verdict);
        }
        Ok(verdict)
    }

    /// The mappings of runtimes' code, and a thread through which they can be opened.
    pub(crate) fn runtimes_of(
        &self,
        process: Process,
    ) -> io::Result<(Process, Vec<(Mapping, &'static Backend)>)> {
        let (thread, code) = process.mapped_code()?;
        let runtime = |mapping| Some((self.backend_of(thread, &mapping).ok()??, mapping));
        Ok((
            thread,
            code.into_iter().filter_map(runtime).map(|(backend, at)| (at, backend)).collect(),
        ))
    }
}
