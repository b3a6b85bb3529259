//! Fires rules, as often as their limits allow.

use std::sync::Arc;

use super::watched::Watched;
use crate::daemon::{
    Config,
    config::Trigger,
    outlet::{Firing, Outlet},
};

/// However many processes come and go.
const MAX_FIRINGS_PER_MINUTE: u32 = 120;
const MINUTE_NS: u64 = 60_000_000_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) fired: u64,
    pub(super) suppressed: u64,
    minute: u64,
    in_minute: u32,
}

pub(super) struct Rules {
    config: Arc<Config>,
    outlet: Outlet,
    pub(super) tallies: Vec<Tally>,
}

impl Rules {
    pub(super) fn new(config: Arc<Config>, outlet: Outlet) -> Self {
        Self { tallies: vec![Tally::default(); config.rules.len()], config, outlet }
    }

    /// `among` has a bit for each rule whose own condition holds. `what` completes "the process".
    pub(super) fn fire(
        &mut self,
        process: &mut Watched,
        (on, among): (Trigger, u64),
        time_ns: u64,
        what: impl Fn() -> String,
    ) {
        for (index, (rule, tally)) in self.config.rules.iter().zip(&mut self.tallies).enumerate() {
            if rule.on != on || (among & process.rules) >> index & 1 == 0 {
                continue;
            }
            if std::mem::replace(&mut tally.minute, time_ns / MINUTE_NS) < tally.minute {
                tally.in_minute = 0;
            }
            if time_ns < process.pauses[index] || tally.in_minute >= MAX_FIRINGS_PER_MINUTE {
                tally.suppressed += 1;
                continue;
            }
            (tally.fired, tally.in_minute) = (tally.fired + 1, tally.in_minute + 1);
            (process.pauses[index], process.is_urgent) = (time_ns + rule.pause_ns, true);
            let firing = Firing::new(rule, what(), &process.document());
            self.outlet.carry_out(rule.action, firing, process.handle.clone());
        }
    }
}
