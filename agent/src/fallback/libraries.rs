//! Brings a process's traps in line with the code that it maps.

use std::collections::HashMap;

use acctrace_model::{
    backend::Backend,
    record::{Record, RuntimeLoad},
};
use acctrace_ptrace::PlantError;
use acctrace_symbols::{Mapping, Process, is_loader};
use acctrace_tracer::{Loaded, PlanError, monotonic_ns};

use super::tree::Tree;
use crate::AgentError;

#[derive(Default)]
pub(super) struct Libraries {
    /// All code that has been looked at, with the runtimes that have traps.
    known: HashMap<Loaded, Option<Runtime>>,
    pub(super) was_user: bool,
    has_warned: bool,
}

#[derive(Clone)]
struct Runtime {
    backend: &'static Backend,
    path: String,
    entry_points: usize,
    is_announced: bool,
}

impl Libraries {
    pub(super) fn for_child(&self) -> Self {
        let mut known = self.known.clone();
        known.values_mut().flatten().for_each(|runtime| runtime.is_announced = false);
        Self { known, ..Self::default() }
    }

    fn runtimes(&self) -> impl Iterator<Item = &Runtime> {
        self.known.values().flatten()
    }
}

impl Tree {
    /// `is_held` says that the process has not run what is new.
    pub(super) fn look_at(&mut self, pid: u32, is_held: bool) -> Result<(), AgentError> {
        if !is_held {
            // With its loader stopped at each change, no library comes or goes unseen.
            self.add_code(pid, |mapping| is_loader(&mapping.path));
            self.probes.plant(pid)?;
        }
        let errors = self.add_code(pid, |_| true);
        if let Some(error) = self.probes.plant(pid)? {
            self.warn_unplanted(pid, error);
        }
        self.announce(pid, is_held);
        self.release_unused();
        for error in errors {
            // With nothing else to show for the chosen process, going on would only mislead.
            if self.root == Some(pid) && self.active.is_empty() {
                return Err(error);
            }
            self.events.warn(error);
        }
        Ok(())
    }

    fn add_code(&mut self, pid: u32, is_wanted: impl Fn(&Mapping) -> bool) -> Vec<AgentError> {
        let (thread, code) = Process(pid).mapped_code().unwrap_or((Process(pid), Vec::new()));
        self.probes.keep_within(pid, &code);
        let Some(libraries) = self.followed.get_mut(&pid) else { return Vec::new() };
        let (mut before, mut errors) = (std::mem::take(&mut libraries.known), Vec::new());
        let mut known = HashMap::new();
        for mapping in code.iter().filter(|mapping| is_wanted(mapping)) {
            let loaded = Loaded::of(mapping);
            known.entry(loaded).or_insert_with(|| {
                before.remove(&loaded).unwrap_or_else(|| {
                    let added = self.add_file((pid, thread), mapping, &code);
                    added.map_err(|error| errors.push(error)).ok()?
                })
            });
        }
        self.followed.entry(pid).and_modify(|libraries| libraries.known = known);
        errors
    }

    fn add_file(
        &mut self,
        (pid, thread): (u32, Process),
        mapping: &Mapping,
        code: &[Mapping],
    ) -> Result<Option<Runtime>, AgentError> {
        let load = (Loaded::of(mapping), code);
        let Some(backend) = self.recogniser.backend_of(thread, mapping).ok().flatten() else {
            if is_loader(&mapping.path) {
                match thread.open_mapped(mapping) {
                    Ok(file) => drop(self.probes.add_loader(pid, load, file)),
                    Err(cause) => self.events.warn(format_args!(
                        "cannot open the dynamic loader of process {pid}: {cause}; a runtime that \
                         it loads later is not seen, unless acctrace runs as root"
                    )),
                }
            }
            return Ok(None);
        };
        let path = thread.exact_path(mapping).to_string_lossy().into_owned();
        let file = match thread.open_mapped(mapping) {
            Ok(file) => file,
            // A mapping or a process that went away meanwhile is no fault.
            Err(_) if !thread.mappings().unwrap_or_default().contains(mapping) => return Ok(None),
            Err(cause) => return Err(AgentError::opening(pid, path, cause)),
        };
        // A runtime that is loaded again hands out its old handles anew.
        self.probes.forget(pid, monotonic_ns(), Some(backend));
        match self.probes.add_runtime(pid, load, file, backend) {
            Ok(count) => Ok(count.map(|entry_points| Runtime {
                backend,
                path,
                entry_points,
                is_announced: false,
            })),
            // A shim may borrow a runtime's SONAME and none of its launch functions.
            Err(PlanError::NoEntryPoints) if !backend.owns(&mapping.path) => Ok(None),
            Err(cause) => Err(AgentError::Library { pid, path, backend: backend.name, cause }),
        }
    }

    fn announce(&mut self, pid: u32, is_held: bool) {
        let Some(libraries) = self.followed.get_mut(&pid) else { return };
        for runtime in libraries.known.values_mut().flatten().filter(|each| !each.is_announced) {
            (runtime.is_announced, libraries.was_user) = (true, true);
            self.active.insert(runtime.backend.name);
            self.events.push(Record::RuntimeLoad(RuntimeLoad {
                time_ns: monotonic_ns(),
                pid,
                process: Process(pid).name(),
                backend: runtime.backend.name,
                path: runtime.path.clone(),
                entry_points: runtime.entry_points,
                late: !is_held,
            }));
        }
    }

    pub(super) fn release_unused(&mut self) {
        let in_use = || self.followed.values().flat_map(Libraries::runtimes);
        for backend in
            self.active.extract_if(|name| in_use().all(|each| each.backend.name != *name))
        {
            self.events.push(Record::BackendRelease { time_ns: monotonic_ns(), backend });
        }
    }

    pub(super) fn warn_unplanted(&mut self, pid: u32, error: PlantError) {
        let libraries =
            self.followed.get_mut(&pid).filter(|_| Process(pid).live_thread().is_live());
        if libraries.is_some_and(|libraries| !std::mem::replace(&mut libraries.has_warned, true)) {
            let cause = match error {
                PlantError::NoRegister => "another tracer has probes there; end that one, or use sudo. Those of acctrace's daemon serve a trace without --args and --stacks".into(),
                other => other.to_string(),
            };
            self.events.warn(format_args!(
                "some calls of process {pid} are not seen, for want of a breakpoint: {cause}"
            ));
        }
    }
}
