//! Keeps silenced probes in place for as long as another debugger holds a probed process.
//!
//! A debugger that sets a breakpoint on a probe takes the trap for the program's own byte, and puts
//! it back later. With the probe gone by then, that trap would kill the process.

use std::{
    env, fs,
    os::{fd::RawFd, unix::process::CommandExt as _},
    process::Stdio,
    thread,
    time::Duration,
};

use acctrace_model::text::Safe;
use acctrace_ptrace::WARDEN_NAME;
use acctrace_symbols::Process;

use crate::{own_command::own_command, printer::status, sys};

const SUBCOMMAND: &str = "keep-probes";
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// The process that debugs `pid`, unless that is an acctrace, whose breakpoints avoid probes.
fn debugger_of(pid: u32) -> Option<Process> {
    let thread = Process(pid).live_thread().status().ok()?.tracer()?;
    let debugger = Process(thread.status().ok()?.number("Tgid")?);
    (debugger != Process::own() && debugger.name() != WARDEN_NAME).then_some(debugger)
}

/// If one of these processes has a debugger, hands every link to a process that outlives this one.
pub(crate) fn start_if_needed(probed: impl Iterator<Item = u32>) {
    let held: Vec<_> = probed.filter_map(|pid| Some((pid, debugger_of(pid)?))).collect();
    let Some((pid, debugger)) = held.first() else { return };
    let mut keeper = own_command();
    keeper.arg0(env::args_os().next().unwrap_or_default()).arg(SUBCOMMAND);
    keeper.args(held.iter().map(|(pid, _)| pid.to_string())).current_dir("/").process_group(0);
    keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    sys::pass_on(&mut keeper, links());
    match keeper.spawn() {
        Ok(keeper) => status!(
            "{} is attached to process {pid}, so process {} keeps the probes, silenced, until it leaves",
            Safe(&debugger.name()),
            keeper.id()
        ),
        Err(error) => status!(
            "warning: cannot keep the probes for the debugger of process {pid}: {error}; a \
             breakpoint that it has set in the runtime may leave a trap behind"
        ),
    }
}

fn links() -> Vec<RawFd> {
    let link = |entry: fs::DirEntry| {
        let is_link = fs::read_to_string(entry.path()).ok()?.contains("link_id:");
        entry.file_name().to_str()?.parse().ok().filter(|_| is_link)
    };
    fs::read_dir("/proc/self/fdinfo").into_iter().flatten().flatten().filter_map(link).collect()
}

pub(crate) fn run(pids: &[u32]) -> anyhow::Result<u8> {
    while pids.iter().any(|pid| debugger_of(*pid).is_some()) {
        thread::sleep(POLL_PERIOD);
    }
    Ok(0)
}
