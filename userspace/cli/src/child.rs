//! The command after `--`: held before its exec until the probes are ready.

use std::{
    ffi::{CString, OsString},
    io::{self, PipeReader, PipeWriter, Read as _, Write as _},
    os::unix::process::CommandExt as _,
    process::Command,
};

use acctrace_model::text::Safe;
use nix::{
    sys::signal::Signal,
    unistd::{self, Pid, User},
};

use crate::{arguments::Target, sys};

#[derive(Debug, thiserror::Error)]
#[error("cannot run '{}': {cause}; check its path and that it is executable", Safe(program))]
pub(crate) struct StartError {
    program: String,
    cause: io::Error,
}

impl StartError {
    /// What a shell would return.
    pub(crate) fn exit_status(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

pub(crate) struct Child {
    pid: Pid,
    program: String,
    go: PipeWriter,
    failure: PipeReader,
    status: Option<u8>,
}

impl Child {
    /// If acctrace ends before `start`, the command is never run.
    pub(crate) fn prepare(
        program: &OsString,
        arguments: &[OsString],
        Target { settings, environment, .. }: &Target,
    ) -> io::Result<Self> {
        let ((mut wait, go), (failure, mut report)) = (io::pipe()?, io::pipe()?);
        let (mut until_prepared, prepared) = io::pipe()?;
        let (mut go, mut prepared) = (Some(go), Some(prepared));
        // An ignored SIGCHLD would discard the exit status. The command still inherits it.
        let ignored_children = sys::reset_signal(Signal::SIGCHLD);
        let pid = sys::fork(|| {
            drop(go.take());
            if ignored_children {
                sys::ignore_signal(Signal::SIGCHLD);
            }
            // Under Yama only an ancestor may attach unasked, and the warden is a sibling.
            sys::let_parent_trace();
            drop(prepared.take());
            if wait.read_exact(&mut [0]).is_ok() {
                let mut command = Command::new(program);
                command.envs(environment);
                for setting in settings {
                    let given = environment.get(setting.variable).map(OsString::from);
                    let given = given.or_else(|| std::env::var_os(setting.variable));
                    command.env(setting.variable, setting.applied_to(given));
                }
                sys::pass_on_pipe_disposition(&mut command);
                let error = run_as_invoking_user(&mut command)
                    .err()
                    .unwrap_or_else(|| command.args(arguments).exec());
                let _ =
                    report.write_all(&error.raw_os_error().unwrap_or(libc::EINVAL).to_ne_bytes());
            }
            127
        })?;
        drop(prepared);
        until_prepared.read_to_end(&mut Vec::new())?;
        let go = go.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { pid, program: program.to_string_lossy().into_owned(), go, failure, status: None })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    pub(crate) fn start(&mut self) -> Result<(), StartError> {
        let mut errno = [0; 4];
        let cause = match self.go.write_all(&[1]) {
            // The pipe closes without a word when the exec succeeds.
            Ok(()) if self.failure.read_exact(&mut errno).is_err() => return Ok(()),
            Ok(()) => io::Error::from_raw_os_error(i32::from_ne_bytes(errno)),
            Err(error) => error,
        };
        Err(StartError { program: self.program.clone(), cause })
    }

    /// The status as a shell reports it, once the command has ended.
    ///
    /// Not to be called while it may be under ptrace: this would consume its stops.
    pub(crate) fn try_wait(&mut self) -> Option<u8> {
        if self.status.is_none() {
            self.status = sys::try_reap(self.pid);
        }
        self.status
    }
}

/// Undoes sudo, as far as its variables allow, and says whether there was any.
pub(crate) fn run_as_invoking_user(command: &mut Command) -> io::Result<bool> {
    let Some((uid, gid)) = acctrace_saved::invoking_user() else { return Ok(false) };
    let mut groups = vec![gid];
    if let Some(user) = User::from_uid(uid)? {
        // The groups are what opens /dev/kfd and /dev/dri to the user.
        groups = unistd::getgrouplist(&CString::new(&*user.name)?, gid)?;
        command.env("HOME", user.dir).env("USER", &user.name).env("LOGNAME", &user.name);
    }
    for name in ["SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_COMMAND"] {
        command.env_remove(name);
    }
    sys::take_ids(command, uid, gid, groups);
    Ok(true)
}
