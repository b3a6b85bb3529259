//! Puts a call's frame on a thread's stack, if that is known to have room.

use std::{fs::File, os::unix::fs::FileExt as _, path::Path};

use acctrace_symbols::{AddressSpace, Mapping, Process};
use libc::user_regs_struct;

use super::{CallError, frame::Frame};
use crate::tracee::Tracee;

/// What must be left for the function itself.
const CALLEE_BYTES: u64 = 4096;
/// glibc's malloc arenas start at multiples of this, often just above another's unused part.
const ARENA_ALIGNMENT: u64 = 64 << 20;

/// A frame in the memory of one program.
pub(super) struct Stack {
    memory: File,
    address: u64,
}

impl Stack {
    pub(super) fn write(
        tracee: &Tracee,
        space: &AddressSpace,
        registers: &user_regs_struct,
        frame: &Frame,
    ) -> Result<Self, CallError> {
        const NO_ROOM: CallError = CallError::Refused("the thread's stack has no room");
        let mapping = space.mapping_at(registers.rsp).ok_or(NO_ROOM)?;
        if mapping.path != Path::new("[stack]") {
            // A thread's control block sits at the top of the stack that it was created with.
            let is_threads_own = tracee.tid != tracee.pid
                && (registers.rsp..mapping.range.end).contains(&registers.fs_base);
            if mapping.path == Path::new("[heap]") || !(is_threads_own || has_guard(space, mapping))
            {
                return Err(CallError::Refused("the thread is on a stack whose end is not known"));
            }
            if frame.start < mapping.range.start + CALLEE_BYTES {
                return Err(NO_ROOM);
            }
        }
        // Unlike process_vm_writev, this file makes the main thread's stack grow.
        let memory = File::options().read(true).write(true).open(Process(tracee.tid).entry("mem"));
        let memory = memory.or(Err(CallError::Refused("the thread's memory cannot be opened")))?;
        memory.write_all_at(&frame.bytes, frame.start).or(Err(NO_ROOM))?;
        Ok(Self { memory, address: frame.start })
    }

    /// False once the program has exited or been replaced: the file stays with the old memory.
    pub(super) fn exists(&self) -> bool {
        self.memory.read_exact_at(&mut [0], self.address).is_ok()
    }
}

fn has_guard(space: &AddressSpace, stack: &Mapping) -> bool {
    let below = space.mapping_at(stack.range.start.wrapping_sub(1));
    below.is_some_and(|guard| !guard.readable) && !stack.range.start.is_multiple_of(ARENA_ALIGNMENT)
}
