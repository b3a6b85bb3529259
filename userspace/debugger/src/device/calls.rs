//! Calls that a helper makes in the thread whose launch is held.

use acctrace_helper::Outcome;

use super::services::Services;

impl Services {
    pub(super) fn call(&mut self, _function: u64, _arguments: &[u64]) -> Outcome<u64> {
        Err("acctrace cannot call into the process".into())
    }

    pub(super) fn lend(&mut self, _tids: Option<&[u32]>) -> Outcome<()> {
        Err("acctrace cannot let threads run during a stop".into())
    }

    /// The helper's request is over.
    pub(super) fn end_loan(&mut self) {}
}
