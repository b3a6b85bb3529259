//! Which process uses which runtime file, and the probes that follow from that.

mod coverage;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use acctrace_model::{
    backend::Backend,
    record::{Record, RuntimeLoad},
};
use acctrace_symbols::{Mapping, Process, RealFile};
use acctrace_tracer::{Attachment, Plan, Probes, monotonic_ns};
use crossbeam_channel::Sender;

use crate::{
    AgentError, EventQueue, Scope, governor::Government, look::Look, recognise::Recogniser,
};

/// How long probes outlast their mapping. After an exec the same runtime often comes back, and
/// is then seen from its first instruction.
pub(crate) const LINGER: Duration = Duration::from_millis(500);
/// A process that is not paused may change its mappings while they are opened.
const TRIES: usize = 3;

struct Link {
    backend: &'static Backend,
    file: RealFile,
    /// The one process that the probes are limited to.
    owner: Option<u32>,
    plan: Arc<Plan>,
    /// Only the daemon leaves a runtime without probes, or has the second.
    attachment: Option<Attachment>,
    for_arguments: Option<Attachment>,
    has_failed: bool,
    placed_ns: u64,
    users: HashMap<u32, Use>,
}

impl Link {
    fn into_attachments(self) -> impl Iterator<Item = Attachment> {
        self.attachment.into_iter().chain(self.for_arguments)
    }
}

struct Use {
    /// Of the first code mapping. Another mapping there is another load.
    offset: u64,
    announced_ns: u64,
    seen_ns: u64,
    is_mapped: bool,
}

/// A runtime's code in a process, as of `seen_ns`.
struct Sighting<'a> {
    pid: u32,
    thread: Process,
    mapping: &'a Mapping,
    backend: &'static Backend,
    seen_ns: u64,
}

pub(crate) struct Runtimes {
    pub(crate) recogniser: Recogniser,
    probes: Arc<Probes>,
    events: EventQueue,
    per_process: bool,
    /// Removing probes takes grace periods, so another thread does it.
    removals: Sender<Attachment>,
    links: Vec<Link>,
    pub(crate) government: Option<Government>,
}

impl Runtimes {
    pub(crate) fn new(
        backends: &'static [&'static Backend],
        probes: Arc<Probes>,
        events: EventQueue,
        scope: Scope,
        removals: Sender<Attachment>,
    ) -> Self {
        let (recogniser, per_process) = (Recogniser::new(backends), scope.has_links_per_process());
        Self {
            recogniser,
            probes,
            events,
            per_process,
            removals,
            links: Vec::new(),
            government: None,
        }
    }

    pub(crate) fn is_user(&self, pid: u32) -> bool {
        self.links.iter().any(|link| link.users.contains_key(&pid))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Whether a back end has had probes for all processes since `time_ns`.
    pub(crate) fn served_all(&self, backend: &Backend, time_ns: u64) -> bool {
        let serves = |link: &Link| link.backend.name == backend.name && link.placed_ns < time_ns;
        !self.per_process && self.links.iter().any(serves)
    }

    /// Brings the probes in line with what `pid` maps now.
    pub(crate) fn refresh(&mut self, pid: u32, look: &Look) -> Vec<AgentError> {
        let mut errors = Vec::new();
        for _ in 0..TRIES {
            let (thread, mapped) =
                self.recogniser.runtimes_of(Process(pid)).unwrap_or((Process(pid), Vec::new()));
            let (seen_ns, mut changed) = (monotonic_ns(), false);
            errors.clear();
            for (mapping, backend) in &mapped {
                match self.add_user(&Sighting { pid, thread, mapping, backend, seen_ns }, look) {
                    Ok(()) => {}
                    Err(error @ AgentError::Library { .. }) => errors.push(error),
                    // A mapping or a process that went away meanwhile is no fault.
                    Err(_) if !thread.mappings().unwrap_or_default().contains(mapping) => {
                        changed = true
                    }
                    Err(error) => errors.push(error),
                }
            }
            for used in self.links.iter_mut().filter_map(|link| link.users.get_mut(&pid)) {
                if used.is_mapped && used.seen_ns != seen_ns {
                    (used.is_mapped, used.seen_ns) = (false, seen_ns);
                }
            }
            if !changed {
                break;
            }
        }
        errors.extend(self.cover(pid).err());
        errors
    }

    fn add_user(&mut self, sighting: &Sighting<'_>, look: &Look) -> Result<(), AgentError> {
        let &Sighting { pid, thread, mapping, backend, seen_ns } = sighting;
        let path = || thread.exact_path(mapping).to_string_lossy().into_owned();
        let unreadable = |cause| AgentError::opening(pid, path(), cause);
        let opened = thread.open_mapped(mapping).map_err(unreadable)?;
        let file = RealFile::of(&opened).map_err(unreadable)?;
        let load = look.loads.iter().rfind(|load| load.address == mapping.range.start);
        let mapped_ns = load.map_or(look.began_ns, |load| load.time_ns);
        let announcement = |link: &Link| RuntimeLoad {
            time_ns: seen_ns,
            pid,
            process: Process(pid).name(),
            backend: backend.name,
            path: path(),
            entry_points: link.plan.entry_points(),
            late: !load.is_some_and(|load| load.held) && link.placed_ns > mapped_ns,
        };
        let fresh = Use { offset: mapping.offset, announced_ns: seen_ns, seen_ns, is_mapped: true };
        let owner = self.per_process.then_some(pid);
        if let Some(link) =
            self.links.iter_mut().find(|link| link.owner == owner && link.file.is(&file))
        {
            let is_same_load = |used: &&mut Use| {
                used.is_mapped && (mapped_ns < used.announced_ns || mapping.offset != used.offset)
            };
            match link.users.get_mut(&pid).filter(is_same_load) {
                Some(used) => used.seen_ns = seen_ns,
                None => {
                    link.users.insert(pid, fresh);
                    let load = announcement(link);
                    self.government
                        .iter()
                        .for_each(|it| it.governor.on_load(&load, mapped_ns != 0));
                    self.events.push(Record::RuntimeLoad(load));
                }
            }
            return Ok(());
        }
        // Each plan maps its file, and takes a while to make.
        let planned = self.links.iter().find(|link| link.file.is(&file)).map(|it| it.plan.clone());
        let plan = || self.probes.plan_runtime(opened, backend).map(Arc::new);
        let plan = match planned.map_or_else(plan, Ok) {
            Ok(plan) => plan,
            // A shim may borrow a runtime's SONAME and none of its launch functions.
            Err(acctrace_tracer::PlanError::NoEntryPoints) if !backend.owns(&mapping.path) => {
                return Ok(());
            }
            Err(cause) => {
                return Err(AgentError::Library {
                    pid,
                    path: path(),
                    backend: backend.name,
                    cause,
                });
            }
        };
        let (users, (attachment, for_arguments)) = (HashMap::from([(pid, fresh)]), (None, None));
        let placed_ns = monotonic_ns();
        let mut link = Link {
            backend,
            file,
            owner,
            plan,
            attachment,
            for_arguments,
            has_failed: false,
            placed_ns,
            users,
        };
        if let Some(government) = &self.government {
            let load = announcement(&link);
            government.governor.on_load(&load, mapped_ns != 0);
            self.links.push(link);
            self.events.push(Record::RuntimeLoad(load));
            return Ok(());
        }
        self.events.announce(|| {
            link.attachment = Some(self.probes.attach(&link.plan, owner)?);
            link.placed_ns = monotonic_ns();
            let record = Record::RuntimeLoad(announcement(&link));
            self.links.push(link);
            Ok(record)
        })
    }

    pub(crate) fn remove_user(&mut self, pid: u32) {
        for link in &mut self.links {
            link.users.remove(&pid);
        }
        self.release_unused();
    }

    /// Ends the uses that have lingered long enough, and returns whether others still linger.
    pub(crate) fn expire(&mut self) -> bool {
        let oldest_ns = monotonic_ns().saturating_sub(LINGER.as_nanos() as u64);
        for link in &mut self.links {
            link.users.retain(|_, used| used.is_mapped || used.seen_ns > oldest_ns);
        }
        self.release_unused();
        self.links.iter().flat_map(|link| link.users.values()).any(|used| !used.is_mapped)
    }

    fn release_unused(&mut self) {
        let unused: Vec<_> = self.links.extract_if(.., |link| link.users.is_empty()).collect();
        let backends: HashSet<_> = unused.iter().map(|link| link.backend.name).collect();
        unused.into_iter().flat_map(Link::into_attachments).for_each(|each| self.retire(each));
        for backend in backends {
            if self.links.iter().all(|link| link.backend.name != backend) {
                self.events.push(Record::BackendRelease { time_ns: monotonic_ns(), backend });
            }
        }
    }

    pub(crate) fn retire(&self, attachment: Attachment) {
        // The same file may be probed anew before these are gone.
        attachment.silence();
        let _ = self.removals.send(attachment);
    }

    pub(crate) fn into_attachments(self) -> impl Iterator<Item = Attachment> {
        self.links.into_iter().flat_map(Link::into_attachments)
    }
}
