//! What the daemon asks of the thread that places the probes.

use acctrace_symbols::Process;

use super::Discovery;
use crate::{
    AgentError,
    governor::{Errand, Governor},
    loader::LoaderProbes,
    look::Looks,
};

impl Discovery {
    pub(super) fn governor(&self) -> Option<&dyn Governor> {
        self.runtimes.government.as_ref().map(|government| &*government.governor)
    }

    pub(super) fn excludes(&self, pid: u32) -> bool {
        self.scope.excludes(Process(pid)) || self.governor().is_some_and(|it| it.excludes(pid))
    }

    pub(super) fn run_errands(&mut self) -> Result<(), AgentError> {
        for errand in self.runtimes.government.as_ref().map_or(Vec::new(), |it| it.errands.take()) {
            let outcome = match errand {
                Errand::Cover(pid) => self.runtimes.cover(pid),
                Errand::Rescan => {
                    let mut looks = Looks::default();
                    self.scan(&mut looks)?;
                    Ok(self.catch_up(looks)?)
                }
                Errand::HoldLoader(pid, true) => {
                    let loaders = self.guest_loaders.entry(pid).or_default();
                    loaders.attach(&self.probes, Process(pid)).map_err(Into::into)
                }
                Errand::HoldLoader(pid, false) => {
                    let loaders = self.guest_loaders.remove(&pid).into_iter();
                    loaders
                        .flat_map(LoaderProbes::into_attachments)
                        .for_each(|it| self.runtimes.retire(it));
                    Ok(())
                }
                Errand::Mark(_) => Ok(()),
            };
            outcome.unwrap_or_else(|error| self.events.warn(error));
        }
        Ok(())
    }
}
