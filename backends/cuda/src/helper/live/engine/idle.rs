//! The API has no event for a device that has run out of work, so it is looked at from time to time.

use std::time::{Duration, Instant};

use acctrace_helper::{Event, Outcome};

use super::Engine;

/// A device is also empty between two kernels.
const EMPTY_LOOKS: u32 = 3;
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_PERIOD: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct IdleWatch {
    looks: u32,
    empty_looks: u32,
    last_look: Option<Instant>,
}

impl IdleWatch {
    /// Each look stops the kernel for a moment, so a long one gets fewer.
    pub(super) fn look_period(&self) -> Duration {
        let factor = if self.empty_looks > 0 { 1 } else { 1 + self.looks / 8 };
        SHORTEST_PERIOD.saturating_mul(factor).min(LONGEST_PERIOD)
    }
}

impl Engine {
    pub(in crate::helper::live) fn has_warps(&mut self) -> Outcome<bool> {
        self.halt()?;
        let mut masks = self
            .gpu()
            .multiprocessors()
            .into_iter()
            .map(|(device, sm)| self.gpu().valid_warps(device, sm));
        masks.find(|mask| *mask != Ok(0)).map_or(Ok(false), |mask| mask.map(|_| true))
    }

    pub(super) fn check_idle(&mut self) -> Outcome<()> {
        let is_due =
            |it: &mut IdleWatch| it.last_look.is_none_or(|at| at.elapsed() >= SHORTEST_PERIOD);
        let Some(mut watch) = self.idle.take_if(is_due) else { return Ok(()) };
        watch.empty_looks = if self.has_warps()? { 0 } else { watch.empty_looks + 1 };
        (watch.looks, watch.last_look) = (watch.looks.saturating_add(1), Some(Instant::now()));
        match watch.empty_looks >= EMPTY_LOOKS {
            true => self.news.push(Event::Idle),
            false => self.idle = Some(watch),
        }
        Ok(())
    }
}
