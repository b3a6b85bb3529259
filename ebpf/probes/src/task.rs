//! The thread that hit a probe.

use acctrace_abi::{Call, Config, REGISTER_WORDS, Site};
use aya_ebpf::{
    bindings::pt_regs,
    helpers::generated::{bpf_copy_from_user, bpf_ktime_get_ns, bpf_probe_read_user},
    programs::ProbeContext,
};

use crate::{
    maps::{CONFIG, SITES},
    namespace,
    process::Process,
};

/// Without it no thread is held, and no page is brought in.
pub(crate) const CAN_SLEEP: bool = !cfg!(feature = "sleepless");

pub(crate) struct Task {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) config: &'static Config,
    pub(crate) process: Process,
    registers: &'static pt_regs,
}

impl Task {
    /// `None` for a thread that has no id in the tracer's PID namespace.
    #[inline(always)]
    pub(crate) fn current(context: &ProbeContext) -> Option<Self> {
        let config = CONFIG.get(0)?;
        let ids = namespace::current_ids(config);
        let (pid, tid) = ((ids >> 32) as u32, ids as u32);
        let process = Process::of(pid)?;
        // SAFETY: a uprobe's context is the thread's saved registers.
        let registers = unsafe { &*context.regs };
        (pid != 0).then_some(Self { pid, tid, config, process, registers })
    }

    /// Stores the 17 registers in DWARF's order.
    #[inline(always)]
    pub(crate) fn store_registers(&self, to: *mut u64) {
        let r = self.registers;
        let all = [
            &r.rax, &r.rdx, &r.rcx, &r.rbx, &r.rsi, &r.rdi, &r.rbp, &r.rsp, &r.r8, &r.r9, &r.r10,
            &r.r11, &r.r12, &r.r13, &r.r14, &r.r15, &r.rip,
        ];
        for (index, register) in all.into_iter().enumerate() {
            // SAFETY: the caller has room for all. Volatile, as in `register_arguments`.
            unsafe { to.add(index).write_volatile(core::ptr::read_volatile(register)) };
        }
    }

    #[inline(always)]
    pub(crate) fn return_value(&self) -> u64 {
        self.registers.rax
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
    let (to, from) = (words.as_mut_ptr().cast(), address as *const _);
    // SAFETY: `bytes` was just limited to the destination.
    unsafe {
        0 == if CAN_SLEEP {
            bpf_copy_from_user(to, bytes, from)
        } else {
            bpf_probe_read_user(to, bytes, from)
        }
    }
}

/// For a function that is checked apart: runs `work` on its call, and gives 0 for `None`.
#[inline(always)]
pub(crate) fn with_site(
    call: *mut Call,
    work: impl FnOnce(&mut Call, &Site) -> Option<u64>,
) -> u64 {
    // SAFETY: the verifier proves that `call` is null or a `Call`.
    let Some(call) = (unsafe { call.as_mut() }) else { return 0 };
    SITES.get(call.site as u32).and_then(|site| work(call, site)).unwrap_or(0)
}
