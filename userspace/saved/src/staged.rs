//! A file that gets its name only once it is complete.

use std::{
    fs::{File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{OpenOptionsExt as _, PermissionsExt as _},
    path::{Path, PathBuf},
};

use acctrace_symbols::path_to_open;
use nix::{
    fcntl::{AT_FDCWD, AtFlags},
    libc::O_TMPFILE,
    unistd::linkat,
};
use tempfile::{Builder, TempPath};

const TEMPORARY_PREFIX: &str = ".acctrace-";

/// Dropping it leaves no trace.
#[derive(Debug)]
pub struct Staged {
    path: PathBuf,
    file: File,
    /// Where the file system has no unnamed files.
    temporary: Option<TempPath>,
}

impl Staged {
    /// Changes nothing at `path`. The umask applies to `mode`.
    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        let folder = Self::folder_of(path);
        let unnamed = File::options().write(true).custom_flags(O_TMPFILE).mode(mode).open(folder);
        let (file, temporary) = match unnamed {
            Ok(file) => (file, None),
            Err(error)
                if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::IsADirectory) =>
            {
                let (file, name) = Builder::new()
                    .prefix(TEMPORARY_PREFIX)
                    .permissions(Permissions::from_mode(mode))
                    .tempfile_in(folder)?
                    .into_parts();
                (file, Some(name))
            }
            Err(error) => return Err(error),
        };
        Ok(Self { path: path.into(), file, temporary })
    }

    /// Where a file for this path is staged.
    pub fn folder_of(path: &Path) -> &Path {
        path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Waits for the disk, and then takes the place of whatever has the name.
    pub fn commit(self) -> io::Result<()> {
        self.commit_if(|_| Ok(()))
    }

    /// `check` comes after the wait for the disk, in which the path may have changed.
    pub(crate) fn commit_if(self, check: fn(&Path) -> io::Result<()>) -> io::Result<()> {
        self.file.sync_all()?;
        check(&self.path)?;
        let link = |name: &Path| -> io::Result<()> {
            let follow = AtFlags::AT_SYMLINK_FOLLOW;
            Ok(linkat(AT_FDCWD, &path_to_open(&self.file), AT_FDCWD, name, follow)?)
        };
        let folder = Self::folder_of(&self.path);
        match self.temporary {
            Some(temporary) => temporary.persist(&self.path)?,
            None if link(&self.path).is_ok() => {}
            // A link cannot replace a file.
            None => (Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, link)?)
                .persist(&self.path)?,
        }
        // The file is in place by now, even if its folder cannot be read.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }
}
