//! A thread's ids in the tracer's PID namespace.

use acctrace_abi::Config;
use aya_ebpf::{
    bindings::bpf_pidns_info,
    helpers::generated::{
        bpf_get_current_pid_tgid, bpf_get_current_task, bpf_get_ns_current_pid_tgid,
        bpf_probe_read_kernel,
    },
};

use crate::maps::CONFIG;

/// `MAX_PID_NS_LEVEL`.
const MAX_LEVELS: u32 = 32;
/// The size of `struct upid`, which begins with the id.
const UPID_BYTES: u32 = 16;
/// The tracer's namespace is not the one at that level.
const ELSEWHERE: u64 = 1;

/// The pid in the upper half and the tid in the lower, or 0 if the thread has none there.
#[inline(always)]
pub(crate) fn current_ids(config: &Config) -> u64 {
    if config.namespace_ino == 0 {
        // SAFETY: the helper takes no arguments.
        return unsafe { bpf_get_current_pid_tgid() };
    }
    let mut ids = bpf_pidns_info { pid: 0, tgid: 0 };
    let (dev, ino) = (config.namespace_dev, config.namespace_ino);
    // SAFETY: `ids` has the size that is passed.
    match unsafe { bpf_get_ns_current_pid_tgid(dev, ino, &mut ids, size_of_val(&ids) as u32) } {
        0 => (ids.tgid as u64) << 32 | ids.pid as u64,
        _ if config.offsets.task_thread_pid == 0 => 0,
        _ => ids_from_further_in(),
    }
}

checked_apart! {
    /// The helper knows only a thread's innermost namespace, so the outer ones are read by hand.
    fn ids_from_further_in() -> u64 {
        (0..MAX_LEVELS).map(|level| ids_at_level(level)).find(|ids| *ids != ELSEWHERE).unwrap_or(0)
    }
}

checked_apart! {
    fn ids_at_level(level: u32) -> u64 {
        CONFIG.get(0).map_or(0, |Config { offsets, namespace_ino, .. }| {
            // SAFETY: the helper takes no arguments.
            let task = unsafe { bpf_get_current_task() };
            let pid = read(task, offsets.task_thread_pid);
            if level >= read(pid, offsets.pid_level) as u32 {
                return 0;
            }
            let upid = offsets.pid_numbers + level * UPID_BYTES;
            let inode = read(read(pid, upid + offsets.upid_namespace), offsets.namespace_inode);
            if inode as u32 as u64 != *namespace_ino {
                return ELSEWHERE;
            }
            let leader = read(read(task, offsets.task_group_leader), offsets.task_thread_pid);
            read(leader, upid) << 32 | read(pid, upid) as u32 as u64
        })
    }
}

#[inline(always)]
fn read(structure: u64, offset: u32) -> u64 {
    let mut word = 0u64;
    // SAFETY: one word is copied into `word`; a bad address leaves it 0.
    unsafe { bpf_probe_read_kernel((&raw mut word).cast(), 8, (structure + offset as u64) as _) };
    word
}
