//! Makes the socket and the state folder this daemon's alone.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io,
    os::unix::{
        fs::{FileTypeExt as _, OpenOptionsExt as _, PermissionsExt as _},
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
};

use crate::daemon::DaemonError;

/// Dropping it removes the socket. The kernel drops the locks however the daemon ends.
pub(in crate::daemon) struct Claimed {
    socket: PathBuf,
    _locks: [File; 2],
}

impl Drop for Claimed {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}

fn take_lock(lock: &Path, of: &Path, folder_mode: u32) -> Result<File, DaemonError> {
    let open = || {
        let folder = lock.parent().filter(|it| !it.as_os_str().is_empty() && !it.exists());
        if let Some(folder) = folder {
            DirBuilder::new().recursive(true).create(folder)?;
            fs::set_permissions(folder, Permissions::from_mode(folder_mode))?;
        }
        let mut options = File::options();
        options.write(true).create(true).mode(0o600).custom_flags(nix::libc::O_NOFOLLOW).open(lock)
    };
    let file = open().map_err(DaemonError::at(of))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(DaemonError::Running(of.into())),
        Err(TryLockError::Error(cause)) => Err(DaemonError::at(of)(cause)),
    }
}

pub(in crate::daemon) fn claim(
    socket: &Path,
    state: &Path,
) -> Result<(UnixListener, Claimed), DaemonError> {
    let _locks = [
        take_lock(&socket.with_added_extension("lock"), socket, 0o755)?,
        take_lock(&state.join("lock"), state, 0o700)?,
    ];
    let bind = || {
        match socket.symlink_metadata() {
            Ok(file) if file.file_type().is_socket() && UnixStream::connect(socket).is_err() => {
                fs::remove_file(socket)?
            }
            Ok(_) => return Err(io::Error::other("something else is there")),
            Err(_) => {}
        }
        let listener = UnixListener::bind(socket)?;
        // Each request is judged by who makes it.
        fs::set_permissions(socket, Permissions::from_mode(0o666))?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    Ok((bind().map_err(DaemonError::at(socket))?, Claimed { socket: socket.into(), _locks }))
}
