//! The files of a process that runs on, and may exit. Opening them all while it is held would
//! cost more than the rest of a capture, so only its root folder is opened then.

use std::{fs::File, io, os::unix::fs::MetadataExt as _, path::Path, sync::Arc};

use acctrace_symbols::{Files, Mapping, Process};

use crate::search::{open_below, open_folder, open_regular};

pub(super) struct LastingFiles {
    first: Arc<dyn Files>,
    /// A thread of a live process, and its root folder.
    live: Option<(Process, File)>,
    vdso: Option<Vec<u8>>,
}

impl LastingFiles {
    pub(super) fn new(
        first: &Arc<dyn Files>,
        held: Option<Process>,
        vdso: Option<Vec<u8>>,
    ) -> Self {
        let live = held.and_then(|thread| Some((thread, open_folder(&thread.entry("root")).ok()?)));
        Self { first: first.clone(), live, vdso }
    }
}

impl Files for LastingFiles {
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File> {
        let found = self.first.open_mapped(mapping);
        let Some((thread, root)) = &self.live else { return found };
        let is_same = |file: &File| file.metadata().is_ok_and(|it| it.ino() == mapping.inode);
        // Another file can have taken the address. Some file systems show two inode numbers.
        let is_still_mapped = || thread.mappings().is_ok_and(|now| now.contains(mapping));
        (found.ok().filter(|file| is_same(file) || is_still_mapped()))
            .or_else(|| open_below(root, &mapping.path).ok().filter(is_same))
            // Under chroot, the path starts from the reader's root.
            .or_else(|| open_regular(&mapping.path).ok().filter(is_same))
            .ok_or_else(|| io::Error::other("the file has gone, and the process with it"))
    }

    fn open_path(&self, path: &Path) -> io::Result<File> {
        match &self.live {
            Some((_, root)) => self.first.open_path(path).or_else(|_| open_below(root, path)),
            None => self.first.open_path(path),
        }
    }

    fn contents(&self, _: &Mapping) -> Option<Vec<u8>> {
        self.vdso.clone()
    }
}
