//! Lets a thread that waits in a system call make a call: its frame leads back into the wait.

use acctrace_symbols::Process;

use crate::Registers;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const MOV_EAX: u8 = 0xb8;
/// The calls that the kernel goes on with through `restart_syscall`.
const TIMED: [i64; 4] =
    [libc::SYS_poll, libc::SYS_nanosleep, libc::SYS_clock_nanosleep, libc::SYS_futex];

/// The registers with which the thread makes its system call again. A relative timeout starts
/// anew, since `rt_sigreturn` makes the kernel forget what was left of it.
pub(super) fn rewound(tid: u32, registers: Registers) -> Option<Registers> {
    let mut code = [0; 7];
    Process(tid).read_memory(registers.rip.wrapping_sub(7), &mut code).then_some(())?;
    let rax = number_of(registers.orig_rax, code)?;
    Some(Registers { rax, rip: registers.rip - 2, orig_rax: u64::MAX, ..registers })
}

/// `code` ends where the call returns to. After an earlier stop only that has the call's number.
fn number_of(current: u64, code: [u8; 7]) -> Option<u64> {
    match code {
        _ if !code.ends_with(&SYSCALL) => None,
        _ if current != libc::SYS_restart_syscall as u64 => Some(current),
        [MOV_EAX, number, 0, 0, 0, ..] if TIMED.contains(&number.into()) => Some(number.into()),
        _ => None,
    }
}
