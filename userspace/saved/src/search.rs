//! Finding the files that a saved process names.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use acctrace_symbols::{Files, Mapping, path_to_open};
use nix::{
    errno::Errno,
    fcntl::{OFlag, OpenHow, ResolveFlag, open, openat2},
    sys::{
        stat::Mode,
        statfs::{DEBUGFS_MAGIC, PROC_SUPER_MAGIC, SYSFS_MAGIC, TRACEFS_MAGIC, fstatfs},
    },
};

use crate::SavedError;

const LOOK_ONLY: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// The folder that stands for the process's `/`.
    pub sysroot: Option<PathBuf>,
    /// The executable, if it is not where it was.
    pub program: Option<PathBuf>,
}

impl OpenOptions {
    pub fn check(&self) -> Result<(), SavedError> {
        if let Some(sysroot) = &self.sysroot {
            open_folder(sysroot).map_err(|cause| SavedError::read(sysroot, cause))?;
        }
        if let Some(program) = &self.program {
            open_regular(program).map_err(|cause| SavedError::read(program, cause))?;
        }
        Ok(())
    }

    /// Opens a regular file as the process would have found it.
    pub(crate) fn open_inside(&self, path: &Path) -> io::Result<File> {
        let Some(sysroot) = &self.sysroot else { return open_regular(path) };
        open_below(&open_folder(sysroot)?, path)
    }
}

/// For code that has no mappings of files, such as a device's.
impl Files for OpenOptions {
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File> {
        self.open_inside(&mapping.path)
    }

    /// Sources and debug files are more often on this host than in a copy of the root folder.
    fn open_path(&self, path: &Path) -> io::Result<File> {
        self.open_inside(path).or_else(|_| open_regular(path))
    }

    fn contents(&self, _: &Mapping) -> Option<Vec<u8>> {
        None
    }
}

pub(crate) fn open_folder(path: &Path) -> io::Result<File> {
    Ok(open(path, LOOK_ONLY | OFlag::O_DIRECTORY, Mode::empty())?.into())
}

/// Opens a regular file as if `root` were `/`.
pub(crate) fn open_below(root: &File, path: &Path) -> io::Result<File> {
    let how = OpenHow::new().flags(LOOK_ONLY).resolve(ResolveFlag::RESOLVE_IN_ROOT);
    match openat2(root, path, how) {
        Err(Errno::ENOSYS) => {
            open_regular(&path_to_open(root).join(path.strip_prefix("/").unwrap_or(path)))
        }
        found => reopen_if_regular(&found?.into()),
    }
}

/// Opening a device could have effects of its own, and opening a FIFO would wait.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    reopen_if_regular(&open(path, LOOK_ONLY, Mode::empty())?.into())
}

fn reopen_if_regular(found: &File) -> io::Result<File> {
    let kernels = [PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC];
    let metadata = found.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder"));
    }
    if !metadata.is_file() || kernels.contains(&fstatfs(found)?.filesystem_type()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path_to_open(found))
}
