//! Starts the helpers of back ends.
//!
//! acctrace runs itself as `device-helper`. That process has one thread and all its libraries, so it
//! can move into the target's namespaces, give up its rights, and then become the helper.

mod identity;
mod program;
mod supervisor;
mod sys;
mod whereabouts;

use std::{os::fd::RawFd, path::PathBuf, process::Command};

use acctrace_helper::{Given, Relay};
use acctrace_ptrace::Warden;
use anyhow::Context as _;

use self::{identity::Identity, program::Program, whereabouts::Whereabouts};
use crate::{
    backends::{self, HELPERS, RELAYS},
    own_command::own_command,
};

const SUBCOMMAND: &str = "device-helper";
const LOG_VARIABLE: &str = "ACCTRACE_HELPER_LOG";
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(clap::Args)]
pub(crate) struct Start {
    backend: String,
    /// The process to stand beside, which the parent's warden holds.
    #[arg(long)]
    pid: Option<u32>,
    /// A plugin's helper.
    #[arg(long)]
    program: Option<PathBuf>,
    /// As the process sees it. A built-in helper appends to it with the process's rights.
    #[arg(long)]
    log: Option<PathBuf>,
    /// The socket from `Warden::relay`.
    #[arg(long)]
    relay: Option<RawFd>,
}

pub(crate) fn exists(backend: &str) -> bool {
    HELPERS.iter().any(|(each, _)| each.name == backend) || program_of(backend).is_some()
}

fn program_of(backend: &str) -> Option<&'static PathBuf> {
    backends::plugin(backend)?.helper.as_ref()
}

pub(crate) fn command(backend: &str, pid: u32, warden: &Warden) -> Result<Command, String> {
    let mut command = command_without_process(backend)?;
    command.arg(format!("--pid={pid}"));
    if let Some(log) = std::env::var_os(LOG_VARIABLE).and_then(|it| std::path::absolute(it).ok()) {
        command.arg("--log").arg(log);
    }
    if let Some((_, describe)) = RELAYS.iter().find(|(each, _)| each.name == backend) {
        let socket = warden.relay(pid, describe()).map_err(|error| error.to_string())?;
        let number = sys::hand_down(&mut command, socket);
        command.arg(format!("--relay={number}"));
    }
    Ok(command)
}

/// A built-in one. It stays the user's own, so it finds the vendor's tools as the user would.
pub(crate) fn command_for_core(backend: &str) -> Command {
    let mut command = own_command();
    command.args([SUBCOMMAND, backend]);
    command
}

pub(crate) fn command_without_process(backend: &str) -> Result<Command, String> {
    if !exists(backend) {
        return Err("that back end has none".into());
    }
    let mut command = command_for_core(backend);
    command.env_clear().env("PATH", PATH).current_dir("/");
    if let Some(path) = program_of(backend) {
        // Only for the message: the check that counts is made on the descriptor that is run.
        backends::trust().program(path).map_err(|error| error.to_string())?;
        command.arg("--program").arg(path);
    }
    Ok(command)
}

pub(crate) fn run(Start { backend, pid, program, log, relay }: &Start) -> anyhow::Result<u8> {
    let relay = sys::leave_parent_behind(*relay).context("cannot start a session")?;
    let thread = pid.map(whereabouts::held_thread).transpose()?;
    let whereabouts = thread.as_ref().map(Whereabouts::of).transpose()?;
    if whereabouts.as_ref().is_some_and(Whereabouts::has_other_files) {
        program::continue_in_a_copy()?;
    }
    // `pkill acctrace` must leave it the time to detach.
    nix::sys::prctl::set_name(c"device-helper")?;
    let program = program.as_deref().map(|path| Program::open(path, whereabouts.as_ref()));
    let program = program.transpose()?;
    let memory = thread.as_ref().filter(|_| program.is_none()).and_then(|it| it.memory().ok());
    if let Some((thread, whereabouts)) = thread.zip(whereabouts) {
        let identity = Identity::of(thread)?;
        let needs_fork = whereabouts.has_other_pids();
        whereabouts.enter(|| identity.take_ids())?;
        identity.take_capabilities()?;
        sys::outlast_polite_signals();
        if needs_fork {
            supervisor::fork().context("cannot start a process beside the target")?;
        }
    } else if crate::sys::has_gained_privileges() {
        // The user chooses the libraries that it loads.
        sys::set_capabilities(0, 0).context("cannot give up capabilities")?;
    }
    nix::sys::prctl::set_no_new_privs()?;
    if let Some(program) = program {
        return Err(program.execute());
    }
    Given { memory, log: log.clone(), relay: relay.map(Relay) }.install();
    let built_in = HELPERS.iter().find(|(each, _)| each.name == backend);
    acctrace_helper::serve(built_in.context("no such back end")?.1)?;
    Ok(0)
}
