//! Runs a file of the host where the target's files are others.
//!
//! A container could write to a host's program through /proc/PID/exe, so it gets sealed copies.

use std::{
    convert::Infallible,
    env,
    ffi::{CString, OsString},
    fs::File,
    io::{self, Seek as _},
    os::unix::{ffi::OsStringExt as _, fs::FileExt as _},
    path::{Path, PathBuf},
};

use acctrace_model::text::safe_path;
use anyhow::anyhow;
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, FdFlag, SealFlag, fcntl},
    sys::memfd::{MFdFlags, memfd_create},
    unistd::{Uid, execve, fexecve},
};

use super::whereabouts::Whereabouts;
use crate::backends;

const SEALS: SealFlag = SealFlag::F_SEAL_SEAL
    .union(SealFlag::F_SEAL_SHRINK)
    .union(SealFlag::F_SEAL_GROW)
    .union(SealFlag::F_SEAL_WRITE);

pub(super) struct Program {
    /// No other user can change where it leads.
    path: PathBuf,
    copy: Option<File>,
}

impl Program {
    /// By its path where that works, so that it finds the files beside it.
    pub(super) fn open(path: &Path, target: Option<&Whereabouts>) -> anyhow::Result<Self> {
        let trusted = backends::trust().program(path)?;
        // Among other files, the path could come to lead elsewhere before it is executed.
        let copy = (target.is_some_and(Whereabouts::has_other_files))
            .then(|| sealed_copy(trusted.file))
            .transpose()?;
        Ok(Self { path: trusted.path, copy })
    }

    pub(super) fn execute(self) -> anyhow::Error {
        let arguments = c_strings([self.path.clone().into()]);
        let Err(error) = match &self.copy {
            None => execve(&arguments[0], &arguments, &environment()),
            Some(copy) => {
                let mut start = [0; 2];
                // An interpreter reads its script through /dev/fd.
                if copy.read_exact_at(&mut start, 0).is_ok() && start == *b"#!" {
                    let _ = fcntl(copy, FcntlArg::F_SETFD(FdFlag::empty()));
                }
                fexecve(copy, &arguments, &environment())
            }
        };
        let cure = match error {
            Errno::ENOENT => "the process's files lack its interpreter or its C library; install \
                              that there, or use a statically linked helper"
                .into(),
            Errno::EACCES => format!("let user {} read and execute it", Uid::effective()),
            Errno::ENOEXEC => "it must be an x86-64 program, or start with #!".into(),
            _ => "reinstall the plugin".into(),
        };
        anyhow!("cannot run {}: {}; {cure}", safe_path(&self.path), error.desc())
    }
}

/// Starts afresh from a copy of acctrace, unless this is one.
pub(super) fn continue_in_a_copy() -> anyhow::Result<()> {
    let own = File::open("/proc/self/exe")?;
    let seals = fcntl(&own, FcntlArg::F_GET_SEALS).map(SealFlag::from_bits_truncate);
    if seals.is_ok_and(|seals| seals.contains(SEALS)) {
        return Ok(());
    }
    let Err(error): Result<Infallible, _> =
        fexecve(sealed_copy(own)?, &c_strings(env::args_os()), &environment());
    Err(anyhow!("cannot run a copy of acctrace: {error}; check the sysctl vm.memfd_noexec"))
}

fn sealed_copy(mut original: File) -> anyhow::Result<File> {
    let mut copy = || -> io::Result<File> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        // Linux before 6.3 refuses this flag, and needs none.
        let executable = flags | MFdFlags::from_bits_retain(libc::MFD_EXEC);
        let create = |flags| memfd_create(c"device-helper", flags);
        let mut copy = File::from(create(executable).or_else(|_| create(flags))?);
        io::copy(&mut original, &mut copy)?;
        fcntl(&copy, FcntlArg::F_ADD_SEALS(SEALS))?;
        copy.rewind().map(|()| copy)
    };
    copy().map_err(|error| anyhow!("cannot copy the helper into memory: {error}; free some"))
}

fn environment() -> Vec<CString> {
    c_strings([format!("PATH={}", super::PATH).into()])
}

fn c_strings(texts: impl IntoIterator<Item = OsString>) -> Vec<CString> {
    texts.into_iter().map(|text| CString::new(text.into_vec()).unwrap_or_default()).collect()
}
