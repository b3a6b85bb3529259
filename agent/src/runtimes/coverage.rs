//! Gives a process of the daemon the probes that the governor wants it to have.

use acctrace_symbols::Process;
use acctrace_tracer::monotonic_ns;

use super::Runtimes;
use crate::{AgentError, governor::Coverage};

/// A debugger takes a probe for the program's own byte, and a probe does the same with a
/// breakpoint. So under a debugger the probes stay as they are.
fn has_debugger(pid: u32) -> bool {
    Process(pid).live_thread().status().is_ok_and(|status| status.tracer().is_some())
}

impl Runtimes {
    pub(crate) fn cover(&mut self, pid: u32) -> Result<(), AgentError> {
        let Some(governor) = self.government.as_ref().map(|it| it.governor.clone()) else {
            return Ok(());
        };
        let wanted = governor.coverage(pid);
        let is_placed =
            self.links.iter().any(|it| it.owner == Some(pid) && it.attachment.is_some());
        let is_change = is_placed != (wanted > Coverage::None);
        // A guest must see every launch, so it takes the risk that it would take on its own.
        if is_change && wanted < Coverage::Asked && has_debugger(pid) {
            return Ok(());
        }
        let (mut retired, mut outcome) = (Vec::new(), Ok(()));
        for link in self.links.iter_mut().filter(|link| link.owner == Some(pid)) {
            retired.extend(link.attachment.take_if(|_| wanted == Coverage::None));
            retired.extend(link.for_arguments.take_if(|_| wanted < Coverage::AskedWithArguments));
            let mut place = || {
                if wanted > Coverage::None && link.attachment.is_none() {
                    link.attachment = Some(self.probes.attach(&link.plan, Some(pid))?);
                }
                if wanted == Coverage::AskedWithArguments && link.for_arguments.is_none() {
                    link.for_arguments = self.probes.attach_arguments(&link.plan, pid)?;
                }
                Ok(())
            };
            outcome = outcome.and(place());
        }
        retired.into_iter().for_each(|attachment| self.retire(attachment));
        if is_change && is_placed {
            // Its handles may come to mean other kernels unseen.
            self.probes.forget(pid, monotonic_ns(), None);
            self.probes.take_retired(false).into_iter().for_each(|each| self.retire(each));
        }
        governor.on_covered(pid, wanted);
        outcome
            .or_else(|error| if Process(pid).live_thread().is_live() { Err(error) } else { Ok(()) })
    }
}
