//! The slow work: reading `/proc`, and placing probes.

use acctrace_symbols::Process;

use super::Discovery;
use crate::{
    AgentError, Scope,
    governor::Coverage,
    look::{Look, Looks},
    scope::all_processes,
    survey::find_users,
};

impl Discovery {
    pub(super) fn scan(&mut self, looks: &mut Looks) -> Result<(), AgentError> {
        let mut pids = all_processes()?;
        match self.scope.base() {
            Scope::Tree(_) => pids = self.members.descendants_among(&pids),
            Scope::Container(id) => {
                pids.retain(|pid| id.holds(Process(*pid)) && Process(*pid).live_thread().is_live())
            }
            _ => {}
        }
        let (users, _) = find_users(&self.runtimes.recogniser, &pids);
        for &pid in if self.scope.base() == Scope::Host { &users } else { &pids } {
            self.members.follow(pid, None, &self.epoll);
        }
        // Those that have dropped their runtime are looked at too.
        pids.retain(|pid| users.binary_search(pid).is_ok() || self.runtimes.is_user(*pid));
        for pid in pids {
            looks.at(pid);
        }
        Ok(())
    }

    pub(super) fn look_at(&mut self, pid: u32, look: &Look) -> Result<(), AgentError> {
        let is_root = self.root == Some(pid);
        if self.excludes(pid) {
            if self.governor().inspect(|governor| governor.on_excluded(pid)).is_some() {
                let probes = self.runtimes.take_beyond(pid, Coverage::None);
                probes.into_iter().for_each(|each| self.runtimes.retire(each));
            }
            self.runtimes.remove_user(pid);
            self.spared.extend(self.members.contains(pid).then_some(pid));
            if is_root {
                self.retire_loader_probes();
            }
            return Ok(());
        }
        if look.new_loader
            && let Err(error) = self.loader_probes.attach(&self.probes, Process(pid))
            && Process(pid).is_live()
        {
            return Err(error.into());
        }
        let errors = self.runtimes.refresh(pid, look);
        match self.runtimes.is_user(pid) {
            true => self.members.follow(pid, None, &self.epoll),
            false => self.warn_if_missed(pid, look),
        }
        for error in errors {
            // With nothing else to show for the chosen process, going on would only mislead.
            if is_root && self.runtimes.is_empty() {
                return Err(error);
            }
            self.events.warn(error);
        }
        Ok(())
    }

    /// A runtime that came and went without probes leaves no `runtime_load` to say so.
    fn warn_if_missed(&self, pid: u32, look: &Look) {
        let mut unprobed = look
            .loads
            .iter()
            .filter(|load| !load.held && !self.runtimes.served_all(load.backend, load.time_ns));
        let is_gone = || {
            !self
                .runtimes
                .recogniser
                .runtimes_of(Process(pid))
                .is_ok_and(|(_, mapped)| !mapped.is_empty())
        };
        let (what, cure) = match unprobed.next() {
            Some(load) => (load.backend.name, "name it with '--' or '-p' to have it held"),
            None if look.inherited
                && !Process(pid).mapped_code().is_ok_and(|(_, code)| !code.is_empty()) =>
            {
                ("its parent's runtime", "a trace of the whole host sees such children")
            }
            None => return,
        };
        if !is_gone() {
            return;
        }
        if let Some(governor) = self.governor() {
            governor.on_missed();
        } else {
            self.events.warn(format_args!(
                "process {pid} was done with {what} before it could be probed, so its launches \
                 may be missing; {cure}"
            ));
        }
    }
}
