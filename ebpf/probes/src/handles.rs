//! The cache of verdicts. Runtimes reuse addresses, so a verdict must not outlive its handle.

use acctrace_abi::{EPOCH_SLOTS, HandleKey, RETAIN, Site, UNLOAD, Verdict};

use crate::{
    maps::{self, EPOCHS, VERDICTS},
    task::{self, Task},
};

#[inline(always)]
pub(crate) fn key(pid: u32, site: &Site, words: &[u64]) -> HandleKey {
    HandleKey {
        pid,
        epoch: EPOCHS.get(pid % EPOCH_SLOTS).copied().unwrap_or(0),
        handle: words.get(site.handle_word as usize).copied().unwrap_or(0),
        space: site.handle_space as u64,
    }
}

#[inline(always)]
pub(crate) fn verdict(key: &HandleKey) -> Option<Verdict> {
    // SAFETY: the map is preallocated, so the entry stays valid memory while it is copied.
    let verdict = unsafe { *VERDICTS.get_ptr(key)? };
    (verdict.expires_ns == 0 || task::now() < verdict.expires_ns).then_some(verdict)
}

#[inline(always)]
pub(crate) fn on_life_cycle_call(task: &Task, site: &Site) -> Option<()> {
    if site.action == UNLOAD {
        // The clock gives a fresh epoch without a race against user space, which also sets them.
        return EPOCHS.set(task.pid % EPOCH_SLOTS, task::now() as u32, 0).ok();
    }
    let key = key(task.pid, site, &task.register_arguments());
    let verdict = VERDICTS.get_ptr_mut(key)?;
    // SAFETY: as in `verdict`.
    let retained = unsafe { &raw mut (*verdict).retained };
    if site.action == RETAIN {
        maps::add(retained, 1);
    } else if maps::add(retained, -1) <= 0 {
        VERDICTS.remove(key).ok()?;
    }
    Some(())
}
