//! Asks a thread's seccomp filters about a system call, since a refusal could kill the process.

use acctrace_symbols::Process;
use libc::{
    BPF_A, BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K,
    BPF_LD, BPF_RET, BPF_W, sock_filter,
};

use crate::sys;

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;

/// Reading filters takes CAP_SYS_ADMIN. Without it the answer is no: any program with a signal
/// handler or a lock needs the calls that are asked about, and container runtimes allow them.
pub(super) fn forbids(tid: u32, call: i64) -> bool {
    if Process(tid).status().is_ok_and(|status| status.number("Seccomp") != Some(2)) {
        return false;
    }
    (0..).map_while(|index| sys::seccomp_filter(tid, index).ok()).any(|filter| {
        let action = evaluate(&filter, call).map(|result| result & libc::SECCOMP_RET_ACTION_FULL);
        !matches!(action, Some(libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG))
    })
}

/// `None` when the result depends on more than the call's number and architecture.
fn evaluate(filter: &[sock_filter], call: i64) -> Option<u32> {
    let (mut accumulator, mut next) = (0, 0);
    // Jumps only lead forward, so this ends.
    loop {
        let sock_filter { code, jt, jf, k } = *filter.get(next)?;
        let branch = |taken: bool| usize::from(if taken { jt } else { jf });
        next += 1;
        match u32::from(code) {
            code if code == BPF_LD | BPF_W | BPF_ABS => {
                accumulator = match k {
                    0 => call as u32,
                    4 => AUDIT_ARCH_X86_64,
                    _ => return None,
                }
            }
            code if code == BPF_ALU | BPF_AND | BPF_K => accumulator &= k,
            code if code == BPF_JMP | BPF_JA => next += k as usize,
            code if code == BPF_JMP | BPF_JEQ | BPF_K => next += branch(accumulator == k),
            code if code == BPF_JMP | BPF_JGT | BPF_K => next += branch(accumulator > k),
            code if code == BPF_JMP | BPF_JGE | BPF_K => next += branch(accumulator >= k),
            code if code == BPF_JMP | BPF_JSET | BPF_K => next += branch(accumulator & k != 0),
            code if code == BPF_RET | BPF_K => return Some(k),
            code if code == BPF_RET | BPF_A => return Some(accumulator),
            _ => return None,
        }
    }
}
