//! The hot path: one call of a launch function.

use acctrace_abi::{
    ALL_MATCH, COPY_STACKS, Call, Config, Counter, DECIDED, HAS_CONDITION, HOLD_MATCH,
    HOLD_UNKNOWN, IndirectRead, MAX_LIST, MAX_TESTS, READ_WORD, RECORD_ALL, REGISTER_WORDS, REJECT,
    REPLAYS, Site, WAITING,
};

use crate::{
    handles, hold,
    maps::{self, CONFIG, POSITIONS, TESTS},
    pieces,
    process::Process,
    ring::{self, ESSENTIAL_FILL, ORDINARY_FILL},
    task::{self, Task, read_words, with_site},
};

#[inline(always)]
pub(crate) fn on_call(task: &Task, site: &Site, call: &mut Call) {
    let stamp = #[inline(always)]
    |call: &mut Call| {
        call.time_ns = task::now();
        if task.config.flags & COPY_STACKS != 0 {
            pieces::copy_stack(task, call);
        }
    };
    let Some(listed) = register_word(call, site.list_word) else {
        return one_launch::<false>(0, (task.config, task.process), site, call, stamp);
    };
    let listed = (listed as i32).max(0) as u32;
    if listed > MAX_LIST {
        maps::count(Counter::ListTooLong, (listed - MAX_LIST) as i64);
    }
    // Only the first of them comes with the stack.
    stamp(call);
    for index in 0..MAX_LIST {
        if listed_launch(call, core::hint::black_box(index), listed) == 0 {
            return;
        }
    }
}

checked_apart! {
    /// Whether the list has such an element.
    fn listed_launch(call: *mut Call, index: u32, count: u32) -> u64 {
        with_site(call, |call, site| {
            let state = (CONFIG.get(0)?, Process::of(call.pid).filter(|_| index < count)?);
            (call.flags, call.hit) = (call.flags & !(WAITING | DECIDED), 0);
            one_launch::<true>(index, state, site, call, |call| {
                call.time_ns = if index == 0 { call.time_ns } else { task::now() };
            });
            Some(1)
        })
    }
}

/// `stamp` gives the launch its time, once it is wanted.
#[inline(always)]
fn one_launch<const LISTED: bool>(
    index: u32,
    (config, process): (&Config, Process),
    site: &Site,
    call: &mut Call,
    stamp: impl FnOnce(&mut Call),
) {
    read_indirect::<0>(call, &site.reads[0], index);
    read_indirect::<1>(call, &site.reads[1], 0);

    let (mut layout, mut matches) = (0, config.flags & ALL_MATCH != 0);
    let mut wait = process.flags(config) & HOLD_UNKNOWN != 0;
    // A graph needs every launch that goes into it, matching or not.
    let is_capturing = process.is_capturing();
    if let Some(verdict) = handles::verdict(call, site) {
        (layout, matches) = verdict;
        if !matches && !is_capturing && config.flags & RECORD_ALL == 0 {
            return;
        }
        call.flags |= DECIDED;
        wait = matches && config.flags & HOLD_MATCH != 0;
    }
    let may_decide = matches && !is_capturing && !site.has(REPLAYS);
    if config.flags & HAS_CONDITION != 0 && may_decide && meets_condition(call) == 0 {
        return;
    }
    if wait && may_decide && config.stopped_pid != 0 && config.stopped_pid != call.pid {
        return maps::count(Counter::PassedDuringStop, 1);
    }

    stamp(call);
    if layout != 0 && LISTED {
        // The probe's stack has no room to copy them here, so user space reads them in place.
        wait = true;
    } else if layout != 0 {
        let (array, extra) = (call.word(site.arguments_word), call.word(site.extra_word));
        pieces::copy_arguments(call.time_ns, call.tid, layout, array, extra);
    }
    let all_words = site.reads[0].bytes != 0 || site.stack_words > 3;
    let fill = if is_capturing || wait { ESSENTIAL_FILL } else { ORDINARY_FILL };
    let recorded = match wait || LISTED {
        true => hold::record(call, fill, wait as u64) != 0,
        false => ring::record(call, all_words, fill),
    };
    if !recorded {
        maps::count(Counter::RingFull, 1);
        if is_capturing {
            process.note_gap();
        }
    }
}

checked_apart! {
    /// Counts the hit too.
    fn meets_condition(call: *mut Call) -> u64 {
        with_site(call, |call, _| {
            let positions = POSITIONS.get_ptr_mut(0)?;
            // SAFETY: `positions` is a map value.
            call.hit = maps::add(unsafe { &raw mut (*positions).hits }.cast(), 1) as u64 + 1;
            None
        });
        // Tests lead only forwards.
        let mut next = 0;
        for _ in 0..MAX_TESTS {
            next = test_leads_to(call, next as u32);
            if next >= MAX_TESTS as u64 {
                break;
            }
        }
        (next != REJECT as u64) as u64
    }
}

checked_apart! {
    fn test_leads_to(call: *mut Call, test: u32) -> u64 {
        with_site(call, |call, site| Some(TESTS.get(test)?.next(site, call) as u64))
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
        call.flags &= !(1 << SLOT);
    } else {
        call.flags |= 1 << SLOT;
    }
}

#[inline(always)]
fn register_word(call: &Call, index: u8) -> Option<u64> {
    call.words[..REGISTER_WORDS].get(index as usize).copied()
}
