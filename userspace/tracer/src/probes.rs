//! The loaded programs, and what can be done with them.

use std::{
    fs::File,
    os::{
        fd::{AsFd as _, OwnedFd},
        unix::fs::MetadataExt as _,
    },
    sync::Arc,
};

use acctrace_abi as abi;
use acctrace_model::backend::Backend;
use acctrace_symbols::Process;

use crate::{
    Attachment, LaunchRing, LinkKind, LoaderRing, Plan, PlanError, ProbeGate, TracerError,
    audience::Audience,
    maps::{Shared, lock},
    monotonic_ns,
    program::BpfObject,
    sites::Sites,
};

/// `PROC_PID_INIT_INO`.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

/// What the probes do at a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Record every launch and hold nobody, so no kernel is named.
    RecordUnnamed,
    /// Hold a thread at an unknown handle, and record the launches that match.
    Record { filtered: bool },
    /// Hold a thread at an unknown handle and at a match.
    Break,
}

impl Mode {
    fn flags(self) -> u32 {
        match self {
            Self::RecordUnnamed => abi::RECORD | abi::UNKNOWN_MATCHES,
            Self::Record { filtered: false } => {
                abi::RECORD | abi::UNKNOWN_MATCHES | abi::HOLD_UNKNOWN
            }
            Self::Record { filtered: true } => abi::RECORD | abi::HOLD_UNKNOWN,
            Self::Break => abi::HOLD_UNKNOWN | abi::HOLD_MATCH,
        }
    }
}

pub struct Probes {
    shared: Arc<Shared>,
    link_kind: LinkKind,
    runtime_program: OwnedFd,
    loader_program: OwnedFd,
}

impl Probes {
    /// Loads the programs; nothing is attached yet. `per_process` says whether `attach` gets pids.
    pub fn load(
        backends: &[&'static Backend],
        mode: Mode,
        per_process: bool,
    ) -> Result<(Self, LaunchRing, LoaderRing, ProbeGate), TracerError> {
        // Nothing is recorded in break mode, so the ring need not take its 21 MB.
        let ring_slots = if mode == Mode::Break { 1 } else { abi::RING_SLOTS as u32 };
        let mut object = BpfObject::create(ring_slots)?;
        let may_use_multi = std::env::var_os("ACCTRACE_NO_UPROBE_MULTI").is_none();
        let (link_kind, loader_program) = match object.load_program("loader_step", LinkKind::Multi)
        {
            Ok(program) if may_use_multi && LinkKind::multi_works(program.as_fd(), per_process) => {
                (LinkKind::Multi, program)
            }
            _ => (LinkKind::PerfEvent, object.load_program("loader_step", LinkKind::PerfEvent)?),
        };
        let runtime_program = object.load_program("runtime_call", link_kind)?;

        let shared = Arc::new(Shared::take(&mut object, Sites::new(backends))?);
        let namespace = own_pid_namespace()?;
        shared.configure(|config| {
            config.flags = mode.flags();
            (config.namespace_dev, config.namespace_ino) = namespace.unwrap_or_default();
        });
        let launches = LaunchRing::take(&mut object, ring_slots, shared.clone())?;
        let loader = LoaderRing::take(&mut object, shared.clone())?;
        let gate = ProbeGate::take(&mut object, shared.clone())?;
        let probes = Self { shared, link_kind, runtime_program, loader_program };
        probes.heartbeat();
        Ok((probes, launches, loader, gate))
    }

    pub fn link_kind(&self) -> LinkKind {
        self.link_kind
    }

    pub fn plan_runtime(&self, file: File, backend: &Backend) -> Result<Plan, PlanError> {
        Plan::for_runtime(file, backend, &self.shared.sites)
    }

    /// Probes the planned file in one process, or in all.
    pub fn attach(&self, plan: &Plan, pid: Option<u32>) -> Result<Attachment, TracerError> {
        let is_loader = plan.entry_points() == 0;
        let program = if is_loader { &self.loader_program } else { &self.runtime_program };
        let path = plan.elf.path().unwrap_or_default();
        // The kernel knows a process by its main thread's memory, and misses one without it.
        let filter = pid.filter(|pid| Process(*pid).live_thread() == Process(*pid));
        Audience::new(&self.shared, pid)
            .and_then(|audience| {
                Attachment::new(
                    self.link_kind,
                    program.as_fd(),
                    &path,
                    &plan.places,
                    filter,
                    audience,
                )
            })
            .map_err(TracerError::during("place uprobes"))
    }

    /// Tells waiting threads that someone will come. It must be called several times a second.
    pub fn heartbeat(&self) {
        let _ = lock(&self.shared.pulse).set(abi::HEARTBEAT, monotonic_ns(), 0);
    }

    /// Drops what is known about a process's handles.
    pub fn forget_handles(&self, pid: u32) {
        let _ = lock(&self.shared.epochs).set(pid % abi::EPOCH_SLOTS, monotonic_ns() as u32, 0);
    }
}

/// Elsewhere the probes see only the processes of acctrace's own namespace.
pub fn is_in_initial_pid_namespace() -> bool {
    matches!(own_pid_namespace(), Ok(None))
}

/// Its device and inode, unless it is the initial one.
fn own_pid_namespace() -> Result<Option<(u64, u64)>, TracerError> {
    let namespace = std::fs::metadata("/proc/self/ns/pid")
        .map_err(TracerError::during("read /proc/self/ns/pid"))?;
    Ok((namespace.ino() != INITIAL_PID_NAMESPACE).then(|| (namespace.dev(), namespace.ino())))
}
