//! What another helper needs in order to clear up, should this one die. Beyond that it has only to
//! attach and detach.

use std::collections::BTreeSet;

use acctrace_helper::{Host, Outcome, Traps};

/// The addresses that may have a breakpoint.
#[derive(Default)]
pub(super) struct Legacy(pub(super) BTreeSet<u64>);

impl Legacy {
    pub(super) fn parse(text: &str) -> Outcome<Self> {
        let addresses = serde_json::from_str(text);
        addresses.map(Self).map_err(|error| format!("the legacy is damaged: {error}"))
    }

    pub(super) fn bequeath(&self, host: &Host) -> Outcome<()> {
        host.bequeath(serde_json::to_string(&self.0).ok())
    }

    /// Comes before the traps are planted.
    pub(super) fn add(&mut self, traps: &Traps, host: &Host) -> Outcome<()> {
        let known = self.0.len();
        self.0.extend(traps.breakpoints.iter().map(|breakpoint| breakpoint.address));
        if self.0.len() > known { self.bequeath(host) } else { Ok(()) }
    }
}
