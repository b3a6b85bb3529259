//! A process that removes the files of `--serve` if acctrace is killed.

use std::{
    ffi::OsString,
    fs,
    io::{self, BufRead as _, Write as _},
    os::unix::{ffi::OsStringExt as _, fs::MetadataExt as _, process::CommandExt as _},
    path::{Path, PathBuf},
    process::{ChildStdin, Stdio},
    sync::LazyLock,
};

use acctrace_remote::gdb::remove_stale_socket;
use nix::unistd::Uid;

use crate::own_command::own_command;

/// Without it the files may stay, which is no reason not to serve.
static SWEEPER: LazyLock<Option<ChildStdin>> = LazyLock::new(|| {
    let mut command = own_command();
    command.arg0(std::env::args_os().next()?).arg("sweep").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?.stdin
});

/// The first path is a folder of acctrace's own, and the others are sockets.
pub(crate) fn entrust(path: &Path) {
    let entry = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
    let _ = SWEEPER.as_ref().map(|mut input| input.write_all(&entry));
}

pub(crate) fn run() -> anyhow::Result<u8> {
    let paths = io::stdin().lock().split(0).map_while(Result::ok);
    let paths = Vec::from_iter(paths.map(|bytes| PathBuf::from(OsString::from_vec(bytes))));
    let Some((folder, sockets)) = paths.split_first() else { return Ok(0) };
    if fs::symlink_metadata(folder).is_ok_and(|found| found.uid() == Uid::effective().as_raw()) {
        fs::remove_dir_all(folder)?;
    }
    // Another server may have the path by now.
    sockets.iter().try_for_each(|socket| remove_stale_socket(socket))?;
    Ok(0)
}
