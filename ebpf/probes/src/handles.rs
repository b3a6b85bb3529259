//! The cache of verdicts. Runtimes reuse addresses, so a verdict must not outlive its handle.

use acctrace_abi::{
    Config, EPOCH_SLOTS, HOLD_MATCH, HandleKey, NAME_ID_BITS, RETAIN, Site, UNLOAD, Verdict,
};

use crate::{
    maps::{self, EPOCHS, SHORTCUT_SLOTS, SHORTCUTS, VERDICTS},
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

/// A handle's name id, and whether it matches.
#[inline(always)]
pub(crate) fn verdict(key: &HandleKey, config: &Config) -> Option<(u32, bool)> {
    let shortcut = Shortcut::of(key)?;
    if let Some(found) = shortcut.get() {
        return Some(found);
    }
    // SAFETY: the map is preallocated, so the entry stays valid memory while it is copied.
    let Verdict { name_id, matches, expires_ns, .. } = unsafe { *VERDICTS.get_ptr(key)? };
    let matches = matches != 0;
    if expires_ns != 0 {
        return (task::now() < expires_ns).then_some((name_id, matches));
    }
    // User space may change its mind about a launch that it is shown, and only about that.
    if !matches || config.flags & HOLD_MATCH == 0 {
        shortcut.set(name_id, matches);
    }
    Some((name_id, matches))
}

/// A verdict in one word of an array, which spares most launches the hash map's function calls.
/// The slot and the fingerprint in it are 52 bits of the key's hash.
struct Shortcut {
    slot: *mut u64,
    fingerprint: u64,
}

impl Shortcut {
    const MATCHES: u64 = 1 << NAME_ID_BITS;
    const VERDICT: u64 = Self::MATCHES * 2 - 1;

    #[inline(always)]
    fn of(key: &HandleKey) -> Option<Self> {
        let mix = |word: u64| {
            let product = word.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            product ^ product >> 32
        };
        let owner = mix(mix((key.pid as u64) << 32 | key.epoch as u64) ^ key.space);
        let hash = mix(mix(owner ^ key.handle));
        let slot = SHORTCUTS.get_ptr_mut(hash as u32 % SHORTCUT_SLOTS)?;
        Some(Self { slot, fingerprint: hash & !Self::VERDICT })
    }

    #[inline(always)]
    fn get(&self) -> Option<(u32, bool)> {
        // SAFETY: `slot` is a map value, and one word is read whole.
        let word = unsafe { self.slot.read_volatile() };
        (word & !Self::VERDICT == self.fingerprint)
            .then_some(((word % Self::MATCHES) as u32, word & Self::MATCHES != 0))
    }

    #[inline(always)]
    fn set(&self, name_id: u32, matches: bool) {
        self.store(self.fingerprint | (matches as u64 * Self::MATCHES) | name_id as u64);
    }

    #[inline(always)]
    fn store(&self, word: u64) {
        // SAFETY: `slot` is a map value, and one word is written whole.
        unsafe { self.slot.write_volatile(word) }
    }
}

#[inline(always)]
pub(crate) fn on_life_cycle_call(task: &Task, site: &Site) -> Option<()> {
    if site.action == UNLOAD {
        // The clock gives a fresh epoch without a race against user space, which also sets them.
        return EPOCHS.set(task.pid % EPOCH_SLOTS, task::now() as u32, 0).ok();
    }
    let key = key(task.pid, site, &task.register_arguments());
    Shortcut::of(&key)?.store(0);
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
