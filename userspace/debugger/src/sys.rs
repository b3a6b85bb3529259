//! ptrace and waitid, with real-time signal numbers and register sets that nix does not carry.
#![allow(unsafe_code)]

use std::{ffi::c_void, mem};

use libc::{c_uint, user_regs_struct};
use nix::{Result, errno::Errno};

const NT_X86_XSTATE: usize = 0x202;
const PTRACE_SECCOMP_GET_FILTER: c_uint = 0x420c;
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
    command(libc::PTRACE_SEIZE, tid, 0, libc::PTRACE_O_TRACESYSGOOD as usize)
}

pub(crate) fn interrupt(tid: u32) -> Result<()> {
    command(libc::PTRACE_INTERRUPT, tid, 0, 0)
}

pub(crate) fn run_to_system_call(tid: u32, signal: i32) -> Result<()> {
    command(libc::PTRACE_SYSCALL, tid, 0, signal as usize)
}

pub(crate) fn detach(tid: u32, signal: i32) -> Result<()> {
    command(libc::PTRACE_DETACH, tid, 0, signal as usize)
}

/// Writes even to read-only pages, of which the process then gets its own copy.
pub(crate) fn poke(tid: u32, address: u64, word: u64) -> Result<()> {
    command(libc::PTRACE_POKEDATA, tid, address as usize, word as usize)
}

pub(crate) fn registers(tid: u32) -> Result<user_regs_struct> {
    // SAFETY: the structure is plain integers, and is the one that this request fills.
    unsafe {
        let mut registers: user_regs_struct = mem::zeroed();
        ptrace(libc::PTRACE_GETREGS, tid, 0, (&raw mut registers).cast()).map(|_| registers)
    }
}

pub(crate) fn set_registers(tid: u32, mut registers: user_regs_struct) -> Result<()> {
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

pub(crate) fn signal_mask(tid: u32) -> Result<u64> {
    let mut mask = 0u64;
    // SAFETY: the request writes as many bytes as it is told.
    unsafe { ptrace(libc::PTRACE_GETSIGMASK, tid, 8, (&raw mut mask).cast()) }.map(|_| mask)
}

pub(crate) fn set_signal_mask(tid: u32, mut mask: u64) -> Result<()> {
    // SAFETY: the request reads as many bytes as it is told.
    unsafe { ptrace(libc::PTRACE_SETSIGMASK, tid, 8, (&raw mut mask).cast()) }.map(drop)
}

/// The `si_code` of the signal at which the thread is stopped.
pub(crate) fn signal_code(tid: u32) -> Result<i32> {
    // SAFETY: the structure is plain data, and is the one that this request fills.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        ptrace(libc::PTRACE_GETSIGINFO, tid, 0, (&raw mut info).cast()).map(|_| info.si_code)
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

pub(crate) enum WaitStatus {
    Running,
    /// The signal, with the ptrace event in the second byte.
    Stopped(i32),
    Exited,
}

/// Looks without consuming. A signal stop that was consumed loses its signal if the tracer dies.
pub(crate) fn peek_status(tid: u32) -> Result<WaitStatus> {
    wait(tid, libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT)
}

/// Passes an exited thread on to its real parent.
pub(crate) fn reap(tid: u32) -> Result<()> {
    wait(tid, libc::WEXITED).map(drop)
}

fn wait(tid: u32, options: i32) -> Result<WaitStatus> {
    // SAFETY: the structure is plain data, and waitid fills the fields that are read.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let options = options | libc::WNOHANG | libc::__WALL;
        Errno::result(libc::waitid(libc::P_PID, tid, &mut info, options))?;
        Ok(match info.si_code {
            _ if info.si_pid() == 0 => WaitStatus::Running,
            libc::CLD_TRAPPED | libc::CLD_STOPPED => WaitStatus::Stopped(info.si_status()),
            _ => WaitStatus::Exited,
        })
    }
}
