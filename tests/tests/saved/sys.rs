//! The unsafe calls of these tests.
#![allow(unsafe_code)]

use nix::libc;

pub(crate) fn vector_registers(tid: u32) -> Option<Vec<u8>> {
    const NT_X86_XSTATE: usize = 0x202;
    let mut state = vec![0u8; 16 << 10];
    let mut place = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
    // SAFETY: the kernel writes at most `iov_len` bytes, and then shortens that.
    let result =
        unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, NT_X86_XSTATE, &raw mut place) };
    state.truncate(place.iov_len);
    (result == 0).then_some(state)
}
