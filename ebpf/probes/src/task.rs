//! The thread that hit a probe.

use acctrace_abi::{Config, REGISTER_WORDS};
use aya_ebpf::{
    bindings::{bpf_pidns_info, pt_regs},
    helpers::generated::{
        bpf_copy_from_user, bpf_get_current_pid_tgid, bpf_get_ns_current_pid_tgid, bpf_ktime_get_ns,
    },
    programs::ProbeContext,
};

use crate::maps::CONFIG;

pub(crate) struct Task {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) config: &'static Config,
    registers: &'static pt_regs,
}

impl Task {
    /// `None` for a thread that has no id in the tracer's PID namespace.
    #[inline(always)]
    pub(crate) fn current(context: &ProbeContext) -> Option<Self> {
        let config = CONFIG.get(0)?;
        let (pid, tid) = if config.namespace_ino == 0 {
            // SAFETY: the helper takes no arguments.
            let ids = unsafe { bpf_get_current_pid_tgid() };
            ((ids >> 32) as u32, ids as u32)
        } else {
            let mut ids = bpf_pidns_info { pid: 0, tgid: 0 };
            let (dev, ino) = (config.namespace_dev, config.namespace_ino);
            let size = size_of::<bpf_pidns_info>() as u32;
            // SAFETY: `ids` has the size that is passed.
            if unsafe { bpf_get_ns_current_pid_tgid(dev, ino, &mut ids, size) } != 0 {
                return None;
            }
            (ids.tgid, ids.pid)
        };
        // SAFETY: a uprobe's context is the thread's saved registers.
        Some(Self { pid, tid, config, registers: unsafe { &*context.regs } })
    }

    #[inline(always)]
    pub(crate) fn register_arguments(&self) -> [u64; REGISTER_WORDS] {
        let r = self.registers;
        // SAFETY: these are references. Volatile keeps each load at a constant offset from the
        // context, which the verifier demands.
        [&r.rdi, &r.rsi, &r.rdx, &r.rcx, &r.r8, &r.r9]
            .map(|register| unsafe { core::ptr::read_volatile(register) })
    }

    #[inline(always)]
    pub(crate) fn stack_pointer(&self) -> u64 {
        self.registers.rsp
    }

    #[inline(always)]
    pub(crate) fn probe_address(&self) -> u64 {
        self.registers.rip
    }
}

#[inline(always)]
pub(crate) fn now() -> u64 {
    // SAFETY: the helper takes no arguments.
    unsafe { bpf_ktime_get_ns() }
}

/// Fills up to `bytes` of `words` from the thread's memory, paging it in if need be.
#[inline(always)]
pub(crate) fn read_words(words: &mut [u64], bytes: u64, address: u64) -> bool {
    let bytes = bytes.min(size_of_val(words) as u64) as u32;
    // SAFETY: `bytes` was just limited to the destination.
    unsafe { bpf_copy_from_user(words.as_mut_ptr().cast(), bytes, address as *const _) == 0 }
}
