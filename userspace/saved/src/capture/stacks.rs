//! Which pages hold a thread's frames.

use std::ops::Range;

use acctrace_symbols::{Machine as _, PAGE, RED_ZONE, activations};

use super::recorder::Recorder;
use crate::{format::MAX_FRAMES, thread::SavedThread};

/// Beyond it, only the pages that unwinding reads are copied.
const MAX_STACK_BYTES: u64 = 1 << 20;
const MAX_FRAME_BYTES: u64 = 64 << 10;
/// What the thread pointer leads to: the C library's record of the thread.
const THREAD_RECORD_BYTES: u64 = 1024;
/// The segment selectors of 64-bit code, as the kernel leaves them in a signal frame.
const SAVED_SELECTORS: [u8; 8] = 0x002b_0000_0000_0033_u64.to_le_bytes();

pub(super) fn copy(recorder: &Recorder, thread: &SavedThread) {
    let Some(sp) = thread.register("rsp") else { return };
    let thread_pointer = thread.register("fs_base");
    let own = own_stack(recorder, sp, thread_pointer);
    if let Some(used) = &own {
        recorder.copy(used.clone());
    }
    if let Some(at) = thread_pointer {
        recorder.copy(at.saturating_sub(PAGE / 2)..at.saturating_add(THREAD_RECORD_BYTES));
    }
    if own.is_none_or(|used| may_lead_elsewhere(recorder, sp..used.end)) {
        copy_by_unwinding(recorder, thread.thread.tid, sp);
    }
}

/// The used part of the stack that the thread was born with, if it stands there, and not too deep.
fn own_stack(recorder: &Recorder, sp: u64, thread_pointer: Option<u64>) -> Option<Range<u64>> {
    let mapping = recorder.space().mapping_at(sp)?;
    let top = match mapping.path.as_os_str() == "[stack]" {
        true => mapping.range.end,
        // C libraries put the record of a thread at the top of its stack.
        false => thread_pointer.filter(|at| (sp..mapping.range.end).contains(at))?,
    };
    (top - sp <= MAX_STACK_BYTES).then(|| sp.saturating_sub(RED_ZONE).max(mapping.range.start)..top)
}

/// A handler's stack can be an array on the thread's own, above the frames that were interrupted.
fn may_lead_elsewhere(recorder: &Recorder, used: Range<u64>) -> bool {
    let (pages, mut at) = (recorder.pages(), used.start / 8 * 8);
    while at < used.end {
        let Some(bytes) = pages.bytes_from(at) else { return true };
        if bytes.as_chunks().0.contains(&SAVED_SELECTORS) {
            return true;
        }
        at += bytes.len() as u64;
    }
    false
}

fn copy_by_unwinding(recorder: &Recorder, tid: u32, sp: u64) {
    recorder.copy(sp.saturating_sub(RED_ZONE)..sp);
    let (frames, _) = activations(recorder, tid, MAX_FRAMES).unwrap_or_default();
    let mut left = MAX_STACK_BYTES;
    for frame in frames {
        let Some(bottom) = frame.stack_pointer() else { continue };
        // Better unwind information may be at hand later, so a frame without any is kept too.
        let top = (frame.cfa.filter(|cfa| *cfa > bottom && !frame.is_signal_frame))
            .unwrap_or(bottom.saturating_add(PAGE));
        let size = (top - bottom).min(MAX_FRAME_BYTES).min(left);
        recorder.copy(bottom.saturating_sub(RED_ZONE)..bottom);
        recorder.copy(bottom..bottom + size);
        recorder.copy(top - size..top);
        left -= size;
        if left == 0 {
            break;
        }
    }
}
