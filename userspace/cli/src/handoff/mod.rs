//! `handoff`: passes a stopped process to another debugger, on the same terminal.

mod debuggers;
mod lease;
mod plan;
mod start_up;
mod terminal;

use std::{
    os::unix::process::ExitStatusExt as _,
    path::PathBuf,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use acctrace_model::text::safe_path;
use acctrace_symbols::Process;
use anyhow::{anyhow, bail};
use nix::{
    sys::{
        signal::{Signal, killpg},
        wait::{Id, WaitPidFlag, WaitStatus, waitid},
    },
    unistd::Pid,
};

use self::lease::Lease;
pub(crate) use self::{
    debuggers::{COMPLETIONS, Kind},
    plan::Plan,
    terminal::LentTerminal,
};
use crate::{printer::status, prompt::KeptCtrlC, signals, sys, watch::Watch};

const POLL_PERIOD: Duration = Duration::from_millis(10);
/// For threads that the warden could not stop, and lets go by ending.
const DETACH_PATIENCE: Duration = Duration::from_secs(5);

/// A handoff for which the stop has been given up.
pub(crate) struct Handover {
    pid: u32,
    program: PathBuf,
    command: Command,
    lease: Option<Lease>,
    /// The process is the command that acctrace has started, or one of its children.
    is_own: bool,
    kept_ctrl_c: Option<KeptCtrlC>,
}

impl Handover {
    /// Runs the debugger to its end. The watch must have detached.
    pub(crate) fn run(mut self, watch: &mut Watch) -> anyhow::Result<()> {
        watch.printer.flush();
        watch.remote.warden().dismiss();
        let started = Instant::now();
        while is_traced(self.pid) && started.elapsed() < DETACH_PATIENCE {
            thread::sleep(POLL_PERIOD);
        }
        if signals::was_asked_to_end() {
            return Ok(());
        }
        let name = safe_path(&self.program);
        let _lent = signals::LentKeys::begin();
        drop(self.kept_ctrl_c);
        let terminal = LentTerminal::to(&mut self.command, self.is_own.then_some(self.pid));
        sys::pass_on(&mut self.command, Vec::new());
        let mut debugger = self.command.spawn().map_err(|error| {
            anyhow!("cannot run {name}: {error}; check its installation. The process runs on")
        })?;
        let status = loop {
            if let Some(status) = debugger.try_wait()? {
                break status;
            }
            if terminal.is_some() {
                undo_suspension(&debugger);
            }
            if let Ok(interruption) = watch.interruptions.recv_timeout(POLL_PERIOD) {
                watch.interrupted = Some(interruption);
                // A debugger that is killed leaves its breakpoints in the process.
                status!("{name} runs on as process {}", debugger.id());
                return Ok(());
            }
        };
        drop((terminal, self.lease));
        match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (Some(code), _) => bail!("{name} has failed with status {code}"),
            (_, signal) => bail!(
                "{name} was killed by signal {}; check that the process still runs",
                signal.unwrap_or_default()
            ),
        }
    }
}

fn is_traced(pid: u32) -> bool {
    let has_tracer = |tid| Process(tid).status().is_ok_and(|status| status.tracer().is_some());
    Process(pid).threads().unwrap_or_default().into_iter().any(has_tracer)
}

/// After Ctrl-Z nobody would read the terminal: the shell knows only of acctrace.
pub(crate) fn undo_suspension(debugger: &Child) {
    let pid = Pid::from_raw(debugger.id() as i32);
    let change = waitid(Id::Pid(pid), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG);
    if let Ok(WaitStatus::Stopped(_, Signal::SIGTSTP)) = change {
        let _ = killpg(pid, Signal::SIGCONT);
    }
}
