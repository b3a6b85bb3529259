//! Copies a thread's memory into the ring: names, structures, arguments and stacks.
//!
//! `time_ns` and `tid` name the call that the pieces belong to.

use acctrace_abi::{
    Call, INPUT, MAX_ARGUMENTS, MAX_STACK_BYTES, MAX_TEXT_BYTES, PACKED_ARGUMENTS, PIECE_RECORD,
    Piece, REGISTERS, STACK,
};
use aya_ebpf::helpers::generated::{bpf_probe_read_user, bpf_probe_read_user_str};

use crate::{
    maps::LAYOUTS,
    ring::{ESSENTIAL_FILL, ORDINARY_FILL, Reserved},
    task::{Task, read_words},
};

const PAGE: u64 = 4096;
const TEXT_PIECE: u64 = 512;
/// In the list of extras, the tag that comes before the packed arguments.
const BUFFER_TAG: u64 = 1;

/// Reserves `room` bytes, of which `fill` says how many it has filled.
#[inline(always)]
fn write(time_ns: u64, tid: u32, tag: u16, room: u64, fill: impl FnOnce(*mut u64) -> u64) -> u64 {
    let limit = if tag == INPUT { ESSENTIAL_FILL } else { ORDINARY_FILL };
    let bytes = size_of::<Piece>() as u64 + ((room + 7) & !7);
    let Some(reserved) = Reserved::new(PIECE_RECORD, bytes, limit) else { return 0 };
    let length = fill(reserved.body().wrapping_byte_add(size_of::<Piece>()));
    reserved.write(&Piece { time_ns, tid, tag, length: length as u16 }, 0..size_of::<Piece>() / 8);
    reserved.seal();
    length
}

/// The copies themselves must not sleep, since the reader waits for their records.
#[inline(always)]
fn page_in(address: u64) {
    read_words(&mut [0], 1, address);
}

checked_apart! {
    /// Copies up to the end of the page, and returns how much that was.
    fn copy_page(time_ns: u64, tid: u32, tag: u32, address: u64, bytes: u64) -> u64 {
        // A page that a stack has never used is not worth paging in.
        if tag != STACK as u32 {
            page_in(address);
        }
        // Hidden from the compiler, so that the verifier sees the bound.
        let bytes = core::hint::black_box(bytes.min(PAGE - address % PAGE)).min(PAGE);
        // SAFETY: that many bytes are reserved.
        let copy = |to: *mut u64| unsafe { bpf_probe_read_user(to.cast(), bytes as _, address as _) };
        write(time_ns, tid, tag as u16, bytes, |to| if copy(to) == 0 { bytes } else { 0 })
    }
}

checked_apart! {
    fn copy_memory(time_ns: u64, tid: u32, tag: u32, address: u64, bytes: u64) -> u64 {
        let mut done = 0;
        for _ in 0..=MAX_STACK_BYTES / PAGE {
            let left = bytes.wrapping_sub(done);
            match if left == 0 { 0 } else { copy_page(time_ns, tid, tag, address + done, left) } {
                0 => break,
                copied => done += copied,
            }
        }
        done
    }
}

checked_apart! {
    /// Whether the text goes on.
    fn copy_text_piece(time_ns: u64, tid: u32, address: u64) -> u64 {
        let mut read = 0;
        // The next page is touched only if the text turns out to reach it.
        for touched in [address, address + TEXT_PIECE - 1] {
            page_in(touched);
            write(time_ns, tid, INPUT, TEXT_PIECE, |to| {
                // SAFETY: that many bytes are reserved.
                read = unsafe { bpf_probe_read_user_str(to.cast(), TEXT_PIECE as _, address as _) };
                // A full piece ends in a NUL of the helper's own.
                (read.max(0) as u64).min(TEXT_PIECE - 1)
            });
            if read >= 0 {
                break;
            }
        }
        (read == TEXT_PIECE as i64) as u64
    }
}

checked_apart! {
    /// The text is whole if its NUL is copied too.
    fn copy_text(time_ns: u64, tid: u32, address: u64) -> u64 {
        let mut starts = (0..MAX_TEXT_BYTES).step_by(TEXT_PIECE as usize - 1);
        starts.any(|start| copy_text_piece(time_ns, tid, address + start) == 0) as u64
    }
}

#[inline(always)]
pub(crate) fn copy_stack(task: &Task, call: &Call) {
    const BYTES: u64 = 17 * 8;
    write(call.time_ns, call.tid, REGISTERS, BYTES, |to| {
        task.store_registers(to);
        BYTES
    });
    copy_memory(call.time_ns, call.tid, STACK as u32, task.stack_pointer(), MAX_STACK_BYTES);
}

checked_apart! {
    fn copy_arguments(time_ns: u64, tid: u32, layout: u32, array: u64, extra: u64) -> u64 {
        let (mut list, packed) = ([core::hint::black_box(0); 4], PACKED_ARGUMENTS as u32);
        match LAYOUTS.get(layout) {
            Some(_) if array != 0 => {
                let mut indices = 0..MAX_ARGUMENTS as u32;
                indices.any(|index| copy_argument(time_ns, tid, layout, array, index) == 0) as u64
            }
            Some(layout) if extra != 0 && read_words(&mut list, 32, extra) => {
                let buffer = if list[0] == BUFFER_TAG { list[1] } else { list[3] };
                copy_memory(time_ns, tid, packed, buffer, layout[1] as u64)
            }
            _ => 0,
        }
    }
}

checked_apart! {
    /// Whether there is such an argument.
    fn copy_argument(time_ns: u64, tid: u32, layout: u32, array: u64, index: u32) -> u64 {
        let mut pointer = [0];
        let layout = LAYOUTS.get(layout).filter(|layout| index < layout[0] as u32);
        match layout.map(|layout| layout[(index as u8).wrapping_add(2) as usize]) {
            Some(bytes) if read_words(&mut pointer, 8, array + index as u64 * 8) => {
                copy_memory(time_ns, tid, index, pointer[0], bytes as u64) | 1
            }
            _ => 0,
        }
    }
}
