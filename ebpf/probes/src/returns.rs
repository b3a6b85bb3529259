//! Sees functions return, without the kernel's return probes.
//!
//! Those swap the return address for a trampoline, which breaks exceptions, fibers, backtraces and
//! some sandboxes. These are ordinary probes, on a function's `ret` or behind its caller's `call`.

use acctrace_abi::{
    CREATES, Call, Cookie, DERIVES, HandleKey, Place, RETURN_RECORD, RETURN_WORD, Return, Site,
};

use crate::{
    handles,
    maps::{CONFIG, PENDING, TAIL_CALLS},
    process::Process,
    ring::{ESSENTIAL_FILL, Reserved},
    task::{self, Task, read_words, with_site},
};

/// Where a call's return address is. Unlike a thread id, this stays true when a fiber moves.
#[repr(C)]
pub(crate) struct Frame {
    pid: u64,
    stack_pointer: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Pending {
    return_address: u64,
    output: u64,
    output_bytes: u16,
    output_space: u16,
    creates: u16,
    is_named: u16,
}

checked_apart! {
    fn expect_return(call: *mut Call) -> u64 {
        with_site(call, |call, site| expect(call, site))
    }
}

#[inline(always)]
fn expect(call: &Call, site: &Site) -> Option<u64> {
    let source = call.key(call.word(site.handle_word), site.handle_space as u64);
    let pending = Pending {
        return_address: call.words[RETURN_WORD],
        output: call.word(site.output_word),
        output_bytes: site.output_bytes as u16,
        output_space: site.output_space as u16,
        creates: site.has(CREATES) as u16,
        is_named: (!site.has(DERIVES) || handles::is_known(&source)) as u16,
    };
    let frame = Frame { pid: call.pid as u64, stack_pointer: call.stack_pointer };
    PENDING.insert(frame, pending, 0).ok().map(|()| 1)
}

checked_apart! {
    fn see_return(pid: u32, cookie: u64, stack_pointer: u64, probe_address: u64, value: u64) -> u64 {
        on_return(pid, Cookie(cookie), stack_pointer, probe_address, value).is_some() as u64
    }
}

#[inline(always)]
fn on_return(
    pid: u32,
    cookie: Cookie,
    stack_pointer: u64,
    probe_address: u64,
    value: u64,
) -> Option<()> {
    let (has_returned, process) = (cookie.is_at(Place::AfterCall), Process::of(pid)?);
    let stack_pointer = stack_pointer - has_returned as u64 * 8;
    let frame = Frame { pid: pid as u64, stack_pointer };
    // SAFETY: the map is preallocated, so the entry stays valid memory while it is copied.
    let pending = unsafe { *PENDING.get_ptr(&frame)? };
    if has_returned && pending.return_address + cookie.distance() != probe_address {
        return None;
    }
    PENDING.remove(&frame).ok()?;

    let mut stored = [0];
    // A handle is either stored, with 0 for success, or returned, with its code stored.
    let stores_handle = pending.output_bytes == 8;
    let bytes = if stores_handle { 8 } else { 4 };
    let has_stored = pending.output != 0 && read_words(&mut stored, bytes, pending.output);
    let [stored] = stored;
    let (time_ns, has_stored) = (task::now(), has_stored as u32);
    let record = Return { time_ns, pid, has_stored, stack_pointer, value, stored };
    let Some(reserved) = Reserved::new(RETURN_RECORD, size_of::<Return>() as u64, ESSENTIAL_FILL)
    else {
        process.note_gap();
        return None;
    };
    reserved.write(&record, 0..size_of::<Return>() / 8);
    reserved.seal();

    if pending.creates != 0 && (!stores_handle || value as u32 == 0) {
        let handle = if stores_handle { stored } else { value };
        let (epoch, space) = (process.state().epoch as u16 as u32, pending.output_space as u64);
        let key = HandleKey { pid, epoch, handle, space };
        handles::on_created(&key, CONFIG.get(0)?, pending.is_named != 0);
    }
    Some(())
}

/// The function that this jump leads to is not another call.
#[inline(always)]
pub(crate) fn on_tail_call(task: &Task) -> Option<()> {
    let frame = Frame { pid: task.pid as u64, stack_pointer: task.stack_pointer() };
    TAIL_CALLS.insert(frame, 0, 0).ok()
}

#[inline(always)]
pub(crate) fn came_by_tail_call(call: &Call) -> bool {
    TAIL_CALLS.remove(Frame { pid: call.pid as u64, stack_pointer: call.stack_pointer }).is_ok()
}
