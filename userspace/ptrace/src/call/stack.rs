//! Puts a call's frame on a thread's stack, if that is known to have room.

use std::{fs::File, os::unix::fs::FileExt as _, path::Path};

use acctrace_symbols::{AddressSpace, Mapping, Process};

use super::{CallError, frame::Frame};
use crate::{Registers, poke, tracee::Tracee};

/// glibc's malloc arenas start at multiples of this, often just above another's unused part.
const ARENA_ALIGNMENT: u64 = 64 << 20;

/// `callee_bytes` must be left for the function itself.
pub(super) fn write(
    tracee: &Tracee,
    space: &AddressSpace,
    registers: &Registers,
    frame: &Frame,
    callee_bytes: u64,
) -> Result<(), CallError> {
    let no_room = || CallError::refused("the thread's stack has no room");
    let mapping = space.mapping_at(registers.rsp).ok_or_else(no_room)?;
    if mapping.path != Path::new("[stack]") {
        // A thread's control block sits at the top of the stack that it was created with.
        let is_threads_own = tracee.tid != tracee.pid
            && (registers.rsp..mapping.range.end).contains(&registers.fs_base);
        if mapping.path == Path::new("[heap]") || !(is_threads_own || has_guard(space, mapping)) {
            return Err(CallError::refused("the thread is on a stack whose end is not known"));
        }
        if frame.start < mapping.range.start + callee_bytes {
            return Err(no_room());
        }
    }
    // Unlike process_vm_writev, this file makes the main thread's stack grow.
    let memory = File::options().write(true).open(Process(tracee.tid).entry("mem"));
    let memory = memory.map_err(|_| CallError::refused("the thread's memory cannot be opened"))?;
    match memory.write_all_at(&frame.bytes, frame.start) {
        Err(error) if poke::is_needed_after(&error) => {
            poke::write(tracee.tid, frame.start, &frame.bytes).map_err(|_| no_room())
        }
        written => written.map_err(|_| no_room()),
    }
}

fn has_guard(space: &AddressSpace, stack: &Mapping) -> bool {
    let below = space.mapping_at(stack.range.start.wrapping_sub(1));
    below.is_some_and(|guard| !guard.readable) && !stack.range.start.is_multiple_of(ARENA_ALIGNMENT)
}
