//! ptrace and waitid, with real-time signal numbers and register sets that nix does not carry.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    fs::File,
    io::IoSliceMut,
    mem,
    os::fd::{AsRawFd as _, BorrowedFd, FromRawFd as _, OwnedFd, RawFd},
};

use libc::c_uint;
use nix::{
    Result,
    errno::Errno,
    sys::socket::{ControlMessageOwned, MsgFlags, recvmsg},
};

use crate::Registers;

const NT_X86_XSTATE: usize = 0x202;
const NT_X86_SHSTK: usize = 0x204;
const PTRACE_SECCOMP_GET_FILTER: c_uint = 0x420c;
/// The kernel's SCM_MAX_FD. With room for all, none is left open unseen.
const MAX_PASSED_DESCRIPTORS: usize = 253;
const DEBUG_REGISTERS_AT: usize = mem::offset_of!(libc::user, u_debugreg);
/// What older versions of gVisor report a stopped thread as killed by.
const STOP_MISTAKEN_FOR_SIGNAL: i32 = 0x7f;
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

fn signal_info(tid: u32) -> Result<libc::siginfo_t> {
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

/// The clock of the probes' time stamps.
pub fn monotonic_ns() -> u64 {
    let now = nix::time::ClockId::CLOCK_MONOTONIC.now().map(std::time::Duration::from);
    now.unwrap_or_default().as_nanos() as u64
}

pub(crate) enum Change {
    /// The signal, with the ptrace event in the second byte.
    Stopped(i32),
    Exited,
}

/// What has happened to this thread, or to any that the calling thread traces. Nothing is consumed.
pub(crate) fn peek(tid: Option<u32>) -> Result<Option<(u32, Change)>> {
    Ok(match wait(tid, libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT)? {
        Some((tid, Change::Stopped(status))) => {
            Some((tid, Change::Stopped(whole_status(tid, status))))
        }
        other => other,
    })
}

/// gVisor's `waitid` gives only the ptrace event, or in older versions nothing, where Linux's gives
/// the signal too. Each stop that is not for a signal has its whole status as its `si_code`.
fn whole_status(tid: u32, status: i32) -> i32 {
    let may_be_event = matches!(status, 0..=libc::PTRACE_EVENT_EXEC | libc::PTRACE_EVENT_STOP);
    let Some(Ok(info)) = may_be_event.then(|| signal_info(tid)) else { return status };
    let is_event = info.si_code > libc::SI_KERNEL && info.si_code & 0x7f == info.si_signo;
    if is_event { info.si_code } else { info.si_signo }
}

pub(crate) fn consume_stop(tid: u32) {
    let _ = wait(Some(tid), libc::WSTOPPED);
}

/// Passes an exited thread on to its real parent.
pub(crate) fn reap(tid: u32) {
    let _ = wait(Some(tid), libc::WEXITED);
}

/// As `reap`, from a thread that is not the tracer.
pub(crate) fn reap_for_other_thread(tid: u32) {
    // SAFETY: the status may be null.
    unsafe { libc::waitpid(tid as i32, std::ptr::null_mut(), libc::WNOHANG | libc::__WALL) };
}

fn wait(tid: Option<u32>, options: i32) -> Result<Option<(u32, Change)>> {
    let (kind, id) = tid.map_or((libc::P_ALL, 0), |tid| (libc::P_PID, tid));
    // SAFETY: the structure is plain data, and waitid fills the fields that are read.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let options = options | libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD;
        Errno::result(libc::waitid(kind, id, &mut info, options))?;
        let change = match info.si_code {
            libc::CLD_TRAPPED | libc::CLD_STOPPED => Change::Stopped(info.si_status()),
            libc::CLD_KILLED if info.si_status() == STOP_MISTAKEN_FOR_SIGNAL => Change::Stopped(0),
            _ => Change::Exited,
        };
        Ok((info.si_pid() != 0).then_some((info.si_pid() as u32, change)))
    }
}

/// Returns the number of bytes, and the last descriptor that came with them.
pub(crate) fn receive(socket: BorrowedFd, bytes: &mut [u8]) -> Result<(usize, Option<OwnedFd>)> {
    let mut room = nix::cmsg_space!([RawFd; MAX_PASSED_DESCRIPTORS]);
    let (bytes, flags) = (&mut [IoSliceMut::new(bytes)], MsgFlags::MSG_CMSG_CLOEXEC);
    let message = recvmsg::<()>(socket.as_raw_fd(), bytes, Some(&mut room), flags)?;
    let mut last = None;
    for each in message.cmsgs().into_iter().flatten() {
        let ControlMessageOwned::ScmRights(descriptors) = each else { continue };
        for descriptor in descriptors {
            // SAFETY: the kernel has just made it for us.
            last = Some(unsafe { OwnedFd::from_raw_fd(descriptor) });
        }
    }
    Ok((message.bytes, last))
}

/// `structure` has the size that `request` says, and no pointer but to `buffer`, at that offset.
pub(crate) fn ioctl(
    device: &File,
    request: u32,
    structure: &mut [u8],
    buffer: Option<(usize, &mut [u8])>,
) -> Result<i32> {
    let pointer = buffer.map(|(at, buffer)| (at..at + 8, buffer.as_mut_ptr() as u64));
    let given = structure.to_vec();
    if let Some((place, address)) = pointer.clone() {
        structure[place].copy_from_slice(&address.to_ne_bytes());
    }
    // SAFETY: the driver touches the structure, and as much of the buffer as the structure says,
    // which the caller has checked.
    let result = unsafe { libc::ioctl(device.as_raw_fd(), request.into(), structure.as_mut_ptr()) };
    let result = Errno::result(result);
    if let Some((place, _)) = pointer {
        structure[place.clone()].copy_from_slice(&given[place]);
    }
    result
}

/// Older versions of QEMU's emulator take `int1` for an illegal instruction. Only there is it tried.
pub(crate) fn int1_traps() -> bool {
    extern "C" fn exit_with(signal: i32) {
        // SAFETY: it may be called in a handler.
        unsafe { libc::_exit(signal) }
    }
    const HYPERVISOR_LEAF: u32 = 0x4000_0000;
    if std::arch::x86_64::__cpuid(HYPERVISOR_LEAF).ebx != u32::from_le_bytes(*b"TCGT") {
        return true;
    }
    let mut status = 0;
    // SAFETY: the child makes only system calls, and exits in a handler.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            for signal in [libc::SIGTRAP, libc::SIGILL] {
                libc::signal(signal, exit_with as *const () as usize);
            }
            let _ = nix::sys::signal::SigSet::empty().thread_set_mask();
            std::arch::asm!(".byte 0xf1");
            libc::_exit(0);
        }
        child > 0
            && libc::waitpid(child, &mut status, 0) == child
            && libc::WEXITSTATUS(status) == libc::SIGTRAP
    }
}
