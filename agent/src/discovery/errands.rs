//! What the daemon asks of the thread that places the probes.

use acctrace_symbols::Process;

use super::Discovery;
use crate::{
    AgentError,
    governor::{Errand, Governor},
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
                    let (loaders, guests) = self.guest_loaders.entry(pid).or_default();
                    *guests += 1;
                    loaders.attach(&self.probes, Process(pid)).map_err(Into::into)
                }
                Errand::HoldLoader(pid, false) => {
                    self.guest_loaders.entry(pid).and_modify(|(_, guests)| *guests -= 1);
                    let unused = self.guest_loaders.extract_if(|_, (_, guests)| *guests == 0);
                    let probes = unused.flat_map(|(_, (loaders, _))| loaders.into_attachments());
                    probes.for_each(|each| self.runtimes.retire(each));
                    Ok(())
                }
                Errand::Leave => {
                    self.runtimes.leave();
                    Ok(())
                }
                Errand::Mark(_) => Ok(()),
            };
            outcome.unwrap_or_else(|error| self.events.warn(error));
        }
        Ok(())
    }
}
