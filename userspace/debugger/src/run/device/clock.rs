//! What is due with time while the process runs beside an attached device.

use std::time::{Duration, Instant};

use acctrace_ptrace::BlockedCall;
use acctrace_symbols::Process;

use super::Side;
use crate::run::{HaltCause, Runner, State};

/// A device of host threads is idle when all of them are seen asleep so often in a row.
const IDLE_LOOKS: u32 = 3;
const LOOK_PERIOD: Duration = Duration::from_millis(20);
/// Of the helper's time limit.
const RENEWAL_PERIOD: Duration = Duration::from_secs(1);

fn sleeps(tid: u32) -> bool {
    let is_held = Process(tid).status().is_ok_and(|it| it.state() == Some('t'));
    !is_held && (BlockedCall::of(tid).is_some() || !Process(tid).is_live())
}

impl Runner {
    fn awaits_idle(&self) -> bool {
        let has_head_start =
            self.device.as_ref().is_some_and(|run| run.head_start.is_some() && !run.is_busy());
        has_head_start || self.is_alone(Side::Device)
    }

    /// Whether the helper is to report that. Host threads are watched from here.
    pub(super) fn asks_for_idle(&self) -> bool {
        self.awaits_idle()
            && self.device.iter().all(|run| run.device.hardware.host_threads.is_empty())
    }

    pub(crate) fn tick_period(&self) -> Option<Duration> {
        let is_close = self.device.as_ref()?.head_start.is_some() || self.alone.is_some();
        Some(if is_close { LOOK_PERIOD } else { RENEWAL_PERIOD })
    }

    /// Returns whether one side has been left stopped for longer than a stop may last.
    pub(crate) fn on_tick(&mut self) -> bool {
        let (awaits_idle, now) = (self.awaits_idle(), Instant::now());
        let Some(run) = self.device.as_mut().filter(|_| matches!(self.state, State::Running))
        else {
            return false;
        };
        if now - run.limit_renewed >= RENEWAL_PERIOD / 2 {
            run.limit_renewed = now;
            if let Err(error) = run.device.link.limit(self.max_stop) {
                self.lose_device(&error);
                return false;
            }
        }
        let workers = &run.device.hardware.host_threads;
        let are_asleep = awaits_idle && !workers.is_empty() && workers.iter().copied().all(sleeps);
        run.idle_looks = if are_asleep { run.idle_looks + 1 } else { 0 };
        let is_idle = run.idle_looks >= IDLE_LOOKS;
        if run.head_start.take_if(|until| is_idle || now >= *until).is_some() {
            // Only the focus changes.
            let _ = self.plant_host();
        }
        let Some(alone) = &self.alone else { return false };
        let elapsed = now - alone.since;
        let cause = if is_idle {
            HaltCause::DeviceIdle
        } else if alone.duration.is_some_and(|duration| elapsed >= duration) {
            HaltCause::Interrupt
        } else {
            return self.max_stop.is_some_and(|limit| elapsed >= limit);
        };
        self.halt(self.host_thread(), cause.into());
        false
    }
}
