//! A step of one instruction while all other threads stay stopped. Another debugger takes its
//! breakpoint out for such a step, and they would run past it.

use std::time::{Duration, Instant};

use acctrace_symbols::Process;
use acctrace_values::History;

use super::Runner;

/// `syscall` and `int $0x80`.
const SYSTEM_CALLS: [[u8; 2]; 2] = [[0x0f, 0x05], [0xcd, 0x80]];

/// The instruction may fault, and its handler wait for another thread.
const PATIENCE: Duration = Duration::from_millis(500);

impl Runner {
    pub(crate) fn hold_others(&mut self, tid: u32) {
        let Some(stop) = self.links.stopped_process() else { return };
        let Ok(registers) = stop.registers(tid) else { return };
        let mut code = [0; 2];
        Process(tid).read_memory(registers.rip, &mut code);
        // The call may wait for one of them.
        if registers.is_in_system_call() || SYSTEM_CALLS.contains(&code) {
            return;
        }
        self.held_since = Instant::now();
        self.bystanders = Process(self.pid).threads().unwrap_or_default();
        self.bystanders.retain(|other| {
            *other != tid
                && stop.registers(*other).is_ok()
                && self.remote.warden.hold(self.pid, *other).is_ok()
        });
    }

    /// When `release_if_overdue` is due.
    pub(crate) fn lone_step_period(&self) -> Option<Duration> {
        (!self.bystanders.is_empty()).then_some(PATIENCE)
    }

    pub(crate) fn release_if_overdue(&mut self, history: &mut History) {
        if !self.bystanders.is_empty() && self.held_since.elapsed() >= PATIENCE {
            self.release_others();
            for event in std::mem::take(&mut self.deferred) {
                self.on_event(event, history);
            }
        }
    }

    pub(super) fn release_others(&mut self) {
        self.bystanders.drain(..).for_each(|tid| self.remote.warden.release(tid));
    }
}
