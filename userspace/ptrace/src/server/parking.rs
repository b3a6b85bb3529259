//! Parks the thread of a stop, for another debugger.

use acctrace_symbols::{AddressSpace, Process};

use super::Server;
use crate::{
    CallError,
    call::{Parked, STOP_IS_OVER, park},
};

impl Server {
    pub(super) fn park(&mut self, tid: u32, is_trial: bool) -> Result<Option<Parked>, CallError> {
        let stop = self.stop.as_ref().filter(|stop| stop.tid == tid && stop.is_in_place());
        stop.ok_or_else(|| CallError::refused(STOP_IS_OVER))?;
        let thread = self.threads.get(&tid).ok_or(CallError::Lost)?;
        if thread.call.is_some() || !thread.tracee.is_stopped() {
            return Err(CallError::refused("the thread is still in a call"));
        }
        let space = AddressSpace::read(Process(tid), &self.modules).or(Err(CallError::Lost))?;
        park(&thread.tracee, &space, is_trial)
    }
}
