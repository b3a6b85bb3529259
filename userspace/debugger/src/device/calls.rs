//! Calls that a helper makes in the thread whose launch is held, and the threads that it borrows.

use acctrace_helper::Outcome;

use super::services::Services;

/// What has been asked of the warden at this stop.
#[derive(Default)]
pub(super) struct Loan {
    is_open: bool,
    has_warned: bool,
}

impl Services {
    pub(super) fn call(&mut self, function: u64, arguments: &[u64]) -> Outcome<u64> {
        let stop = self.stop.as_ref().filter(|stop| stop.is_at_launch);
        let tid = stop.ok_or("cannot be called: no launch is held")?.process.tid();
        self.loan.is_open = true;
        let called = self.warden.call_in_stop(tid, function, arguments);
        self.warn_if(called.has_lent_more);
        called.result.map_err(|error| error.to_string())
    }

    pub(super) fn lend(&mut self, tids: Option<&[u32]>) -> Outcome<()> {
        self.stop.as_ref().ok_or("the process is not stopped")?;
        self.loan.is_open = true;
        let has_lent = self.warden.lend(tids);
        self.warn_if(has_lent && tids.is_none());
        Ok(())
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
            && let (Some(threads), Some(stop)) = (self.warden.end_loan(), &self.stop)
        {
            stop.process.update(threads);
        }
    }
}
