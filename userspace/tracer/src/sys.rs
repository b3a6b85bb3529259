//! System calls that aya and nix do not offer. aya 0.14 cannot make `uprobe_multi` links.
#![allow(unsafe_code)]

use std::{
    ffi::CStr,
    io,
    os::fd::{AsRawFd as _, BorrowedFd, FromRawFd as _, OwnedFd},
    sync::atomic::AtomicU64,
};

use aya_obj::{
    Function,
    generated::{BPF_F_SLEEPABLE, bpf_attach_type, bpf_attr, bpf_cmd, bpf_prog_type},
};
use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Lets aya's maps hold any plain structure.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Plain<T>(pub(crate) T);

// SAFETY: the bounds say that every bit pattern is a `T` and that it has no padding.
unsafe impl<T: FromBytes + IntoBytes + Immutable + Copy + 'static> aya::Pod for Plain<T> {}

/// A BPF array, mapped. The programs write to it at any time, so it is seen only as atomics.
pub(crate) struct SharedWords {
    map: MmapRaw,
    /// Older kernels map the pages only once, and answer a later fault with SIGBUS.
    pages_come_back: bool,
}

impl SharedWords {
    pub(crate) fn map(array: BorrowedFd<'_>, bytes: usize) -> io::Result<Self> {
        let map = |bytes| MmapOptions::new().len(bytes).map_raw(array.as_raw_fd());
        let trial = map(1)?;
        drop_pages(&trial);
        Ok(Self { map: map(bytes)?, pages_come_back: trial.advise(Advice::PopulateRead).is_ok() })
    }

    /// They are the kernel's, and come back as they were when they are next read.
    pub(crate) fn unmap_pages(&self) {
        if self.pages_come_back {
            drop_pages(&self.map);
        }
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, has this length, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.map.len() / 8) }
    }
}

fn drop_pages(shared: &MmapRaw) {
    // SAFETY: the advice does not change the contents of a shared mapping.
    let _ = unsafe { shared.unchecked_advise(UncheckedAdvice::DontNeed) };
}

/// A descriptor that becomes readable when the process has exited.
pub fn open_pidfd(pid: u32) -> io::Result<OwnedFd> {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(rustix::io::Errno::INVAL)?;
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

/// As `wait` gives it, once the parent has reaped the process. It takes Linux 6.15.
pub fn exit_status_of(pidfd: BorrowedFd<'_>) -> Option<i32> {
    const PIDFD_GET_INFO: libc::Ioctl = 0xc040_ff0b;
    const PIDFD_INFO_EXIT: u32 = 1 << 3;
    let mut info = [0u32; 16];
    info[0] = PIDFD_INFO_EXIT;
    // SAFETY: the request says that the structure has 64 bytes, as `info` has.
    let result = unsafe { libc::ioctl(pidfd.as_raw_fd(), PIDFD_GET_INFO, info.as_mut_ptr()) };
    (result == 0 && info[0] & PIDFD_INFO_EXIT != 0).then_some(info[15] as i32)
}

pub(crate) fn set_filter(event: BorrowedFd<'_>, filter: &CStr) -> io::Result<()> {
    const PERF_EVENT_IOC_SET_FILTER: libc::Ioctl = 0x4008_2406;
    // SAFETY: the request takes a C string.
    match unsafe { libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_SET_FILTER, filter.as_ptr()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The offsets of the `push` and the `ret` in `be_probed`.
pub(crate) const PROBED_PLACES: [u64; 2] = [0, 2];

#[unsafe(naked)]
pub(crate) extern "C" fn be_probed() {
    std::arch::naked_asm!("push rbp", "pop rbp", "ret")
}

pub(crate) fn descriptor_of(sampler: &perf_event::Sampler) -> BorrowedFd<'_> {
    // SAFETY: the sampler keeps its descriptor open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(sampler.as_raw_fd()) }
}

/// Puts the calling thread ahead of the threads that it keeps waiting, as far as is permitted.
pub fn raise_thread_priority() {
    let lowest_real_time = libc::sched_param { sched_priority: 1 };
    let policy = libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK;
    // SAFETY: the parameter outlives the call, and id 0 is the calling thread.
    if unsafe { libc::sched_setscheduler(0, policy, &lowest_real_time) } != 0 {
        raise_thread_share();
    }
}

/// Gives the calling thread the largest ordinary share. Unlike a real-time thread, it wakes on an
/// idle processor rather than pushing a target's thread aside.
pub fn raise_thread_share() {
    // SAFETY: the call takes no pointers, and id 0 is the calling thread.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, -20) };
}

/// # Safety
/// `result` must come straight from a system call that returns a new descriptor.
unsafe fn new_descriptor(result: i64) -> io::Result<OwnedFd> {
    match i32::try_from(result) {
        // SAFETY: nothing else owns a new descriptor.
        Ok(descriptor @ 0..) => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
        _ => Err(io::Error::last_os_error()),
    }
}

/// # Safety
/// `command` must return a descriptor, and the pointers that `fill` stores must outlive the call.
unsafe fn bpf(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<OwnedFd> {
    // SAFETY: zero is the default of every field; the rest is the caller's promise.
    unsafe {
        let mut attributes: bpf_attr = std::mem::zeroed();
        fill(&mut attributes);
        let size = size_of::<bpf_attr>();
        new_descriptor(libc::syscall(libc::SYS_bpf, command as u32, &raw mut attributes, size))
    }
}

pub(crate) fn load_btf(btf: &[u8]) -> io::Result<OwnedFd> {
    // SAFETY: `btf` outlives the call, and this member of the union belongs to the command.
    unsafe {
        bpf(bpf_cmd::BPF_BTF_LOAD, |attributes| {
            attributes.__bindgen_anon_7.btf = btf.as_ptr() as u64;
            attributes.__bindgen_anon_7.btf_size = btf.len() as u32;
        })
    }
}

/// Loads a uprobe. The verifier's log goes to `log` unless that is empty.
pub(crate) fn load_program(
    function: &Function,
    license: &CStr,
    btf: BorrowedFd<'_>,
    (can_sleep, multi): (bool, bool),
    log: &mut [u8],
) -> io::Result<OwnedFd> {
    let function_info = function.func_info.func_info_bytes();
    // SAFETY: every buffer outlives the call, and this member of the union belongs to the command.
    unsafe {
        bpf(bpf_cmd::BPF_PROG_LOAD, |attributes| {
            let program = &mut attributes.__bindgen_anon_3;
            for (to, from) in program.prog_name[..15].iter_mut().zip(function.name.bytes()) {
                *to = from as _;
            }
            program.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
            program.prog_flags = if can_sleep { BPF_F_SLEEPABLE } else { 0 };
            program.insns = function.instructions.as_ptr() as u64;
            program.insn_cnt = function.instructions.len() as u32;
            program.license = license.as_ptr() as u64;
            program.prog_btf_fd = btf.as_raw_fd() as u32;
            program.func_info = function_info.as_ptr() as u64;
            program.func_info_cnt = function.func_info.len() as u32;
            program.func_info_rec_size = function.func_info_rec_size as u32;
            if multi {
                program.expected_attach_type = bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32;
            }
            if !log.is_empty() {
                (program.log_level, program.log_size) = (1, log.len() as u32);
                program.log_buf = log.as_mut_ptr() as u64;
            }
        })
    }
}

/// One link for all of `places`, each a file offset and its cookie. Pid 0 is every process.
pub(crate) fn link_multi(
    program: BorrowedFd<'_>,
    path: &CStr,
    places: &[(u64, u64)],
    pid: u32,
) -> io::Result<OwnedFd> {
    let (offsets, cookies): (Vec<u64>, Vec<u64>) = places.iter().copied().unzip();
    // SAFETY: every buffer outlives the call, and these members belong to the attach type.
    unsafe {
        bpf(bpf_cmd::BPF_LINK_CREATE, |attributes| {
            let link = &mut attributes.link_create;
            link.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
            link.attach_type = bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32;
            let probes = &mut link.__bindgen_anon_3.uprobe_multi;
            probes.path = path.as_ptr() as u64;
            probes.offsets = offsets.as_ptr() as u64;
            probes.cookies = cookies.as_ptr() as u64;
            probes.cnt = offsets.len() as u32;
            probes.pid = pid;
        })
    }
}

pub(crate) fn link_perf_event(
    program: BorrowedFd<'_>,
    event: i32,
    cookie: u64,
) -> io::Result<OwnedFd> {
    // SAFETY: no pointers are passed, and these members belong to the attach type.
    unsafe {
        bpf(bpf_cmd::BPF_LINK_CREATE, |attributes| {
            let link = &mut attributes.link_create;
            link.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
            link.__bindgen_anon_2.target_fd = event as u32;
            link.attach_type = bpf_attach_type::BPF_PERF_EVENT as u32;
            link.__bindgen_anon_3.perf_event.bpf_cookie = cookie;
        })
    }
}

/// Left to itself, glibc learns from one burst to keep tens of megabytes that are free.
pub fn keep_little_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the calls take no pointers.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// Also what lies between blocks that are in use.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes no pointers.
    unsafe {
        libc::malloc_trim(0)
    };
}
