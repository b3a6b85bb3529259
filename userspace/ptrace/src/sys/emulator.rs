//! Finds out whether the processor is an emulated one that mistakes a trap.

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
