//! A call of any function but a launch. Its steps are apart so that their stacks do not add up.

use acctrace_abi::{
    ANY_FREE, AWAITS_RETURN, BEGINS_CAPTURE, CHANGES_HANDLE, COPIES_TEXT, Call, Cookie, Counter,
    DISPENSABLE, ENDS_CAPTURE, FOLLOW, FREES, HOLD_CALLS, INPUT, MAX_ARGUMENT_BYTES, NEEDS_WAIT,
    NO_WORD, ONLY_IN_CAPTURE, REGISTERS_HANDLE, RETURN_SPACE, RETURN_WORD, RETURNS_PROBED, Site,
};

use crate::{
    handles, hold,
    maps::{self, CONFIG},
    pieces,
    process::Process,
    returns,
    ring::{ESSENTIAL_FILL, ORDINARY_FILL},
    task::{self, Task, with_site},
};

#[inline(always)]
pub(crate) fn on_call(task: &Task, site: &Site, cookie: Cookie, call: &mut Call) {
    if site.has(ONLY_IN_CAPTURE) && !task.process.is_capturing() {
        return;
    }
    call.time_ns = task::now();
    if cookie.has(Cookie::EXITS_PROBED) {
        call.flags |= RETURNS_PROBED;
    }
    take_effect(call);
    copy_input(call);
    let wait = task.process.flags(task.config) & HOLD_CALLS != 0 && needs_wait(call) != 0;
    let fill = if site.has(DISPENSABLE) { ORDINARY_FILL } else { ESSENTIAL_FILL };
    if hold::record(call, fill, wait as u64) == 0 {
        maps::count(Counter::CallLost, 1);
        if !site.has(DISPENSABLE) {
            task.process.note_gap();
        }
    } else if site.has(AWAITS_RETURN) {
        returns::expect_return(call);
    }
}

checked_apart! {
    fn take_effect(call: *mut Call) -> u64 {
        with_site(call, |call, site| {
            let process = Process::of(call.pid)?;
            if site.has(BEGINS_CAPTURE) {
                process.count_capture(1);
            } else if site.has(ENDS_CAPTURE) && process.is_capturing() {
                process.count_capture(-1);
            }
            let key = call.key(call.word(site.handle_word), site.handle_space as u64);
            if site.action != FOLLOW {
                handles::on_life_cycle_call(process, site, &key, call.time_ns);
            } else if site.has(REGISTERS_HANDLE | CHANGES_HANDLE) {
                handles::on_created(&key, CONFIG.get(0)?, site.has(REGISTERS_HANDLE));
            } else if site.has(FREES) {
                handles::note_release(call.pid, ANY_FREE, call.time_ns);
            }
            None
        })
    }
}

checked_apart! {
    fn copy_input(call: *mut Call) -> u64 {
        with_site(call, |call, site| {
            let input = Some(call.word(site.copy.pointer_word)).filter(|pointer| *pointer != 0)?;
            if site.has(COPIES_TEXT) {
                return Some(pieces::copy_text(call.time_ns, call.tid, input));
            }
            let bytes = match site.copy.length_word {
                NO_WORD => site.copy.bytes as u64,
                word => call.word(word).min(MAX_ARGUMENT_BYTES),
            };
            Some(pieces::copy_memory(call.time_ns, call.tid, INPUT as u32, input, bytes))
        })
    }
}

checked_apart! {
    fn needs_wait(call: *mut Call) -> u64 {
        with_site(call, |call, site| {
            let has_new_caller = site.has(AWAITS_RETURN)
                && call.flags & RETURNS_PROBED == 0
                && !handles::is_known(&call.key(call.words[RETURN_WORD], RETURN_SPACE));
            Some((has_new_caller || site.has(NEEDS_WAIT)) as u64)
        })
    }
}
