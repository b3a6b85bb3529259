//! Tells from a thread's stack whether it may hold a lock of the allocator or the loader. A call
//! in that thread could wait for the lock for ever.

use acctrace_helper::HostFrame;

use super::services::Services;

const ALLOCATOR: [&str; 7] =
    ["malloc", "calloc", "realloc", "free", "memalign", "posix_memalign", "aligned_alloc"];
const ALLOCATOR_CALLS: [i64; 6] = [
    libc::SYS_brk,
    libc::SYS_madvise,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
];
const DEPTH: usize = 8;

impl Services {
    /// What the thread of the stop is in.
    pub(super) fn interrupted_lock_holder(&mut self) -> Option<&'static str> {
        let process = self.stop.as_ref().filter(|stop| !stop.is_at_launch)?.process.clone();
        let frames = self.frames(process.tid(), DEPTH).ok()?;
        let call = process.registers(process.tid()).ok()?.orig_rax.cast_signed();
        if let Some(name) = frames.iter().find_map(|frame| self.allocator_at(frame.pc)) {
            Some(name)
        } else if frames.first()?.file_name().starts_with("ld-linux") {
            Some("the dynamic loader")
        } else {
            let may_allocate = call < 0 || ALLOCATOR_CALLS.contains(&call);
            (may_allocate && self.is_past_tail_call(&frames)?).then_some("the C library")
        }
    }

    fn allocator_at(&self, pc: u64) -> Option<&'static str> {
        let module = self.space.module_at(pc)?;
        let pc = pc.wrapping_sub(module.bias);
        ALLOCATOR.into_iter().find(|name| {
            let functions = module.elf().exports(name);
            functions.iter().any(|it| pc.wrapping_sub(it.address) < it.code.len() as u64)
        })
    }

    /// `free` and its like may jump to their inner parts, and then have no frame.
    fn is_past_tail_call(&self, frames: &[HostFrame]) -> Option<bool> {
        let library = frames.first()?.file_name();
        let has_allocator = library.starts_with("libc.so") || library.contains("malloc");
        let outside = frames.iter().position(|frame| frame.file_name() != library)?;
        let entered = frames[outside - 1].pc;
        let module = self.space.module_at(entered)?;
        Some(has_allocator && !module.elf().is_exported_code(entered.wrapping_sub(module.bias)))
    }
}
