//! The x86-64 signal frame that `rt_sigreturn` restores a thread from.

use std::arch::x86_64::__cpuid_count;

use acctrace_symbols::{RED_ZONE, xsave};

use crate::{Registers, sys};

pub(super) const REGISTER_ARGUMENTS: usize = 6;
pub(super) const STACK_ARGUMENTS: usize = 10;
/// `UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS`.
const CONTEXT_FLAGS: u64 = 7;
/// Not a valid mode, so the kernel leaves the thread's alternate signal stack as it is.
const KEEP_SIGNAL_STACK: u64 = (libc::SS_ONSTACK | libc::SS_DISABLE) as u64;
/// The return address, the arguments, a `ucontext`, and room for the `siginfo` that nobody reads.
const HEAD_BYTES: u64 = 8 + STACK_ARGUMENTS as u64 * 8 + 448;
const _: () = assert!(HEAD_BYTES % 16 == 8, "a function expects this alignment");

const XSAVE_LEAF: u32 = 0xd;
const X87_AND_SSE: u64 = 0b11;
const FP_XSTATE_MAGIC1: u32 = 0x4650_5853;
const FP_XSTATE_MAGIC2: u32 = 0x4650_5845;

/// Everything about a thread that a call changes.
pub(super) struct Saved {
    pub(super) registers: Registers,
    xstate: Vec<u8>,
    signal_mask: u64,
}

impl Saved {
    pub(super) fn of(tid: u32) -> nix::Result<Self> {
        let registers = sys::registers(tid)?;
        Ok(Self { registers, xstate: sys::xstate(tid)?, signal_mask: sys::signal_mask(tid)? })
    }

    /// The general registers go last: until then the frame can still do the job.
    pub(super) fn restore(&self, tid: u32) -> nix::Result<()> {
        sys::set_signal_mask(tid, self.signal_mask)?;
        sys::set_xstate(tid, &self.xstate)?;
        sys::set_registers(tid, self.registers)
    }
}

/// What goes below the red zone: from low to high, the frame, the vector state, zeroed scratch.
pub(super) struct Frame {
    /// The stack pointer for the call.
    pub(super) start: u64,
    pub(super) scratch: u64,
    pub(super) bytes: Vec<u8>,
}

impl Frame {
    /// An argument that is `None` is the address of the scratch memory.
    pub(super) fn new(
        saved: &Saved,
        return_address: u64,
        arguments: &[Option<u64>],
        scratch_bytes: u64,
    ) -> Self {
        let r = &saved.registers;
        let xstate = xstate_for_sigreturn(&saved.xstate);
        let scratch = r.rsp.wrapping_sub(RED_ZONE + scratch_bytes) & !63;
        let xstate_at = scratch.wrapping_sub(xstate.len() as u64) & !63;
        let start = xstate_at.wrapping_sub(HEAD_BYTES);

        let on_stack: [u64; STACK_ARGUMENTS] = std::array::from_fn(|index| {
            arguments.get(REGISTER_ARGUMENTS + index).map_or(0, |each| each.unwrap_or(scratch))
        });
        let head = [
            &[return_address][..],
            &on_stack,
            &[CONTEXT_FLAGS, 0, 0, KEEP_SIGNAL_STACK, 0],
            &[r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15],
            &[r.rdi, r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags],
            &[r.cs | r.ss << 48, 0, 0, 0, 0, xstate_at],
            &[0; 8],
            &[saved.signal_mask],
        ];
        let mut bytes: Vec<u8> = head.concat().iter().flat_map(|word| word.to_le_bytes()).collect();
        bytes.resize(HEAD_BYTES as usize, 0);
        bytes.extend(xstate);
        bytes.resize((scratch.wrapping_sub(start) + scratch_bytes) as usize, 0);
        Self { start, scratch, bytes }
    }
}

/// Adds the marks without which the kernel would restore only the SSE part.
fn xstate_for_sigreturn(from_ptrace: &[u8]) -> Vec<u8> {
    let header = from_ptrace.get(xsave::HEADER..).and_then(<[u8]>::first_chunk);
    let in_use = header.map_or(0, |bytes| u64::from_le_bytes(*bytes)) | X87_AND_SSE;
    // ptrace gives room for components that the thread may not use; a frame must not claim them.
    let size = (2..64)
        .filter(|component| in_use >> component & 1 != 0)
        .map(|component| __cpuid_count(XSAVE_LEAF, component))
        .fold(xsave::HEADER_END, |size, place| size.max((place.ebx + place.eax) as usize));
    let mut xstate = from_ptrace.to_vec();
    xstate.resize(size, 0);
    // Some kernels look for the end mark at the size given here, others at the thread's own.
    while xstate.len() <= from_ptrace.len().max(size) {
        xstate.extend(FP_XSTATE_MAGIC2.to_le_bytes());
    }
    let software = [
        &FP_XSTATE_MAGIC1.to_le_bytes()[..],
        &(xstate.len() as u32).to_le_bytes(),
        &in_use.to_le_bytes(),
        &(size as u32).to_le_bytes(),
    ]
    .concat();
    xstate[xsave::SOFTWARE_BYTES..][..software.len()].copy_from_slice(&software);
    xstate
}
