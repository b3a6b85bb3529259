//! Keeps what the probes cost a process's busiest thread within a share of its time.

/// The rest is for what is not counted: placing and removing probes, and calls that give no record.
const USABLE: f64 = 0.8;
/// A window begins with the allowance of this long.
const WINDOW_NS: f64 = 2e9;
/// A burst after a quiet time may use that of this long.
const BURST_NS: f64 = 10e9;
/// Probes that could not be removed in time do not cost more than this in blindness.
const MAX_DEBT_NS: f64 = 60e9;
/// Charges come with batches of records, and two may be close together by chance.
const MIN_SAMPLE_NS: u64 = 10_000_000;

pub(super) struct Budget {
    /// Of allowance for each nanosecond.
    rate: f64,
    credit_ns: f64,
    updated_ns: u64,
    /// When it was last charged for calls.
    charged_ns: u64,
    /// The share of the time that those took.
    demand: f64,
    is_open: bool,
}

impl Budget {
    pub(super) fn new(share: f64, now_ns: u64) -> Self {
        let rate = share * USABLE;
        Self {
            rate,
            credit_ns: rate * WINDOW_NS,
            updated_ns: now_ns,
            charged_ns: now_ns,
            demand: 0.0,
            is_open: true,
        }
    }

    /// Whether the process is to have probes.
    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    /// `cost_ns` is for the time since the last charge.
    pub(super) fn charge(&mut self, cost_ns: f64, now_ns: u64) {
        if cost_ns > 0.0 {
            let since_ns = now_ns.saturating_sub(self.charged_ns).max(MIN_SAMPLE_NS);
            (self.charged_ns, self.demand) = (now_ns, (cost_ns / since_ns as f64).min(1.0));
        }
        self.settle(cost_ns, now_ns);
    }

    /// For probes that trap, but give no records to count.
    pub(super) fn charge_as_before(&mut self, now_ns: u64) {
        self.settle(self.demand * now_ns.saturating_sub(self.updated_ns) as f64, now_ns);
    }

    fn settle(&mut self, cost_ns: f64, now_ns: u64) {
        let elapsed = now_ns.saturating_sub(std::mem::replace(&mut self.updated_ns, now_ns)) as f64;
        let credit = (self.credit_ns + elapsed * self.rate).min(self.rate * BURST_NS);
        self.credit_ns = (credit - cost_ns).max(-self.rate * MAX_DEBT_NS);
        self.is_open = self.credit_ns >= if self.is_open { 0.0 } else { self.rate * WINDOW_NS };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of time that probes took, and that in which they were there.
    fn run(demand: f64, removal_steps: u64) -> (f64, f64) {
        const STEP_NS: u64 = 10_000_000;
        const STEPS: u64 = 60_000;
        let (mut budget, mut open_steps, mut removed_at) = (Budget::new(0.01, 0), 0.0, 0);
        for step in 1..=STEPS {
            if budget.is_open() {
                removed_at = step + removal_steps;
                budget.charge(demand * STEP_NS as f64, step * STEP_NS);
            } else if step <= removed_at {
                budget.charge_as_before(step * STEP_NS);
            } else {
                budget.charge(0.0, step * STEP_NS);
            }
            open_steps += f64::from(u8::from(step <= removed_at));
        }
        (open_steps * demand / STEPS as f64, open_steps / STEPS as f64)
    }

    #[test]
    fn only_a_demand_beyond_it_has_gaps() {
        assert_eq!(run(0.007, 0).1, 1.0);
        for demand in [0.02, 0.3, 1.0] {
            let (share, _) = run(demand, 0);
            assert!((0.007..0.01).contains(&share), "{demand}: {share}");
        }
    }

    #[test]
    fn a_slow_removal_makes_the_gap_longer() {
        for demand in [0.02, 0.1] {
            let (share, _) = run(demand, 300);
            assert!((0.007..0.01).contains(&share), "{demand}: {share}");
        }
    }
}
