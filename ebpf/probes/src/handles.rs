//! The cache of verdicts. Runtimes reuse addresses, so a verdict must not outlive its handle.

use acctrace_abi::{
    ANY_UNLOAD, CREATED_MATCH, Call, Config, HOLD_MATCH, HandleKey, LAYOUT_BITS, RETAIN, Site,
    UNLOAD, Verdict, release_slot,
};

use crate::{
    maps::{self, CONFIG, RELEASES, SHORTCUT_SLOTS, SHORTCUTS, VERDICTS},
    process::Process,
    task::{self, with_site},
};

/// The layout of the launch's kernel, and whether it matches.
#[inline(always)]
pub(crate) fn verdict(call: &mut Call, site: &Site) -> Option<(u32, bool)> {
    let key = call.key(call.word(site.handle_word), site.handle_space as u64);
    let word = Shortcut::of(&key)?.get().unwrap_or_else(|| look_up(call));
    (word != 0).then_some(((word % Shortcut::MATCHES) as u32, word & Shortcut::MATCHES != 0))
}

checked_apart! {
    /// The verdict as a shortcut's word, or 0.
    fn look_up(call: *mut Call) -> u64 {
        with_site(call, |call, site| {
            let key = call.key(call.word(site.handle_word), site.handle_space as u64);
            // SAFETY: the map is preallocated, so the entry stays valid memory while it is copied.
            let Verdict { layout, matches, expires_ns, .. } = unsafe { *VERDICTS.get_ptr(key)? };
            let shortcut = Shortcut::of(&key)?;
            let word = shortcut.fingerprint | (matches as u64 * Shortcut::MATCHES) | layout as u64;
            if expires_ns != 0 {
                return (task::now() < expires_ns).then_some(word);
            }
            // User space may change its mind about a launch that it is shown, and only about that.
            if matches == 0 || CONFIG.get(0)?.flags & HOLD_MATCH == 0 {
                shortcut.store(word);
            }
            Some(word)
        })
    }
}

/// A verdict in one word of an array, which spares most launches the hash map's function calls.
/// The slot and the fingerprint in it are most of the key's hash.
struct Shortcut {
    slot: *mut u64,
    fingerprint: u64,
}

impl Shortcut {
    const MATCHES: u64 = 1 << LAYOUT_BITS;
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
    fn get(&self) -> Option<u64> {
        // SAFETY: `slot` is a map value, and one word is read whole.
        let word = unsafe { self.slot.read_volatile() };
        (word & !Self::VERDICT == self.fingerprint).then_some(word)
    }

    #[inline(always)]
    fn store(&self, word: u64) {
        // SAFETY: `slot` is a map value, and one word is written whole.
        unsafe { self.slot.write_volatile(word) }
    }
}

#[inline(always)]
pub(crate) fn is_known(key: &HandleKey) -> bool {
    VERDICTS.get_ptr(key).is_some()
}

/// Replaces whatever was known at a new handle's address.
#[inline(always)]
pub(crate) fn on_created(key: &HandleKey, config: &Config, is_named: bool) -> Option<()> {
    Shortcut::of(key)?.store(0);
    if is_named && config.flags & CREATED_MATCH != 0 {
        let zero = core::hint::black_box(0);
        let verdict = Verdict { layout: 0, matches: 1, retained: zero as i64, expires_ns: zero };
        return VERDICTS.insert(key, verdict, 0).ok();
    }
    VERDICTS.remove(key).ok()
}

#[inline(always)]
pub(crate) fn on_life_cycle_call(
    process: Process,
    site: &Site,
    key: &HandleKey,
    now: u64,
) -> Option<()> {
    if site.action != RETAIN {
        note_release(key.pid, if site.action == UNLOAD { ANY_UNLOAD } else { key.handle }, now);
    }
    if site.action == UNLOAD {
        process.forget_handles();
        return Some(());
    }
    Shortcut::of(key)?.store(0);
    let verdict = VERDICTS.get_ptr_mut(key)?;
    // SAFETY: as in `look_up`.
    let retained = unsafe { &raw mut (*verdict).retained };
    if site.action == RETAIN {
        maps::add(retained, 1);
    } else if maps::add(retained, -1) <= 0 {
        VERDICTS.remove(key).ok()?;
    }
    Some(())
}

/// Tells user space not to trust what it reads about earlier launches from the process's memory.
#[inline(always)]
pub(crate) fn note_release(pid: u32, handle: u64, now: u64) {
    if let Some(slot) = RELEASES.get_ptr_mut(release_slot(pid, handle)) {
        // SAFETY: `slot` is a map value.
        unsafe { slot.write_volatile(now) };
    }
}
