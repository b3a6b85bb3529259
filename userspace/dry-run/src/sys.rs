//! The one unsafe call of this crate.
#![allow(unsafe_code)]

/// Where a thread has told the kernel that its list of robust mutexes is.
pub(crate) fn robust_list(tid: u32) -> Option<u64> {
    let (mut head, mut length) = (0u64, 0usize);
    // SAFETY: the kernel writes one pointer and one size, to variables that outlive the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_get_robust_list,
            tid as libc::c_long,
            &raw mut head,
            &raw mut length,
        )
    };
    (result == 0 && head != 0).then_some(head)
}
