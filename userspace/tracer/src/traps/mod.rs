//! ptrace breakpoints in the places of the uprobes, for where there is no BPF.
//!
//! At each, this builds the record that the BPF program would have made, so the rest is shared.

mod calls;
mod capture;
mod places;
mod standing;

use std::{
    fs::File,
    sync::{Arc, Mutex},
};

use acctrace_abi::{self as abi, Cookie, Counter};
use acctrace_model::{api::Api, backend::Backend, sync::lock};
use acctrace_ptrace::{AttachError, Owner, PlantError, Traps, Warden};
use acctrace_symbols::{Mapping, ModuleCache};
use foldhash::{HashMap, HashSet};

pub use self::places::Loaded;
pub(crate) use self::standing::Standing;
use self::{
    calls::Frames,
    places::{Places, Role},
};
use crate::{
    LaunchRing, Plan, PlanError, ProbeGate, Settings, TracerError, maps::Shared, plan::loader_hook,
    stream::Stream,
};

const MAX_LAUNCH_PLACES: usize = 1 << 16;

#[derive(Default)]
struct Probed {
    places: Places,
    frames: Frames,
}

/// Changes to a process's traps take effect at `plant`.
pub struct TrapProbes {
    shared: Arc<Shared>,
    standing: Arc<Standing>,
    stream: Arc<Mutex<Stream>>,
    processes: HashMap<u32, Probed>,
    files: ModuleCache,
    /// Where launch functions have had traps, also in processes that are gone.
    launch_places: HashSet<u64>,
    /// How often calls have gone unseen.
    gaps: u16,
}

impl TrapProbes {
    /// The warden must be a process, or a trap could outlive acctrace.
    pub fn new(
        apis: &[&'static Api],
        settings: Settings,
        warden: Warden,
    ) -> Result<(Self, LaunchRing, ProbeGate), TracerError> {
        let standing = Arc::new(Standing::new(warden, settings.flags() | abi::HOLD_CALLS));
        let shared = Arc::new(Shared::at_traps(apis, &settings, standing.clone()));
        let stream = Stream::new(shared.clone(), settings, None)?;
        let (queue, stream) = (stream.gate.clone(), Arc::new(Mutex::new(stream)));
        let ring = LaunchRing::of_traps(stream.clone(), standing.clone());
        let gate = ProbeGate { stream: stream.clone(), shared: shared.clone(), queue };
        let (processes, files, launch_places, gaps) = Default::default();
        Ok((Self { shared, standing, stream, processes, files, launch_places, gaps }, ring, gate))
    }

    pub fn warden(&self) -> &Warden {
        &self.standing.warden
    }

    fn places(&mut self, pid: u32) -> &mut Places {
        &mut self.processes.entry(pid).or_default().places
    }

    /// `code` is the process's. Returns the number of launch functions, unless this load has none
    /// of the file's places.
    pub fn add_runtime(
        &mut self,
        pid: u32,
        load: (Loaded, &[Mapping]),
        file: File,
        backend: &Backend,
    ) -> Result<Option<usize>, PlanError> {
        let Shared { sites, compiled, .. } = &*self.shared;
        let needs_exits = |site| compiled[usize::from(site)].has(abi::AWAITS_RETURN);
        let plan = Plan::for_runtime(file, backend, sites, needs_exits)?;
        let offsets = plan.places.iter().map(|&(at, cookie)| (at, Role::Runtime(Cookie(cookie))));
        if self.launch_places.len() >= MAX_LAUNCH_PLACES {
            self.launch_places.clear();
        }
        for &(offset, cookie) in &plan.places {
            if self.site_at(Cookie(cookie)).is_some_and(|site| site.action == abi::LAUNCH) {
                self.launch_places.insert(load.0.address_of(offset));
            }
        }
        Ok(self.places(pid).add(load, offsets).then(|| plan.entry_points()))
    }

    /// False unless the file is a dynamic loader.
    pub fn add_loader(&mut self, pid: u32, load: (Loaded, &[Mapping]), file: File) -> bool {
        self.places(pid).add(load, loader_hook(file).map(|at| (at, Role::Loader)).into_iter())
    }

    /// Drops the traps that are not in the process's `code`.
    pub fn keep_within(&mut self, pid: u32, code: &[Mapping]) {
        self.places(pid).keep_within(code);
    }

    pub fn inherit(&mut self, parent: u32, pid: u32) {
        let places = self.processes.get(&parent).map(|parent| parent.places.clone());
        *self.places(pid) = places.unwrap_or_default();
        self.places(pid).are_planted = false;
    }

    /// Follows the process. Returns why some place could not have its trap, if so.
    pub fn plant(&mut self, pid: u32) -> Result<Option<PlantError>, AttachError> {
        let places = self.places(pid);
        if places.are_planted {
            return Ok(None);
        }
        let traps = Traps { code: places.addresses().collect(), ..Traps::default() };
        let failures = self.standing.warden.plant(pid, Owner::Probes, traps)?;
        self.places(pid).are_planted = true;
        Ok(failures.first().map(|(_, error)| *error))
    }

    /// Drops what a process did before `time_ns` with one back end, or that and its traps too.
    pub fn forget(&mut self, pid: u32, time_ns: u64, backend: Option<&Backend>) {
        if backend.is_none() {
            self.processes.remove(&pid);
        }
        lock(&self.stream).forget(pid, time_ns, backend);
    }

    /// Calls have gone unseen, so many at each address. What the earlier ones told is in doubt.
    pub fn note_missed(&mut self, hits: impl IntoIterator<Item = (u64, u64)>) {
        let launches = hits.into_iter().filter(|(address, _)| self.launch_places.contains(address));
        self.standing.count(Counter::Unanswered, launches.map(|(_, count)| count).sum());
        self.gaps = self.gaps.wrapping_add(1);
        self.processes.values_mut().for_each(|process| process.frames = Frames::default());
    }
}
