//! Which process uses which runtime file, and the probes that follow from that.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    sync::Arc,
};

use acctrace_model::{
    backend::Backend,
    record::{Record, RuntimeLoad},
};
use acctrace_symbols::{FileId, Process};
use acctrace_tracer::{Attachment, Plan, Probes, monotonic_ns};
use crossbeam_channel::Sender;

use crate::{AgentError, EventQueue, Scope};

/// A file, and the one process that its probes are limited to.
type Key = (FileId, Option<u32>);

struct Probed {
    backend: &'static Backend,
    /// Keeps the file open, so that its id stays its own.
    plan: Plan,
    attachment: Attachment,
    users: HashSet<u32>,
    /// The probes were in place before any load that is still to be reported.
    settled: bool,
}

pub(crate) struct Runtimes {
    pub(crate) backends: &'static [&'static Backend],
    /// How many times probes have been placed.
    pub(crate) placements: u64,
    probes: Arc<Probes>,
    events: EventQueue,
    scope: Scope,
    /// Removing probes takes grace periods, so another thread does it.
    removals: Sender<Attachment>,
    probed: HashMap<Key, Probed>,
}

impl Runtimes {
    pub(crate) fn new(
        backends: &'static [&'static Backend],
        probes: Arc<Probes>,
        events: EventQueue,
        scope: Scope,
        removals: Sender<Attachment>,
    ) -> Self {
        Self { backends, placements: 0, probes, events, scope, removals, probed: HashMap::new() }
    }

    pub(crate) fn is_user(&self, pid: u32) -> bool {
        self.probed.values().any(|probed| probed.users.contains(&pid))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.probed.is_empty()
    }

    /// To be called when all loads from before the last placement have been handled.
    pub(crate) fn settle(&mut self) {
        self.probed.values_mut().for_each(|probed| probed.settled = true);
    }

    /// Brings the probes in line with what `pid` maps now. `held` says that it has not run since.
    pub(crate) fn refresh(&mut self, pid: u32, held: bool) -> Vec<AgentError> {
        let process = Process(pid).live_thread();
        let mut mapped = HashSet::new();
        let mut errors = Vec::new();
        for mapping in process.mappings().unwrap_or_default() {
            let owns = |backend: &&&Backend| mapping.executable && backend.owns(&mapping.path);
            let Some(&backend) = self.backends.iter().find(owns) else { continue };
            let path = mapping.path.to_string_lossy().into_owned();
            let opened =
                process.open_mapped(&mapping).and_then(|file| Ok((FileId::of(&file)?, file)));
            let result = match opened {
                Ok((id, file)) if mapped.insert(id) => {
                    let load = RuntimeLoad {
                        time_ns: monotonic_ns(),
                        pid,
                        process: Process(pid).name(),
                        backend: backend.name,
                        path,
                        entry_points: 0,
                        late: !held,
                    };
                    self.add_user(id, file, backend, load)
                }
                Ok(_) => Ok(()),
                // A mapping that went away meanwhile is no fault.
                Err(_) if !process.mappings().unwrap_or_default().contains(&mapping) => Ok(()),
                Err(cause) => Err(AgentError::Unreadable { pid, path, cause }),
            };
            errors.extend(result.err());
        }
        self.keep_only(pid, &mapped);
        if !errors.is_empty() && !process.is_live() {
            errors.retain(|error| matches!(error, AgentError::Library { .. }));
        }
        errors
    }

    fn add_user(
        &mut self,
        id: FileId,
        file: File,
        backend: &'static Backend,
        mut load: RuntimeLoad,
    ) -> Result<(), AgentError> {
        let pid = load.pid;
        let key = (id, (self.scope != Scope::Host).then_some(pid));
        if let Some(probed) = self.probed.get_mut(&key) {
            if probed.users.insert(pid) {
                load.late &= !probed.settled;
                load.entry_points = probed.plan.entry_points();
                self.events.push(Record::RuntimeLoad(load));
            }
            return Ok(());
        }
        let plan = self.probes.plan_runtime(file, backend).map_err(|cause| {
            AgentError::Library { pid, path: load.path.clone(), backend: backend.name, cause }
        })?;
        load.entry_points = plan.entry_points();
        self.events.announce(|| {
            let attachment = self.probes.attach(&plan, key.1)?;
            self.placements += 1;
            let users = HashSet::from([pid]);
            self.probed.insert(key, Probed { backend, plan, attachment, users, settled: false });
            Ok(Record::RuntimeLoad(load))
        })
    }

    pub(crate) fn remove_user(&mut self, pid: u32) {
        self.keep_only(pid, &HashSet::new());
    }

    fn keep_only(&mut self, pid: u32, mapped: &HashSet<FileId>) {
        let unused = self.probed.extract_if(|(id, _), probed| {
            !mapped.contains(id) && probed.users.remove(&pid) && probed.users.is_empty()
        });
        let mut backends = HashSet::new();
        for (_, probed) in unused.collect::<Vec<_>>() {
            backends.insert(probed.backend.name);
            self.retire(probed.attachment);
        }
        for backend in backends {
            if self.probed.values().all(|probed| probed.backend.name != backend) {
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
        self.probed.into_values().map(|probed| probed.attachment)
    }
}
