//! What the thread knows of itself: its ids and its thread-local storage.

use acctrace_symbols::Process;

use crate::{DryRunError, Result, memory::Memory, sys};

const CONTROL_BLOCK_ALIGNMENT: u64 = 16;
const MAX_CONTROL_BLOCK_BYTES: u64 = 4096;

pub(crate) struct Thread {
    thread: Process,
    storage: Option<u64>,
    ids: Option<Ids>,
}

/// In the thread's own PID namespace.
#[derive(Clone, Copy)]
pub(crate) struct Ids {
    pub(crate) pid: u64,
    pub(crate) tid: u64,
}

impl Thread {
    pub(crate) fn new(thread: Process) -> Self {
        Self { thread, storage: None, ids: None }
    }

    /// The base of the fs segment. Only ptrace would tell it, but glibc keeps the robust list in
    /// the thread's control block, whose first and third words point to the block itself.
    pub(crate) fn storage(&mut self, memory: &mut Memory<'_>) -> Result<u64> {
        let mut find = || {
            let head = sys::robust_list(self.thread.0)?;
            let last = head / CONTROL_BLOCK_ALIGNMENT;
            let first = last.saturating_sub(MAX_CONTROL_BLOCK_BYTES / CONTROL_BLOCK_ALIGNMENT);
            (first..last).rev().map(|index| index * CONTROL_BLOCK_ALIGNMENT).find(|&block| {
                [block, block + 16].iter().all(|word| memory.peek(*word, 8) == Ok(block))
            })
        };
        self.storage = self.storage.or_else(&mut find);
        self.storage.ok_or(DryRunError::NoThreadStorage)
    }

    pub(crate) fn ids(&mut self) -> Result<Ids> {
        let read = || {
            let status = self.thread.status().ok()?;
            let innermost = |name| status.field(name)?.split_whitespace().last()?.parse().ok();
            Some(Ids { pid: innermost("NStgid")?, tid: innermost("NSpid")? })
        };
        self.ids = self.ids.or_else(read);
        self.ids.ok_or(DryRunError::ProcessGone)
    }
}
