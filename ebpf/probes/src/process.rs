//! A process's row of state.

use acctrace_abi::{Config, PROCESS_SLOTS, ProcessState};

use crate::maps::{self, PROCESSES};

/// It points to a map value, which others change by whole words.
#[derive(Clone, Copy)]
pub(crate) struct Process(*mut ProcessState);

impl Process {
    #[inline(always)]
    pub(crate) fn of(pid: u32) -> Option<Self> {
        PROCESSES.get_ptr_mut(pid % PROCESS_SLOTS).map(Self)
    }

    #[inline(always)]
    pub(crate) fn state(self) -> ProcessState {
        // SAFETY: it is a map value.
        unsafe { *self.0 }
    }

    #[inline(always)]
    pub(crate) fn flags(self, config: &Config) -> u32 {
        config.flags | self.state().flags as u32
    }

    #[inline(always)]
    pub(crate) fn is_capturing(self) -> bool {
        self.state().captures > 0
    }

    #[inline(always)]
    pub(crate) fn count_capture(self, change: i64) {
        // SAFETY: it is a map value.
        maps::add(unsafe { &raw mut (*self.0).captures }, change);
    }

    #[inline(always)]
    pub(crate) fn forget_handles(self) {
        // SAFETY: it is a map value.
        maps::add(unsafe { &raw mut (*self.0).epoch }, 1);
    }

    /// Tells user space that what it knows of this process can no longer be trusted.
    #[inline(always)]
    pub(crate) fn note_gap(self) {
        // SAFETY: it is a map value.
        maps::add(unsafe { &raw mut (*self.0).gaps }, 1);
        self.forget_handles();
    }
}
