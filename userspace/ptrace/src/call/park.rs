//! Keeps a thread where it is after its tracer has left, so that another debugger finds it there.
//!
//! The thread naps in a small loop, on top of a signal frame. It leaves the loop when one word is
//! set, or when another has stopped changing. So the hold ends by itself when nobody renews it.

use std::{fs::File, io, os::unix::fs::FileExt as _};

use acctrace_symbols::{AddressSpace, Mapping, Process};
use serde::{Deserialize, Serialize};

use super::{
    CallError, check_thread,
    frame::{Frame, REGISTER_ARGUMENTS, STACK_ARGUMENTS, Saved},
    padding_in, seccomp, signal_bit, stack,
};
use crate::{
    Registers, poke, sys,
    tracee::{State, Tracee},
};

const NAP_NS: u64 = 1_000_000;
/// Naps count and not time, so the hold does not run out while a debugger has the thread stopped.
const NAPS: u64 = 2000;
const HANDLER_BYTES: u64 = 4 << 10;

/// `rdi` points to the two words, and the other arguments of `futex` are in place.
const LOOP: &[&[u8]] = &[
    b"\x44\x8b\x67\x04",     // renewed: mov r12d, [rdi + 4]
    b"\x44\x89\xeb",         //          mov ebx, r13d
    b"\x39\x17",             // nap:     cmp [rdi], edx
    b"\x75\x11",             //          jne leave
    b"\x44\x3b\x67\x04",     //          cmp r12d, [rdi + 4]
    b"\x75\xef",             //          jne renewed
    b"\xb8\xca\x00\x00\x00", //          mov eax, SYS_futex
    b"\x0f\x05",             //          syscall
    b"\xff\xcb",             //          dec ebx
    b"\x75\xeb",             //          jnz nap
    b"\xc3",                 // leave:   ret
];
/// `mov rax, SYS_rt_sigreturn; syscall`, by which debuggers know a signal frame.
const RESTORER: &[u8] = b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";

/// The layout: the word that releases, the word that renews, a `timespec`, the loop, a restorer.
const RENEWAL_AT: u64 = 4;
const TIMEOUT_AT: u64 = 8;
const LOOP_AT: u64 = 24;
const RESTORER_AT: u64 = LOOP_AT + 29;
const BYTES: u64 = 64;
/// What a detour may use of the same padding.
const SPARED_BYTES: u64 = 16;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Parked {
    words: u64,
    fs_base: u64,
}

/// `None` for a thread in a system call, which stays there anyway.
/// With `is_trial`, all is made ready but the thread is left as it is.
pub(crate) fn park(
    tracee: &Tracee,
    space: &AddressSpace,
    is_trial: bool,
) -> Result<Option<Parked>, CallError> {
    let tid = tracee.tid;
    let saved = Saved::of(tid)?;
    if saved.registers.is_in_system_call() {
        return Ok(None);
    }
    check_thread(tid)?;
    if seccomp::forbids(tid, libc::SYS_futex) {
        return Err(CallError::refused("the thread's seccomp filter may forbid futex"));
    }
    let words = lasting_code(tid, space)
        .find_map(|mapping| padding_in(space, mapping, BYTES + SPARED_BYTES))
        .ok_or_else(|| CallError::refused("no file of the program has room for the loop"))?;
    // libc's has unwind information, which lldb needs.
    let restorer = restorer_in_libc(tid, space).unwrap_or(words + RESTORER_AT);
    let mut arguments = [Some(0); REGISTER_ARGUMENTS + STACK_ARGUMENTS];
    arguments[REGISTER_ARGUMENTS + STACK_ARGUMENTS - 1] = Some(restorer);
    let frame = Frame::new(&saved, 0, &arguments, 0);
    stack::write(tracee, space, &saved.registers, &frame, HANDLER_BYTES)?;
    let data = [0, 0, NAP_NS].map(u64::to_le_bytes).concat();
    poke::write(tid, words, &[&data, &LOOP.concat(), RESTORER].concat())?;
    let parked = Parked { words, fs_base: saved.registers.fs_base };
    if is_trial {
        return Ok(Some(parked));
    }
    let rsp = frame.start + STACK_ARGUMENTS as u64 * 8;
    let registers = Registers {
        rip: words + LOOP_AT,
        rsp,
        // Without unwind information, gdb takes the return address from one and lldb by the other.
        rbp: rsp - 8,
        rax: 0,
        rdi: words,
        rsi: (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as u64,
        rdx: 0,
        r10: words + TIMEOUT_AT,
        r13: NAPS,
        ..saved.registers
    };
    sys::set_registers(tid, registers)?;
    // The kernel queues a signal again that is blocked by then, and the frame unblocks it.
    if let State::AtSignal(signal) = tracee.state {
        sys::set_signal_mask(tid, sys::signal_mask(tid)? | signal_bit(signal))?;
    }
    Ok(Some(parked))
}

fn is_libc(mapping: &Mapping) -> bool {
    let name = mapping.path.file_name().unwrap_or_default().to_string_lossy();
    ["libc.so", "libc-2.", "ld-musl-"].iter().any(|start| name.starts_with(start))
}

/// Code that is never unloaded, since the words are written for as long as a debugger likes.
fn lasting_code(tid: u32, space: &AddressSpace) -> impl Iterator<Item = &Mapping> {
    let program = std::fs::read_link(Process(tid).entry("exe")).ok();
    let is_glibcs_loader = |each: &Mapping| each.path.to_string_lossy().contains("/ld-linux");
    let is_program = move |each: &Mapping| Some(&each.path) == program.as_ref();
    (space.mappings().iter())
        .filter(|each| each.executable && !each.writable)
        .filter(move |each| is_program(each) || is_libc(each) || is_glibcs_loader(each))
}

fn restorer_in_libc(tid: u32, space: &AddressSpace) -> Option<u64> {
    const MAX_CODE_BYTES: u64 = 8 << 20;
    let libc = space.mappings().iter().find(|each| each.executable && is_libc(each))?;
    let mut code = vec![0; (libc.range.end - libc.range.start).min(MAX_CODE_BYTES) as usize];
    Process(tid).read_some_memory(libc.range.start, &mut code);
    let offset = code.windows(RESTORER.len()).position(|bytes| bytes == RESTORER)?;
    Some(libc.range.start + offset as u64)
}

/// The hold on a parked thread. It ends when this is dropped, or two seconds after the last renewal.
pub struct Parking {
    /// The thread's own, by which a debugger can find it.
    pub fs_base: u64,
    /// After an exec it leads nowhere.
    memory: File,
    words: u64,
    renewals: u32,
}

impl Parking {
    pub(crate) fn open(tid: u32, Parked { words, fs_base }: Parked) -> io::Result<Self> {
        let memory = File::options().read(true).write(true).open(Process(tid).entry("mem"))?;
        memory.write_all_at(&0u32.to_le_bytes(), words + RENEWAL_AT)?;
        Ok(Self { fs_base, memory, words, renewals: 0 })
    }

    /// The thread goes on once the 32 bits at this address are not zero.
    pub fn release_address(&self) -> u64 {
        self.words
    }

    /// False once the thread has been released, or the process is gone.
    pub fn renew(&mut self) -> bool {
        self.renewals = self.renewals.wrapping_add(1);
        let (mut released, renewal) = ([0; 4], self.renewals.to_le_bytes());
        self.memory.read_exact_at(&mut released, self.words).is_ok()
            && released == [0; 4]
            && self.memory.write_all_at(&renewal, self.words + RENEWAL_AT).is_ok()
    }
}

impl Drop for Parking {
    fn drop(&mut self) {
        let _ = self.memory.write_all_at(&1u32.to_le_bytes(), self.words);
    }
}
