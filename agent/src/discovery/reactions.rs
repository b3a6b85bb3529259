//! What each load event means. Nothing here is slow: a process that is not yet paused runs on.

use acctrace_symbols::{Mapping, Process, is_loader};
use acctrace_tracer::{LoadEvent, TimedLoad};

use super::Discovery;
use crate::{
    AgentError, Scope,
    look::{Load, Look, Looks},
};

impl Discovery {
    pub(super) fn on_load(&mut self, load: TimedLoad, looks: &mut Looks) -> Result<(), AgentError> {
        let time_ns = load.time_ns;
        match (load.event, load.mapping) {
            (LoadEvent::Mapped { pid, tid }, Some(mapping)) => {
                self.on_map(pid, tid, &mapping, time_ns, looks)
            }
            (LoadEvent::Forked { pid, parent }, _) => self.on_fork(pid, parent, time_ns, looks),
            (LoadEvent::Executed { pid }, _) => self.on_exec(pid, time_ns, looks),
            (LoadEvent::Renamed { pid }, _)
                if matches!(self.scope, Scope::Except(..)) && self.has_runtime(pid) =>
            {
                looks.at(pid);
            }
            (LoadEvent::MainThreadExited { pid }, _)
                if self.scope.has_links_per_process() && self.members.contains(pid) =>
            {
                self.on_main_thread_exit(pid);
            }
            (LoadEvent::Overflow, _) => self.scan(looks)?,
            _ => {}
        }
        Ok(())
    }

    fn on_map(&mut self, pid: u32, tid: u32, mapping: &Mapping, time_ns: u64, looks: &mut Looks) {
        let is_root = self.root == Some(pid);
        if is_root && is_loader(&mapping.path) {
            if !self.loader_probes.cover(Process(pid), time_ns) {
                self.pause(pid, tid, looks.at(pid));
                looks.at(pid).new_loader = true;
            }
            return;
        }
        if self.runtimes.recogniser.by_name(&mapping.path).is_some() {
            self.admit_if_joined(pid);
        }
        if self.scope.base() != Scope::Host && !self.members.contains(pid) {
            return;
        }
        match self.runtimes.recogniser.backend_of(Process(tid), mapping) {
            Ok(Some(backend)) => {
                let loaders = is_root
                    .then_some(&self.loader_probes)
                    .or(self.guest_loaders.get(&pid).map(|(loaders, _)| loaders));
                let held = loaders.is_some_and(|loaders| loaders.cover(Process(pid), time_ns));
                let look = looks.at(pid);
                if !held {
                    self.pause(pid, tid, look);
                }
                self.members.follow(pid, None, &self.epoll);
                // A runtime that is loaded again hands out its old handles anew.
                self.probes.forget(pid, time_ns, Some(backend));
                look.loads.push(Load { time_ns, address: mapping.range.start, backend, held });
            }
            Ok(None) => {}
            // The loader has split the mapping since; /proc knows its new bounds.
            Err(_) => drop(looks.at(pid)),
        }
    }

    fn on_fork(&mut self, pid: u32, parent: u32, time_ns: u64, looks: &mut Looks) {
        self.governor().inspect(|governor| governor.on_fork(pid, parent));
        if self.members.is_reused(pid, time_ns) {
            looks.cancel(pid);
            self.on_exit(pid, time_ns);
        }
        if !self.members.contains(parent) {
            return;
        }
        // A child of vfork only borrows its parent's memory, until it executes a program.
        let inherits = (self.has_runtime(parent) || looks.contains(parent))
            && !Process(pid).shares_memory_with(Process(parent));
        if inherits {
            let look = looks.at(pid);
            // Links for one process do not pass to its child.
            if self.scope.has_links_per_process() {
                self.pause(pid, pid, look);
                look.inherited = self.runtimes.is_user(parent);
            }
            look.began_ns = time_ns;
        }
        if inherits || self.scope.base() != Scope::Host {
            self.members.follow(pid, Some(time_ns), &self.epoll);
        }
    }

    fn on_exec(&mut self, pid: u32, time_ns: u64, looks: &mut Looks) {
        self.admit_if_joined(pid);
        // Another thread has taken the process over, and its links died with the old one.
        let lost_links = self.without_main_thread.remove(&pid);
        if !lost_links && !self.has_runtime(pid) && !looks.contains(pid) {
            if self.root == Some(pid) && self.scope.excludes(Process(pid)) {
                self.retire_loader_probes();
            }
            return;
        }
        let look = looks.at(pid);
        (look.began_ns, look.inherited) = (time_ns, false);
        if lost_links {
            self.pause(pid, pid, look);
            self.relink(pid, look);
        }
        self.probes.forget(pid, time_ns, None);
    }

    /// Drops the process's links, so that the look makes new ones.
    pub(super) fn relink(&mut self, pid: u32, look: &mut Look) {
        self.runtimes.remove_user(pid);
        if self.root == Some(pid) {
            self.retire_loader_probes();
            look.new_loader = true;
        }
    }

    /// A container's runtime starts a process outside it, moves it in, and has it execute.
    fn admit_if_joined(&mut self, pid: u32) {
        if let Scope::Container(id) = self.scope.base()
            && !self.members.contains(pid)
            && id.holds(Process(pid))
        {
            self.members.follow(pid, None, &self.epoll);
        }
    }

    fn has_runtime(&self, pid: u32) -> bool {
        self.runtimes.is_user(pid) || self.spared.contains(&pid)
    }

    fn pause(&self, pid: u32, tid: u32, look: &mut Look) {
        if let Some(pause) = self.pause.as_ref().filter(|_| !self.excludes(pid)) {
            look.paused.push(pause(pid, tid));
        }
    }
}
