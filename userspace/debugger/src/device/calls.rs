//! Calls that a helper makes in the thread of the stop, and the threads that it borrows.

use std::time::Duration;

use acctrace_helper::Outcome;

use super::services::Services;
use crate::Warden;

const MAX_RUN: Duration = Duration::from_secs(20);

/// What has been asked of the warden at this stop.
#[derive(Default)]
pub(super) struct Loan {
    is_open: bool,
    pub(super) was_opened: bool,
    has_warned: bool,
}

impl Loan {
    pub(super) fn keep_quiet(&mut self) {
        self.has_warned = true;
    }
}

impl Services {
    /// With the thread of the stop.
    fn open_loan(&mut self) -> Option<(Warden, u32)> {
        let opened = self.warden.clone().zip(self.stop.as_ref().map(|stop| stop.process.tid()));
        self.loan.is_open = opened.is_some();
        self.loan.was_opened |= opened.is_some();
        opened
    }

    pub(super) fn call(&mut self, function: u64, arguments: &[u64]) -> Outcome<u64> {
        if let Some(name) = self.interrupted_lock_holder() {
            return Err(format!(
                "cannot be called while the thread is in {name}; leave that with 'finish', or try \
                 at a launch"
            ));
        }
        let (warden, tid) = self.open_loan().ok_or("cannot be called: the process is running")?;
        let called = warden.call_in_stop(tid, function, arguments);
        self.warn_if(called.has_lent_more);
        called.result.map_err(|error| error.to_string())
    }

    pub(super) fn lend(&mut self, tids: Option<&[u32]>) -> Outcome<()> {
        let has_lent = self.open_loan().ok_or("the process is not stopped")?.0.lend(tids);
        self.warn_if(has_lent && tids.is_none());
        Ok(())
    }

    pub(super) fn run_to(&mut self, address: u64, patience: Duration) -> Outcome<bool> {
        let (warden, _) = self.open_loan().ok_or("the process is not stopped")?;
        let is_reached = warden.run_to(self.pid, address, patience.min(MAX_RUN));
        self.warn_if(is_reached.is_some());
        self.end_loan();
        is_reached.ok_or_else(|| format!("there can be no breakpoint at {address:#x}"))
    }

    fn warn_if(&mut self, has_lent_all: bool) {
        if has_lent_all && !std::mem::replace(&mut self.loan.has_warned, true) {
            self.notes.push(
                "note: the runtime could not answer while the program's other threads stood \
                 still, so they ran for a moment"
                    .into(),
            );
        }
    }

    /// The helper's request is over.
    pub(super) fn end_loan(&mut self) {
        if std::mem::take(&mut self.loan.is_open)
            && let Some(threads) = self.warden.as_ref().and_then(Warden::end_loan)
            && let Some(stop) = &self.stop
        {
            stop.process.update(threads);
        }
    }
}
