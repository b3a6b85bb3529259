//! From the command line's target to the processes that are watched.

use std::{fmt, os::unix::fs::MetadataExt as _};

use acctrace_agent::{ContainerId, Scope};
use acctrace_debugger::{AttachError, check_attachable};
use acctrace_model::text::{Safe, safe_path};
use acctrace_ptrace::yama_level;
use acctrace_symbols::Process;
use acctrace_tracer::Mode;
use anyhow::{anyhow, bail};
use nix::unistd::Uid;

use crate::arguments::Target;

/// `command` is the process that will run the target's command.
pub(crate) fn choose(target: &Target, mode: Mode, command: Option<u32>) -> anyhow::Result<Scope> {
    let scope = match (target.pid, &target.container) {
        (Some(pid), _) => Scope::Tree(check_process(pid, mode)?),
        (_, Some(wanted)) => Scope::Container(ContainerId::find(wanted)?),
        _ => command.map_or(Scope::Host, Scope::Tree),
    };
    Ok(scope.excluding(&target.exclude))
}

/// Completes "tracing launches in ...".
pub(crate) fn describe(target: &Target, scope: Scope) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        if let Some(program) = target.command.first() {
            return f.write_str(&safe_path(program.as_ref()));
        }
        match scope.base() {
            Scope::Tree(pid) => write!(f, "process {pid} ({})", Safe(&Process(pid).name()))?,
            Scope::Container(id) => write!(f, "container {id:.12}")?,
            _ if target.exclude.is_empty() => f.write_str("every process")?,
            _ => f.write_str("every process that is not excluded")?,
        }
        f.write_str("; Ctrl-C detaches")
    })
}

/// Every pid is looked up in /proc, and a wrong one would stop the wrong process.
pub(crate) fn check_proc() -> anyhow::Result<()> {
    let own = std::fs::read_link("/proc/self").ok().and_then(|link| link.to_str()?.parse().ok());
    if own != Some(std::process::id()) {
        bail!("/proc is not that of this PID namespace; mount it with 'mount -t proc proc /proc'");
    }
    Ok(())
}

/// Returns the process's id, also when given that of one of its threads.
fn check_process(id: u32, mode: Mode) -> anyhow::Result<u32> {
    let status = Process(id).status().map_err(|_| AttachError::NoProcess(id))?;
    let pid = status.number("Tgid").unwrap_or(id);
    if status.has_exited() && status.number("Threads") <= Some(1) {
        bail!("process {pid} has exited; give the pid of a running process");
    }
    match check_attachable(pid) {
        // Tracing works without ptrace, except for names.
        Err(AttachError::Held { .. }) if mode != Mode::Break => Ok(pid),
        result => result.map(|()| pid).map_err(explain_refusal),
    }
}

/// Names the cures that need no root, where only Yama stands between a user and their process.
pub(crate) fn explain_refusal(error: AttachError) -> anyhow::Error {
    let is_own = |pid| {
        Process(pid)
            .live_thread()
            .entry("mem")
            .metadata()
            .is_ok_and(|file| file.uid() == Uid::effective().as_raw())
    };
    match error {
        AttachError::NotPermitted(pid) if yama_level() == 1 && is_own(pid) => anyhow!(
            "not permitted to trace process {pid}, since kernel.yama.ptrace_scope is 1; start it \
             with 'acctrace ... -- COMMAND', or use sudo, or run 'sudo sysctl \
             kernel.yama.ptrace_scope=0'"
        ),
        other => other.into(),
    }
}
