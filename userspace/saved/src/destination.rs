//! A private file for what is saved, and the limits on its place and size.

use std::{
    fs::{self, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt as _, PermissionsExt as _},
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    sys::{
        resource::{Resource, getrlimit},
        statvfs::fstatvfs,
    },
    unistd::fchown,
};

use crate::{SavedError, Staged, invoking_user};

const MODE: u32 = 0o600;

/// Where a snapshot, a core or an array is to go. Dropping it leaves no trace.
#[derive(Debug)]
pub struct Destination {
    staged: Staged,
    /// To write beyond it would raise SIGXFSZ.
    size_limit: u64,
}

/// A complete file that is yet to reach the disk and get its name.
#[derive(Debug)]
#[must_use = "the file vanishes unless it is committed"]
pub struct Pending {
    destination: Destination,
    written: Written,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Written {
    pub path: PathBuf,
    /// The file's length. A core's holes take no room on disk.
    pub bytes: u64,
    pub threads: usize,
}

impl Destination {
    /// Fails now for all that can be known now, and changes nothing at `path`.
    pub fn prepare(path: &Path) -> Result<Self, SavedError> {
        Self::create(path).map_err(|cause| SavedError::write(path, cause))
    }

    fn create(path: &Path) -> io::Result<Self> {
        check_replaceable(path)?;
        let staged = Staged::create(path, MODE)?;
        // Only the umask can have changed it, and some file systems have no modes to set.
        let _ = staged.file().set_permissions(Permissions::from_mode(MODE));
        let (size_limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        Ok(Self { staged, size_limit })
    }

    pub fn path(&self) -> &Path {
        self.staged.path()
    }

    /// Under sudo, lets the user read it. Some file systems have no owners to set.
    pub fn give_to_invoking_user(&self) {
        let _ = invoking_user().map(|(uid, gid)| fchown(self.staged.file(), Some(uid), Some(gid)));
    }

    /// The process may need this disk too, so it is not filled in vain.
    pub fn check_room(&self, bytes: u64) -> Result<(), SavedError> {
        let Some(disk) = fstatvfs(self.staged.file()).ok().filter(|disk| disk.blocks() > 0) else {
            return Ok(());
        };
        let free = disk.blocks_available().saturating_mul(disk.fragment_size());
        if bytes <= free {
            return Ok(());
        }
        let reason = format!("no space for {bytes} bytes, since only {free} are free");
        Err(SavedError::write(self.path(), io::Error::new(ErrorKind::StorageFull, reason)))
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), SavedError> {
        self.check_length(offset + bytes.len() as u64)?;
        self.staged
            .file()
            .write_all_at(bytes, offset)
            .map_err(|cause| SavedError::write(self.path(), cause))
    }

    pub fn finish(self, bytes: u64, threads: usize) -> Result<Pending, SavedError> {
        self.check_length(bytes)?;
        self.staged.file().set_len(bytes).map_err(|cause| SavedError::write(self.path(), cause))?;
        let written = Written { path: self.path().into(), bytes, threads };
        Ok(Pending { destination: self, written })
    }

    fn check_length(&self, length: u64) -> Result<(), SavedError> {
        match length <= self.size_limit {
            true => Ok(()),
            false => Err(SavedError::write(self.path(), Errno::EFBIG)),
        }
    }
}

impl Pending {
    /// Waits for the disk, so let the process run on first.
    pub fn commit(self) -> Result<Written, SavedError> {
        let named = self.destination.staged.commit_if(check_replaceable);
        named.map_err(|cause| SavedError::write(&self.written.path, cause))?;
        Ok(self.written)
    }
}

fn check_replaceable(path: &Path) -> io::Result<()> {
    let last = path.as_os_str().as_encoded_bytes().rsplit(|byte| *byte == b'/').next();
    let reason = match fs::symlink_metadata(path) {
        Ok(found) if found.is_file() => return Ok(()),
        Ok(found) if found.is_dir() => "it is a folder; name a file in it",
        Ok(found) if found.is_symlink() => "it is a symbolic link; name a regular file",
        Ok(_) => "it is a device, a pipe or a socket; name a regular file",
        Err(_) if matches!(last, Some(b"" | b"." | b"..")) => "the name of the file is missing",
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
    };
    Err(io::Error::new(ErrorKind::InvalidInput, reason))
}
