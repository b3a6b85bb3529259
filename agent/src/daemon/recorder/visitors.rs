//! The commands that use the daemon's probes, and which processes each of them gets.

use std::sync::{Arc, Mutex};

use acctrace_model::{record::RuntimeLoad, sync::lock};
use acctrace_symbols::Process;
use acctrace_tracer::{Claim, Guest};
use foldhash::{HashMap, HashSet};

use super::Recorder;
use crate::{
    Exclusion,
    daemon::{
        access::{Handle, Peer},
        protocol::Share,
    },
    governor::{Coverage, Errand},
    members::descendants_among,
    workers::beat_until,
};

const MAX_EXCLUSIONS: usize = 64;
/// Beyond this, those that have exited are dropped.
const USUAL_DESCENDANTS: usize = 1 << 16;
const MAX_WARNINGS: usize = 64;

/// What a guest has asked for.
pub(in crate::daemon) struct Visit {
    pub(in crate::daemon) peer: Peer,
    pub(in crate::daemon) share: Share,
    /// Its processes, which its seat checks again before each use.
    pub(in crate::daemon) members: Arc<Mutex<HashMap<u32, Arc<Handle>>>>,
    /// The process that it has named, and the descendants of that.
    tree: HashSet<u32>,
}

pub(in crate::daemon) struct Visitor {
    visit: Visit,
    guest: Arc<Guest>,
    warned_about: HashSet<u32>,
}

impl Visit {
    pub(in crate::daemon) fn new(peer: Peer, share: Share) -> Result<Self, String> {
        if share.exclude.len() > MAX_EXCLUSIONS {
            return Err("it takes 64 exclusions at most".into());
        }
        Ok(Self { peer, share, members: Arc::default(), tree: HashSet::default() })
    }

    fn wants(&self, pid: u32) -> bool {
        let Share { pid: root, container, exclude, .. } = &self.share;
        let excludes =
            |text: &String| text.parse().is_ok_and(|it: Exclusion| it.covers(Process(pid)));
        (root.is_none() || self.tree.contains(&pid))
            && container.as_ref().is_none_or(|id| Process(pid).containers().contains(id))
            && !exclude.iter().any(excludes)
    }

    fn may_have(&self, pid: u32) -> bool {
        Handle::open(pid).is_ok_and(|process| self.peer.may_see(&process)) && self.wants(pid)
    }
}

impl Visitor {
    fn has(&self, pid: u32) -> bool {
        lock(&self.visit.members).contains_key(&pid)
    }

    pub(super) fn coverage_of(&self, pid: u32) -> Coverage {
        match self.visit.share.claim {
            _ if !self.has(pid) => Coverage::None,
            Claim::Break => Coverage::AskedWithArguments,
            _ => Coverage::Asked,
        }
    }

    /// Whether it has asked for the process or an ancestor by pid, which outweighs an exclusion.
    pub(super) fn has_named(&self, pid: u32) -> bool {
        self.visit.share.pid.is_some() && (self.has(pid) || self.visit.may_have(pid))
    }

    pub(super) fn offer(&mut self, process: &Arc<Handle>, load: &RuntimeLoad) {
        if self.visit.peer.may_see(process) && (self.has(load.pid) || self.visit.wants(load.pid)) {
            lock(&self.visit.members).insert(load.pid, process.clone());
            self.guest.admit(load);
        }
    }

    pub(super) fn on_fork(&mut self, pid: u32, parent: u32) {
        let tree = &mut self.visit.tree;
        if tree.contains(&parent) {
            tree.insert(pid);
        } else if self.visit.share.pid != Some(pid) {
            tree.remove(&pid);
        }
        if tree.len() > USUAL_DESCENDANTS {
            tree.retain(|pid| Process(*pid).entry("").exists());
        }
    }

    pub(super) fn on_unprobed(&mut self, pid: u32) {
        if self.has(pid) {
            self.warn_once(pid, "cannot be probed; the daemon's log says why");
        }
    }

    pub(super) fn on_excluded(&mut self, pid: u32) {
        if self.has(pid) {
            self.guest.dismiss(pid);
            lock(&self.visit.members).remove(&pid);
        }
        if self.visit.may_have(pid) {
            self.warn_once(pid, "is excluded by the daemon's config; name it with -p");
        }
    }

    fn warn_once(&mut self, pid: u32, what: &str) {
        if self.warned_about.len() < MAX_WARNINGS && self.warned_about.insert(pid) {
            self.guest.warn(format!("process {pid} {what}"));
        }
    }

    pub(super) fn on_exit(&self, pid: u32, time_ns: u64) {
        if self.has(pid) {
            self.guest.note_exit(pid, time_ns);
            lock(&self.visit.members).remove(&pid);
        }
    }
}

impl Recorder {
    /// Its probes are in place once the errands are done.
    pub(in crate::daemon) fn welcome(
        &mut self,
        mut visit: Visit,
        guest: Arc<Guest>,
    ) -> Result<(), String> {
        let Share { pid: root, claim, .. } = visit.share;
        if let Some(root) =
            root.filter(|root| !Handle::open(*root).is_ok_and(|it| visit.peer.may_see(&it)))
        {
            return Err(format!("process {root} is not yours to trace, or has exited"));
        }
        if let Some(root) = root {
            let all = Process::all().unwrap_or_default();
            visit.tree.extend(descendants_among([root].into(), &all));
        }
        let mut breakers = self.visitors.iter().filter(|it| it.visit.share.claim == Claim::Break);
        let overlaps =
            |other: &Visitor| lock(&other.visit.members).keys().any(|pid| visit.may_have(*pid));
        if claim == Claim::Break && breakers.any(overlaps) {
            return Err("another command has launch breakpoints in that process".into());
        }
        if claim > Claim::Listen && self.heartbeat.is_none() {
            let (beating, ended) = crossbeam_channel::bounded(0);
            beat_until(ended, self.equipment.probes.clone()).map_err(|error| error.to_string())?;
            self.heartbeat = Some(beating);
        }
        let mut visitor = Visitor { visit, guest, warned_about: HashSet::default() };
        for process in self.processes.values() {
            let earlier = |load: &RuntimeLoad| RuntimeLoad { late: true, ..load.clone() };
            process.loads.iter().for_each(|load| visitor.offer(&process.handle, &earlier(load)));
        }
        self.on_visitors_change(&visitor.visit, true);
        self.visitors.push(visitor);
        Ok(())
    }

    pub(in crate::daemon) fn see_off(&mut self, guest: &Arc<Guest>) {
        let left = self.visitors.extract_if(.., |it| Arc::ptr_eq(&it.guest, guest)).next();
        left.inspect(|visitor| self.on_visitors_change(&visitor.visit, false));
        self.heartbeat
            .take_if(|_| self.visitors.iter().all(|it| it.visit.share.claim == Claim::Listen));
    }

    fn on_visitors_change(&self, Visit { share, members, .. }: &Visit, has_come: bool) {
        let errands = &self.equipment.errands;
        errands.pace.set_eager(has_come || !self.visitors.is_empty());
        if let Some(root) = share.pid.filter(|_| share.claim > Claim::Listen) {
            errands.send(Errand::HoldLoader(root, has_come));
        }
        lock(members).keys().for_each(|pid| errands.send(Errand::Cover(*pid)));
        if self.config.excludes_some() {
            errands.send(Errand::Rescan);
        }
    }

    /// Whether a guest wants the process held while it gets its probes.
    pub(in crate::daemon) fn is_awaited(&self, pid: u32) -> bool {
        self.visitors
            .iter()
            .any(|it| it.visit.share.claim > Claim::Listen && it.visit.may_have(pid))
    }

    /// A process that came later may be one for two guests, and only the first can stop it.
    pub(super) fn warn_of_rivals(&mut self) {
        let mut taken = HashSet::default();
        for visitor in self.visitors.iter_mut().filter(|it| it.visit.share.claim == Claim::Break) {
            let members = Vec::from_iter(lock(&visitor.visit.members).keys().copied());
            for pid in members.into_iter().filter(|pid| !taken.insert(*pid)) {
                visitor.warn_once(
                    pid,
                    "has another command's launch breakpoints, and yours wait for its end",
                );
            }
        }
    }
}
