//! ptrace, with real-time signal numbers and register sets that nix does not carry.

use std::{ffi::c_void, mem};

use libc::c_uint;
use nix::{Result, errno::Errno};

use crate::Registers;

const NT_X86_XSTATE: usize = 0x202;
const NT_X86_SHSTK: usize = 0x204;
const PTRACE_SECCOMP_GET_FILTER: c_uint = 0x420c;
const DEBUG_REGISTERS_AT: usize = mem::offset_of!(libc::user, u_debugreg);
/// Room for every XSAVE component, AMX tiles included.
const MAX_XSTATE_BYTES: usize = 32 * 1024;

/// # Safety
/// Whatever `request` reads or writes through `address` and `data` must be valid.
unsafe fn ptrace(request: c_uint, tid: u32, address: usize, data: *mut c_void) -> Result<i64> {
    // SAFETY: the caller's promise.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, request, tid, address, data) })
}

/// For requests whose `data` is a number.
fn command(request: c_uint, tid: u32, address: usize, data: usize) -> Result<()> {
    // SAFETY: none of this module's uses makes the kernel follow a pointer of ours.
    unsafe { ptrace(request, tid, address, data as *mut c_void) }.map(drop)
}

/// TRACESYSGOOD also matters for safety: without it, a system-call stop that outlives its tracer
/// turns into a SIGTRAP.
pub(crate) fn seize(tid: u32) -> Result<()> {
    let births = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACEEXEC | births;
    command(libc::PTRACE_SEIZE, tid, 0, options as usize)
}

pub(crate) fn interrupt(tid: u32) -> Result<()> {
    command(libc::PTRACE_INTERRUPT, tid, 0, 0)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Run {
    Freely,
    ToSystemCall,
    OneInstruction,
    /// Stays in its job-control stop until SIGCONT comes.
    WhenContinued,
}

pub(crate) fn resume(tid: u32, how: Run, signal: i32) -> Result<()> {
    let request = match how {
        Run::Freely => libc::PTRACE_CONT,
        Run::ToSystemCall => libc::PTRACE_SYSCALL,
        Run::OneInstruction => libc::PTRACE_SINGLESTEP,
        Run::WhenContinued => libc::PTRACE_LISTEN,
    };
    command(request, tid, 0, signal as usize)
}

pub(crate) fn detach(tid: u32, signal: i32) -> Result<()> {
    command(libc::PTRACE_DETACH, tid, 0, signal as usize)
}

/// Writes even to read-only pages, of which the process then gets its own copy.
pub(crate) fn poke(tid: u32, address: u64, word: u64) -> Result<()> {
    command(libc::PTRACE_POKEDATA, tid, address as usize, word as usize)
}

fn read_word(request: c_uint, tid: u32, address: usize) -> Result<u64> {
    let mut word = 0u64;
    // SAFETY: each request that comes here writes one word.
    unsafe { ptrace(request, tid, address, (&raw mut word).cast()) }.map(|_| word)
}

pub(crate) fn peek_word(tid: u32, address: u64) -> Result<u64> {
    read_word(libc::PTRACE_PEEKDATA, tid, address as usize)
}

pub(crate) fn debug_register(tid: u32, number: usize) -> Result<u64> {
    read_word(libc::PTRACE_PEEKUSER, tid, DEBUG_REGISTERS_AT + number * 8)
}

pub(crate) fn set_debug_register(tid: u32, number: usize, value: u64) -> Result<()> {
    command(libc::PTRACE_POKEUSER, tid, DEBUG_REGISTERS_AT + number * 8, value as usize)
}

/// At a clone or fork, the new thread.
pub(crate) fn event_thread(tid: u32) -> Result<u32> {
    read_word(libc::PTRACE_GETEVENTMSG, tid, 0).map(|id| id as u32)
}

pub(crate) fn registers(tid: u32) -> Result<Registers> {
    let mut registers = Registers::default();
    // SAFETY: the structure is the one that this request fills.
    unsafe { ptrace(libc::PTRACE_GETREGS, tid, 0, (&raw mut registers).cast()) }.map(|_| registers)
}

pub(crate) fn set_registers(tid: u32, mut registers: Registers) -> Result<()> {
    // SAFETY: the request reads one such structure.
    unsafe { ptrace(libc::PTRACE_SETREGS, tid, 0, (&raw mut registers).cast()) }.map(drop)
}

fn transfer_xstate(request: c_uint, tid: u32, buffer: &mut [u8]) -> Result<usize> {
    let mut vector = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: the vector describes `buffer`.
    unsafe { ptrace(request, tid, NT_X86_XSTATE, (&raw mut vector).cast()) }.map(|_| vector.iov_len)
}

/// The floating-point and vector registers, in XSAVE's standard layout.
pub(crate) fn xstate(tid: u32) -> Result<Vec<u8>> {
    let mut buffer = vec![0; MAX_XSTATE_BYTES];
    let length = transfer_xstate(libc::PTRACE_GETREGSET, tid, &mut buffer)?;
    buffer.truncate(length);
    Ok(buffer)
}

pub(crate) fn set_xstate(tid: u32, xstate: &[u8]) -> Result<()> {
    transfer_xstate(libc::PTRACE_SETREGSET, tid, &mut xstate.to_vec()).map(drop)
}

/// The kernel gives this register set only for a thread that has one.
pub(crate) fn has_shadow_stack(tid: u32) -> bool {
    let mut pointer = 0u64;
    let mut vector = libc::iovec { iov_base: (&raw mut pointer).cast(), iov_len: 8 };
    // SAFETY: the vector describes `pointer`.
    unsafe { ptrace(libc::PTRACE_GETREGSET, tid, NT_X86_SHSTK, (&raw mut vector).cast()) }.is_ok()
}

pub(crate) fn signal_mask(tid: u32) -> Result<u64> {
    read_word(libc::PTRACE_GETSIGMASK, tid, 8)
}

pub(crate) fn set_signal_mask(tid: u32, mut mask: u64) -> Result<()> {
    // SAFETY: the request reads as many bytes as it is told.
    unsafe { ptrace(libc::PTRACE_SETSIGMASK, tid, 8, (&raw mut mask).cast()) }.map(drop)
}

/// The `si_code` of the signal at which the thread is stopped.
pub(crate) fn signal_code(tid: u32) -> Result<i32> {
    signal_info(tid).map(|info| info.si_code)
}

/// What a fault was about.
pub(crate) fn fault_address(tid: u32) -> Option<u64> {
    let info = signal_info(tid).ok().filter(|info| (1..libc::SI_KERNEL).contains(&info.si_code))?;
    // SAFETY: every member of the union is plain data.
    Some(unsafe { info.si_addr() } as u64)
}

pub(super) fn signal_info(tid: u32) -> Result<libc::siginfo_t> {
    // SAFETY: the structure is plain data, and is the one that this request fills.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        ptrace(libc::PTRACE_GETSIGINFO, tid, 0, (&raw mut info).cast()).map(|_| info)
    }
}

/// Whether `signal` waits in the thread's own queue.
pub(crate) fn is_queued(tid: u32, signal: i32) -> Result<bool> {
    const BATCH: usize = 16;
    // SAFETY: the structures are plain data.
    let mut queued: [libc::siginfo_t; BATCH] = unsafe { mem::zeroed() };
    let mut wanted = libc::ptrace_peeksiginfo_args { off: 0, flags: 0, nr: BATCH as i32 };
    loop {
        let (from, to) = ((&raw mut wanted).expose_provenance(), queued.as_mut_ptr().cast());
        // SAFETY: the request reads `wanted`, and fills no more than that asks for.
        let count = unsafe { ptrace(libc::PTRACE_PEEKSIGINFO, tid, from, to) }? as usize;
        let is_found = queued.iter().take(count).any(|info| info.si_signo == signal);
        if is_found || count < BATCH {
            return Ok(is_found);
        }
        wanted.off += BATCH as u64;
    }
}

pub(crate) fn seccomp_filter(tid: u32, index: usize) -> Result<Vec<libc::sock_filter>> {
    let empty = libc::sock_filter { code: 0, jt: 0, jf: 0, k: 0 };
    let mut filter = vec![empty; libc::BPF_MAXINSNS as usize];
    // SAFETY: no filter is longer than the buffer.
    let length =
        unsafe { ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter.as_mut_ptr().cast()) };
    filter.truncate(length? as usize);
    Ok(filter)
}
