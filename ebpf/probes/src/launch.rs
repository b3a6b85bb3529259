//! The hot path: one call of a launch function.

use acctrace_abi::{
    Call, Config, Cookie, Counter, HOLD_MATCH, HOLD_UNKNOWN, HandleKey, HeldCall, IndirectRead,
    MAX_LIST, READ_WORD, RECORD, REGISTER_WORDS, RETURN_WORD, Site, UNKNOWN_MATCHES,
    UNREADABLE_STACK, WORDS,
};
use aya_ebpf::{bindings::BPF_RB_FORCE_WAKEUP, helpers::generated::bpf_loop};

use crate::{
    handles, hold,
    maps::{self, LAUNCH_HOLDS},
    ring,
    task::{self, Task, read_words},
};

struct Launches<'a> {
    held: HeldCall,
    site: &'a Site,
    config: &'a Config,
    stack_pointer: u64,
}

#[inline(always)]
pub(crate) fn on_call(task: &Task, site: &Site, cookie: Cookie) {
    let stack_pointer = task.stack_pointer();
    // A plain zero would become a call to memset, which in BPF goes byte by byte.
    let zero = core::hint::black_box(0);
    let call = Call { words: [zero; WORDS], ..Call::default() };
    let key = HandleKey { handle: zero, space: zero, ..HandleKey::default() };
    let held = HeldCall { call, key, probe_address: task.probe_address() };
    let mut launches = Launches { held, site, config: task.config, stack_pointer };
    let call = &mut launches.held.call;
    (call.pid, call.tid, call.site) = (task.pid, task.tid, cookie.site() as u16);
    call.words[..REGISTER_WORDS].copy_from_slice(&task.register_arguments());

    let stack = &mut call.words[RETURN_WORD..READ_WORD[0]];
    let bytes = (1 + site.stack_words as u64) * 8;
    if !read_words(stack, bytes, stack_pointer + cookie.stack_depth()) {
        call.unreadable = UNREADABLE_STACK;
    } else if cookie.same_library(task.probe_address(), call.words[RETURN_WORD]) {
        // One export called another; the outer call was the launch.
        return;
    }

    let Some(listed) = register_word(call, site.list_word) else {
        return one_launch(0, &mut launches);
    };
    let listed = (listed as i32).max(0) as u32;
    if listed > MAX_LIST {
        maps::count(Counter::ListTooLong, (listed - MAX_LIST) as i64);
    }
    // SAFETY: `listed_launch` takes a `Launches`, and `launches` outlives the loop.
    unsafe {
        bpf_loop(listed.min(MAX_LIST), listed_launch as *mut _, (&raw mut launches).cast(), 0)
    };
}

extern "C" fn listed_launch(index: u64, launches: &mut Launches) -> i64 {
    one_launch(index, launches);
    0
}

#[inline(always)]
fn one_launch(index: u64, launches: &mut Launches) {
    let Launches { held, site, config, stack_pointer } = launches;
    read_indirect::<0>(&mut held.call, &site.reads[0], index as u32);
    read_indirect::<1>(&mut held.call, &site.reads[1], 0);

    held.key = handles::key(held.call.pid, site, &held.call.words);
    let (matches, should_hold);
    if let Some((name_id, is_match)) = handles::verdict(&held.key, config) {
        if !is_match {
            return;
        }
        held.call.name_id = name_id;
        (matches, should_hold) = (true, config.flags & HOLD_MATCH != 0);
        if should_hold && config.stopped_pid != 0 && config.stopped_pid != held.call.pid {
            maps::count(Counter::PassedDuringStop, 1);
            return;
        }
    } else {
        held.call.name_id = 0;
        matches = config.flags & UNKNOWN_MATCHES != 0;
        should_hold = config.flags & HOLD_UNKNOWN != 0;
    }

    held.call.time_ns = task::now();
    let announce = || LAUNCH_HOLDS.output::<HeldCall>(&*held, BPF_RB_FORCE_WAKEUP as u64).is_ok();
    if should_hold && hold::hold(held.call.ticket(), *stack_pointer, announce) {
        return;
    }
    if matches && config.flags & RECORD != 0 && ring::record(&held.call).is_none() {
        maps::count(Counter::RingFull, 1);
    }
}

#[inline(always)]
fn read_indirect<const SLOT: usize>(call: &mut Call, read: &IndirectRead, element: u32) {
    let mut bytes = read.bytes as u64;
    if bytes == 0 {
        return;
    }
    let pointer = register_word(call, read.pointer_word).unwrap_or(0);
    let address = pointer.wrapping_add(element as u64 * bytes);
    if let Some(count) = register_word(call, read.count_word) {
        bytes = bytes.min(count as u32 as u64 * 8);
    }
    // A null pointer is common here, and a fault is slow.
    if pointer != 0 && read_words(&mut call.words[READ_WORD[SLOT]..], bytes, address) {
        call.unreadable &= !(1 << SLOT);
    } else {
        call.unreadable |= 1 << SLOT;
    }
}

#[inline(always)]
fn register_word(call: &Call, index: u8) -> Option<u64> {
    call.words[..REGISTER_WORDS].get(index as usize).copied()
}
