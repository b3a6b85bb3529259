//! The loaded programs, and what can be done with them.

use std::{
    fs::File,
    hash::{BuildHasher as _, RandomState},
    os::{fd::AsFd as _, unix::fs::MetadataExt as _},
    sync::{Arc, Mutex},
};

use acctrace_abi as abi;
use acctrace_model::{
    api::{Api, Group},
    backend::Backend,
    selection::Selection,
    sync::lock,
};
use acctrace_symbols::Process;
use aya::maps::{Array, MapData};

use crate::{
    Attachment, LaunchRing, LinkKind, LoaderRing, Mode, Plan, PlanError, ProbeGate, Settings,
    TracerError,
    attach::Linker,
    audience::Audiences,
    btf,
    maps::Shared,
    monotonic_ns,
    program::BpfObject,
    sites::Sites,
    stream::{Ring, Stream},
};

/// `PROC_PID_INIT_INO`.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

pub struct Probes {
    pub(crate) linker: Arc<Linker>,
    pub(crate) stream: Arc<Mutex<Stream>>,
    pulse: Mutex<Array<MapData, u64>>,
    has_guests: bool,
    can_hold: bool,
}

impl Probes {
    /// As `load_with`, for launches alone. The gate's user decides which of them match.
    /// `per_process` says whether `attach` gets pids.
    pub fn load(
        backends: &[&'static Backend],
        mode: Mode,
        per_process: bool,
    ) -> Result<(Self, LaunchRing, LoaderRing, ProbeGate), TracerError> {
        let settings = Settings::new(mode, per_process, Selection::default());
        Self::load_with(&Sites::bare(backends), Settings { gate_judges: true, ..settings })
    }

    /// Loads the programs; nothing is attached yet.
    pub fn load_with(
        apis: &[&'static Api],
        mut settings: Settings,
    ) -> Result<(Self, LaunchRing, LoaderRing, ProbeGate), TracerError> {
        let (mut object, loader_program) = BpfObject::best()?;
        let can_hold = object.can_sleep;
        if !can_hold {
            settings.do_without_holds()?;
        }
        let (per_process, has_guests) = (settings.per_process, settings.has_guests);
        let may_use_multi = std::env::var_os("ACCTRACE_NO_UPROBE_MULTI").is_none();
        let (link_kind, loader_program) = match object.load_program("loader_step", LinkKind::Multi)
        {
            Ok(program) if may_use_multi && LinkKind::multi_works(program.as_fd(), per_process) => {
                (LinkKind::Multi, program)
            }
            _ => (LinkKind::PerfEvent, loader_program),
        };
        let runtime_program = object.load_program("runtime_call", link_kind)?;

        settings.adapt_to(link_kind);
        let shared = Arc::new(Shared::take(&mut object, apis, &settings)?);
        let (namespace, seal) = (own_pid_namespace()?, RandomState::new().hash_one(0) | 1);
        shared.configure(|config| {
            (config.flags, config.seal) = (settings.flags(), seal);
            (config.namespace_dev, config.namespace_ino) = namespace.unwrap_or_default();
            config.offsets = namespace.and_then(|_| btf::kernel_offsets()).unwrap_or_default();
        });
        let can_filter =
            link_kind == LinkKind::PerfEvent || LinkKind::multi_works(loader_program.as_fd(), true);
        let linker = Linker {
            shared: shared.clone(),
            audiences: Arc::new(Audiences::new(object.take_map("AUDIENCES")?).into()),
            kind: link_kind,
            can_filter,
            runtime_program,
            loader_program,
        };
        let linker = Arc::new(linker);
        let ring = Ring::take(&mut object, linker.clone(), seal)?;
        let stream = Stream::new(shared.clone(), settings, Some(ring))?;
        let (queue, stream) = (stream.gate.clone(), Arc::new(Mutex::new(stream)));
        let launches = LaunchRing::take(&mut object, stream.clone())?;
        let loader = LoaderRing::take(&mut object, shared.clone())?;
        let gate = ProbeGate { stream: stream.clone(), shared, queue };
        let probes = Self {
            linker,
            stream,
            has_guests,
            can_hold,
            pulse: Mutex::new(object.take_map("PULSE")?),
        };
        probes.heartbeat();
        Ok((probes, launches, loader, gate))
    }

    pub fn link_kind(&self) -> LinkKind {
        self.linker.kind
    }

    /// Before Linux 6.0 no thread can wait in a probe, so they only record.
    pub fn can_hold(&self) -> bool {
        self.can_hold
    }

    pub fn plan_runtime(&self, file: File, backend: &Backend) -> Result<Plan, PlanError> {
        let Shared { sites, compiled, .. } = &*self.linker.shared;
        // Where each probe is slow to remove, those behind the few calls that are made are fewer.
        // But the daemon holds no first call, and a first wait's result may be a job's last word.
        let needs_exits = |site| {
            let is_wait = sites.is_in(site, Group::Syncs);
            (self.linker.kind == LinkKind::Multi || (self.has_guests && is_wait))
                && compiled[usize::from(site)].has(abi::AWAITS_RETURN)
        };
        let plan = Plan::for_runtime(file, backend, sites, needs_exits)?;
        lock(&self.stream).traps.note_stepped(&plan.stepped);
        Ok(plan)
    }

    /// Probes the planned file in one process, or in all. The daemon's probes leave out the
    /// functions that set arguments, which only a stop has a use for.
    pub fn attach(&self, plan: &Plan, pid: Option<u32>) -> Result<Attachment, TracerError> {
        let is_left_out = |cookie| self.has_guests && self.sets_arguments(plan, cookie);
        self.attach_some(plan, pid, |cookie| !is_left_out(cookie))
    }

    /// Probes what `attach` has left out. `None` if that is nothing.
    pub fn attach_arguments(
        &self,
        plan: &Plan,
        pid: u32,
    ) -> Result<Option<Attachment>, TracerError> {
        let is_wanted = |cookie| self.sets_arguments(plan, cookie);
        let has_any = plan.places.iter().any(|(_, cookie)| is_wanted(*cookie));
        has_any.then(|| self.attach_some(plan, Some(pid), is_wanted)).transpose()
    }

    fn sets_arguments(&self, plan: &Plan, cookie: u64) -> bool {
        let cookie = abi::Cookie(cookie);
        plan.entry_points() > 0
            && cookie.is_at(abi::Place::Entry)
            && self.linker.shared.sites.is_in(cookie.site() as u16, Group::Arguments)
    }

    fn attach_some(
        &self,
        plan: &Plan,
        pid: Option<u32>,
        is_wanted: impl Fn(u64) -> bool,
    ) -> Result<Attachment, TracerError> {
        let (is_loader, path) = (plan.entry_points() == 0, plan.elf.path().unwrap_or_default());
        let places = Vec::from_iter(plan.places.iter().copied().filter(|it| is_wanted(it.1)));
        // The kernel knows a process by its main thread's memory, and misses one without it.
        let filter = pid.filter(|pid| Process(*pid).live_thread() == Process(*pid));
        let attachment = self.linker.link(is_loader, &path, &places, filter, pid);
        attachment.map_err(TracerError::during("place uprobes"))
    }

    /// Tells waiting threads that someone will come. It must be called several times a second.
    pub fn heartbeat(&self) {
        let _ = lock(&self.pulse).set(abi::HEARTBEAT, monotonic_ns(), 0);
    }

    /// Drops what is known about a process's handles.
    pub fn forget_handles(&self, pid: u32) {
        self.forget(pid, monotonic_ns(), None);
    }

    /// Drops what a process did before `time_ns`, with one back end or with all.
    pub fn forget(&self, pid: u32, time_ns: u64, backend: Option<&Backend>) {
        lock(&self.stream).forget(pid, time_ns, backend);
    }

    /// Probes in callers that are of no more use, to be removed. After `all`, no more are placed.
    pub fn take_retired(&self, all: bool) -> Vec<Attachment> {
        let Some(Ring { callers, .. }) = &mut lock(&self.stream).ring else { return Vec::new() };
        if all {
            callers.close();
        }
        callers.take_retired()
    }
}

/// Elsewhere the probes see only the processes of acctrace's namespace and those within it.
pub fn is_in_initial_pid_namespace() -> bool {
    matches!(own_pid_namespace(), Ok(None))
}

/// Its device and inode, unless it is the initial one.
fn own_pid_namespace() -> Result<Option<(u64, u64)>, TracerError> {
    let namespace = std::fs::metadata("/proc/self/ns/pid")
        .map_err(TracerError::during("read /proc/self/ns/pid"))?;
    Ok((namespace.ino() != INITIAL_PID_NAMESPACE).then(|| (namespace.dev(), namespace.ino())))
}
