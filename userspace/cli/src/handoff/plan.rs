//! All that can be found out about a handoff while the stop can still go on.

use std::{fs, os::unix::fs::MetadataExt as _, path::PathBuf, process::Command, time::Duration};

use acctrace_debugger::{Warden, commands::Handoff};
use acctrace_model::{name::shortened, text::Safe};
use acctrace_ptrace::CallError;
use acctrace_symbols::Process;
use anyhow::anyhow;

use super::{
    Handover,
    debuggers::Kind,
    lease::Lease,
    start_up::{Held, StartUp, is_plain},
};
use crate::{child, prompt::KeptCtrlC};

pub(crate) struct Plan {
    kind: Kind,
    program: PathBuf,
    holds_thread: bool,
}

impl Plan {
    /// Completes `handoff`. The thread is held at a launch, and wherever `keeps_place` is set.
    pub(crate) fn new(
        handoff: &mut Handoff,
        warden: &Warden,
        keeps_place: bool,
    ) -> anyhow::Result<Self> {
        let kind = Kind::of(&handoff.debugger)?;
        let program = kind.find(&handoff.debugger)?;
        let holds_thread = keeps_place || handoff.at_launch;
        if holds_thread {
            warden.try_parking(handoff.tid).map_err(cannot_hold)?;
        }
        handoff.debugger = program.to_string_lossy().into();
        choose_breakpoints(handoff, kind);
        Ok(Self { kind, program, holds_thread })
    }

    /// After this the stop can only be detached from. `limit` is the stop's.
    pub(crate) fn commit(
        self,
        handoff: &Handoff,
        warden: &Warden,
        limit: Option<Duration>,
        is_own: bool,
    ) -> anyhow::Result<Handover> {
        let Self { kind, program, holds_thread } = self;
        let &Handoff { pid, tid, .. } = handoff;
        let mut command = Command::new(&program);
        // Its start-up files and its shell are the user's, as the command is.
        let is_other_user = is_own && child::run_as_invoking_user(&mut command)?;
        let parking = if holds_thread { warden.park(tid).map_err(cannot_hold)? } else { None };
        let held = parking.as_ref().map(|parking| Held {
            tid,
            fs_base: parking.fs_base,
            release_address: parking.release_address(),
        });
        let lease = parking.map(|parking| Lease::start(parking, tid, limit)).transpose()?;
        let start_up = StartUp {
            pid,
            breakpoints: &handoff.breakpoints,
            breaks_at_any_kernel: handoff.at_launch && handoff.breakpoints.is_empty(),
            held,
            has_own_root: has_own_namespace(tid, "ns/mnt"),
            has_own_pids: has_own_namespace(tid, "ns/pid"),
        };
        let report = lease.as_ref().map(Lease::report_path).filter(|_| !is_other_user);
        command.args(start_up.arguments(kind, report.as_deref())).args(&handoff.arguments);
        let kept_ctrl_c = is_own.then(KeptCtrlC::begin).flatten();
        Ok(Handover { pid, program, command, lease, is_own, kept_ctrl_c })
    }
}

fn cannot_hold(error: CallError) -> anyhow::Error {
    let reason = if let CallError::Refused(reason) = error { reason } else { "it is gone".into() };
    anyhow!(
        "the thread cannot be held for another debugger: {reason}; 'detach', and attach that \
         debugger yourself"
    )
}

fn has_own_namespace(tid: u32, entry: &str) -> bool {
    let of = |process: Process| fs::metadata(process.entry(entry)).ok().map(|it| it.ino());
    of(Process(tid)) != of(Process::own())
}

fn choose_breakpoints(handoff: &mut Handoff, kind: Kind) {
    let Handoff { tid, at_launch, backend, kernels, breakpoints, notes, .. } = handoff;
    let Some(backend) = *backend else {
        return notes
            .push("this stop is not at a launch, so there is no kernel to break on".into());
    };
    let mappings = Process(*tid).mappings().unwrap_or_default();
    for kernel in kernels.iter() {
        if !is_plain(kernel) {
            let name = Safe(&shortened(kernel, 80)).to_string();
            notes.push(format!("'{name}' is no plain symbol, so set its breakpoint yourself"));
            continue;
        }
        let files = mappings.iter().map(|mapping| &*mapping.path);
        let on_host = (backend == acctrace_opencl::BACKEND.name)
            .then(|| acctrace_opencl::host_function(kernel, files))
            .flatten();
        // A process may use a GPU's driver beside PoCL.
        if on_host.is_none() || matches!(kind, Kind::CudaGdb | Kind::Rocgdb) {
            breakpoints.push(kernel.clone());
        }
        breakpoints.extend(on_host);
    }
    if kernels.is_empty() {
        let cure = match kind {
            Kind::CudaGdb if *at_launch => "so cuda-gdb is told to stop at every kernel",
            _ => "so set its breakpoint yourself",
        };
        notes.push(format!("the kernel has no name, {cure}"));
    }
    if !*at_launch {
        notes.push("the kernel that was entered runs on, so this is for its next launch".into());
    }
    if let Some(better) = kind.better_for(backend) {
        notes.push(format!("this debugger sees only host code; {better} stops in the kernel"));
    }
}
