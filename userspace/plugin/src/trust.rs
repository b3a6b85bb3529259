//! Opens a path only if no other user can change where it leads, or what is there.
//!
//! Each step is opened from the one before, and judged by its descriptor: what is checked is what
//! is used.

use std::{
    ffi::OsString,
    fs::{File, Metadata},
    io,
    os::{
        fd::{AsFd as _, AsRawFd as _},
        unix::fs::{MetadataExt as _, PermissionsExt as _},
    },
    path::{self, Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, openat, readlinkat},
    sys::stat::Mode,
};

use crate::PathError;

const MAX_LINKS: usize = 40;
const OTHERS_WRITE: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// Whose files may be used: root's, and one user's.
#[derive(Debug, Clone, Copy)]
pub struct Trust {
    user: u32,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Trusted {
    /// Open for reading.
    pub file: File,
    /// Absolute, and without links.
    pub path: PathBuf,
}

struct Step {
    place: File,
    path: PathBuf,
    metadata: Metadata,
}

impl Trust {
    pub fn in_user(user: u32) -> Self {
        Self { user }
    }

    pub fn program(self, path: &Path) -> Result<Trusted, PathError> {
        let program = self.file(path)?;
        match program.file.metadata().is_ok_and(|found| found.permissions().mode() & 0o111 != 0) {
            true => Ok(program),
            false => Err(PathError::NotExecutable(program.path)),
        }
    }

    pub(crate) fn file(self, path: &Path) -> Result<Trusted, PathError> {
        let Step { place, path, metadata } = self.walk(path)?;
        if !metadata.is_file() {
            return Err(PathError::WrongKind(path, "regular file"));
        }
        let file = File::open(format!("/proc/self/fd/{}", place.as_raw_fd()));
        Ok(Trusted { file: file.map_err(failure_at(&path))?, path })
    }

    /// The names in it, sorted.
    pub(crate) fn folder(self, path: &Path) -> Result<Vec<OsString>, PathError> {
        let Step { path, metadata, .. } = self.walk(path)?;
        if !metadata.is_dir() {
            return Err(PathError::WrongKind(path, "folder"));
        }
        if is_writable(&metadata) {
            return Err(PathError::Shared(path));
        }
        let names =
            path.read_dir().and_then(|all| all.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(failure_at(&path))?;
        names.sort();
        Ok(names)
    }

    fn walk(self, path: &Path) -> Result<Step, PathError> {
        let backwards = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut ahead = backwards(&path::absolute(path).map_err(failure_at(path))?);
        let (mut here, mut links) = (self.step(None, "/".into())?, 0);
        while let Some(name) = ahead.pop() {
            let next = self.step(Some(&here), name)?;
            if !next.metadata.is_symlink() {
                here = next;
                continue;
            }
            links += 1;
            let target =
                if links > MAX_LINKS { Err(Errno::ELOOP) } else { readlinkat(&next.place, "") };
            ahead.extend(backwards(target.map_err(failure_at(&next.path))?.as_ref()));
        }
        Ok(here)
    }

    fn step(self, from: Option<&Step>, name: OsString) -> Result<Step, PathError> {
        let mut path = from.map(|from| from.path.clone()).unwrap_or_default();
        match name.to_str() {
            Some(".") => {}
            Some("..") => drop(path.pop()),
            _ => path.push(&name),
        }
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let folder = from.map_or(AT_FDCWD, |from| from.place.as_fd());
        let place = openat(folder, &*name, flags, Mode::empty()).map_err(failure_at(&path))?;
        let place = File::from(place);
        let metadata = place.metadata().map_err(failure_at(&path))?;
        // Anybody may put a hard link to root's file into a folder like /tmp, but not to a folder.
        if let Some(from) = from.filter(|from| is_writable(&from.metadata) && !metadata.is_dir()) {
            return Err(PathError::Shared(from.path.clone()));
        }
        if ![0, self.user].contains(&metadata.uid()) {
            return Err(PathError::Foreign { path, owner: metadata.uid() });
        }
        let guards_entries = metadata.is_dir() && metadata.mode() & STICKY != 0;
        if is_writable(&metadata) && !guards_entries && !metadata.is_symlink() {
            return Err(PathError::Writable(path));
        }
        Ok(Step { place, path, metadata })
    }
}

/// An access control list that lets anybody else write shows in the group's bits.
fn is_writable(metadata: &Metadata) -> bool {
    metadata.mode() & OTHERS_WRITE != 0
}

pub(crate) fn failure_at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> PathError {
    move |error| match error.into() {
        error if error.kind() == io::ErrorKind::NotFound => PathError::Missing(path.into()),
        error => PathError::Unreadable(path.into(), error),
    }
}
