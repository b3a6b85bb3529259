//! Gives a process of the daemon the probes that the governor wants it to have.

use acctrace_symbols::Process;
use acctrace_tracer::{Attachment, Probes, TracerError};

use super::{Link, Runtimes};
use crate::{
    AgentError,
    governor::{Coverage, has_debugger},
};

impl Link {
    fn place(&mut self, probes: &Probes, pid: u32, wanted: Coverage) -> Result<(), TracerError> {
        if wanted > Coverage::None && self.attachment.is_none() {
            self.attachment = Some(probes.attach(&self.plan, Some(pid))?);
        }
        if wanted == Coverage::AskedWithArguments && self.for_arguments.is_none() {
            self.for_arguments = probes.attach_arguments(&self.plan, pid)?;
        }
        Ok(())
    }
}

impl Runtimes {
    /// A link's failure is returned only the first time.
    pub(crate) fn cover(&mut self, pid: u32) -> Result<(), AgentError> {
        let Some(governor) = self.government.as_ref().map(|it| it.governor.clone()) else {
            return Ok(());
        };
        let (wanted, is_frozen) = (governor.coverage(pid), has_debugger(pid));
        let (mut reached, mut outcome) = (wanted, Ok(()));
        if !is_frozen {
            for attachment in self.take_beyond(pid, wanted) {
                if let Some(removal) = attachment.removal().filter(|_| wanted == Coverage::None) {
                    governor.on_slow_removal(pid, removal);
                }
                self.retire(attachment);
            }
        }
        for link in self.links.iter_mut().filter(|link| link.owner == Some(pid)) {
            // A guest must see every launch, so it takes the risk that it would take on its own.
            if (!is_frozen || wanted >= Coverage::Asked)
                && let Err(error) = link.place(&self.probes, pid, wanted)
                && !std::mem::replace(&mut link.has_failed, true)
                && Process(pid).live_thread().is_live()
            {
                outcome = Err(error.into());
            }
            reached = match (&link.attachment, &link.for_arguments) {
                (None, _) => Coverage::None,
                (_, Some(_)) => Coverage::AskedWithArguments,
                _ => reached.max(Coverage::Recorded),
            };
        }
        governor.on_covered(pid, wanted, reached);
        outcome
    }

    /// The process's probes that are not `wanted`, silenced.
    pub(crate) fn take_beyond(&mut self, pid: u32, wanted: Coverage) -> Vec<Attachment> {
        let mut taken = Vec::new();
        for link in self.links.iter_mut().filter(|link| link.owner == Some(pid)) {
            taken.extend(link.attachment.take_if(|_| wanted == Coverage::None));
            taken.extend(link.for_arguments.take_if(|_| wanted < Coverage::AskedWithArguments));
        }
        taken.iter().for_each(Attachment::silence);
        if wanted == Coverage::None && !taken.is_empty() {
            // Its handles may come to mean other kernels unseen.
            self.probes.forget(pid, u64::MAX, None);
            taken.extend(self.probes.take_retired(false));
        }
        taken
    }

    /// Returns once only the processes that have a debugger have probes.
    pub(crate) fn leave(&mut self) {
        let owners = self.links.iter().filter_map(|link| link.owner);
        let free = Vec::from_iter(owners.filter(|pid| !has_debugger(*pid)));
        Attachment::remove_all(
            free.into_iter().flat_map(|pid| self.take_beyond(pid, Coverage::None)),
        );
    }
}
