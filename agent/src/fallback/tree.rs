//! The processes that are followed, as they fork, execute and exit.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use acctrace_model::{backend::Backend, record::Record};
use acctrace_ptrace::{AttachError, Event, Motion, Owner, WARDEN_NAME};
use acctrace_symbols::Process;
use acctrace_tracer::{TrapProbes, monotonic_ns};

use super::{POLL_PERIOD, libraries::Libraries};
use crate::{
    AgentError, EventQueue, Scope, members::descendants_among, recognise::Recogniser,
    scope::all_processes,
};

/// A storm of forks must not keep a scan going.
const MAX_SCAN_ROUNDS: usize = 8;

pub(super) struct Tree {
    /// The process that was named, while it lives.
    pub(super) root: Option<u32>,
    scope: Scope,
    pub(super) probes: TrapProbes,
    pub(super) events: EventQueue,
    pub(super) recogniser: Recogniser,
    pub(super) followed: HashMap<u32, Libraries>,
    /// Members that are not under ptrace, whose children and exits only `/proc` shows.
    loose: HashSet<u32>,
    /// Those of them that could not be attached to, as the user has been told.
    refused: HashSet<u32>,
    /// The back ends that have been announced and not released.
    pub(super) active: HashSet<&'static str>,
    polled: Instant,
}

impl Tree {
    pub(super) fn new(
        backends: &'static [&'static Backend],
        scope: Scope,
        probes: TrapProbes,
        events: EventQueue,
    ) -> Self {
        let (root, followed, loose, refused, active) = Default::default();
        let (recogniser, polled) = (Recogniser::new(backends), Instant::now());
        Self { root, scope, probes, events, recogniser, followed, loose, refused, active, polled }
    }

    pub(super) fn start(&mut self, root: u32) -> Result<(), AgentError> {
        self.root = Some(root);
        self.attach(root).map(|()| self.scan(false))
    }

    pub(super) fn needs_warden(&self, event: &Event) -> bool {
        !matches!(event, Event::Probed { pid, registers, .. } if !self.probes.may_plant(*pid, registers.rip))
    }

    pub(super) fn on_event(&mut self, event: Event) {
        match event {
            Event::Probed { pid, tid, time_ns, registers } => {
                let is_in_loader = !self.probes.serve(pid, tid, time_ns, &registers);
                if is_in_loader {
                    self.look_at_held(pid);
                    self.probes.warden().pass(tid, time_ns);
                }
            }
            Event::Forked { parent, pid } => self.on_new_memory(pid, Some(parent)),
            Event::Executed { pid } => self.on_new_memory(pid, None),
            Event::Exited { pid } => self.on_exit(pid),
            Event::Unplanted { pid, error, .. } => self.warn_unplanted(pid, error),
            Event::Missed { hits } => {
                self.probes.note_missed(hits);
                self.scan(true);
            }
            _ => {}
        }
    }

    fn on_new_memory(&mut self, pid: u32, parent: Option<u32>) {
        self.probes.forget(pid, monotonic_ns(), None);
        if self.scope.excludes(Process(pid)) {
            return self.spare(pid);
        }
        let inherited = parent.and_then(|parent| {
            self.probes.inherit(parent, pid);
            Some(self.followed.get(&parent)?.for_child())
        });
        let was_user = self.followed.get(&pid).is_some_and(|earlier| earlier.was_user);
        self.followed.entry(pid).insert_entry(inherited.unwrap_or_default()).get_mut().was_user =
            was_user;
        self.loose.remove(&pid);
        self.look_at_held(pid);
        self.probes.warden().go(pid, Owner::Probes, Motion::Free);
    }

    fn look_at_held(&mut self, pid: u32) {
        if let Err(error) = self.look_at(pid, true)
            && !matches!(error, AgentError::Attach(_))
        {
            self.events.fail(error);
        }
    }

    fn on_exit(&mut self, pid: u32) {
        let time_ns = monotonic_ns();
        let was_root = self.root.take_if(|root| *root == pid).is_some();
        let was_user = self.followed.remove(&pid).is_some_and(|libraries| libraries.was_user);
        self.loose.remove(&pid);
        self.refused.remove(&pid);
        self.probes.forget(pid, time_ns, None);
        if was_user || was_root {
            self.events.push(Record::Exit { time_ns, pid, status: None });
        }
        self.release_unused();
    }

    /// Takes a process out of ptrace altogether.
    fn spare(&mut self, pid: u32) {
        self.probes.warden().unfollow(pid, Owner::Probes);
        self.followed.remove(&pid);
        self.loose.insert(pid);
        self.release_unused();
    }

    /// For a process that runs.
    fn attach(&mut self, pid: u32) -> Result<(), AgentError> {
        self.probes.forget(pid, monotonic_ns(), None);
        // A child of vfork is in its parent's memory, until it executes a program.
        let is_guest = |[parent, _]: [u32; 2]| Process(pid).shares_memory_with(Process(parent));
        if self.scope.excludes(Process(pid))
            || Process(pid).parent_and_session().is_some_and(is_guest)
        {
            self.spare(pid);
            return Ok(());
        }
        self.loose.insert(pid);
        // From here on no exec goes unreported, so the mappings can be trusted.
        self.probes.plant(pid)?;
        self.loose.remove(&pid);
        self.followed.insert(pid, Libraries::default());
        self.look_at(pid, false)
    }

    /// Attaches to the descendants that ptrace has not brought, or `anew` to all.
    fn scan(&mut self, anew: bool) {
        let mut seen: HashSet<_> = self.followed.keys().copied().filter(|_| !anew).collect();
        for _ in 0..MAX_SCAN_ROUNDS {
            let members = self.followed.keys().chain(&self.loose).copied().collect();
            let mut pids = descendants_among(members, &all_processes().unwrap_or_default());
            pids.retain(|pid| seen.insert(*pid) && !is_acctrace(Process(*pid)));
            // One that the warden has got by a fork is about to be reported.
            pids.retain(|pid| anew || self.loose.contains(pid) || !is_with_warden(Process(*pid)));
            if pids.is_empty() {
                return;
            }
            for pid in pids {
                match self.attach(pid) {
                    Ok(()) | Err(AgentError::Attach(AttachError::NoProcess(_))) => {}
                    Err(error) if self.refused.insert(pid) => self.events.warn(error),
                    Err(_) => {}
                }
            }
        }
    }

    pub(super) fn poll_if_due(&mut self) {
        if self.polled.elapsed() < POLL_PERIOD {
            return;
        }
        // A process may rename itself.
        let is_excluded = |pid: &u32| self.scope.excludes(Process(*pid));
        for pid in self.followed.keys().copied().filter(is_excluded).collect::<Vec<_>>() {
            self.spare(pid);
        }
        if !self.loose.is_empty() {
            self.scan(false);
            let has_exited = |pid: &u32| !Process(*pid).live_thread().is_live();
            for pid in self.loose.iter().copied().filter(has_exited).collect::<Vec<_>>() {
                self.on_exit(pid);
            }
        }
        self.polled = Instant::now();
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.followed.keys().for_each(|pid| self.probes.warden().unfollow(*pid, Owner::Probes));
    }
}

/// acctrace and its warden descend from the shell that it was started from.
fn is_acctrace(process: Process) -> bool {
    let is_own_child =
        || process.parent_and_session().is_some_and(|[parent, _]| parent == Process::own().0);
    process == Process::own() || (is_own_child() && process.name() == WARDEN_NAME)
}

fn is_with_warden(process: Process) -> bool {
    process.status().ok().and_then(|status| status.tracer()).is_some_and(is_acctrace)
}
