//! What a stop would do to the system call that a thread sleeps in.

use acctrace_symbols::Process;

/// Calls that fail with EINTR when a thread is stopped in them, though no handler ran.
/// Those on sockets do so only when the socket has a timeout.
const FAIL_WHEN_STOPPED: [i64; 21] = [
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_io_getevents,
    libc::SYS_io_uring_enter,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_connect,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
];

pub(crate) fn fails_when_stopped(number: i64) -> bool {
    FAIL_WHEN_STOPPED.contains(&number)
}

/// The call that a thread sleeps in, read without disturbing it.
#[derive(Debug, Clone, Copy)]
pub struct BlockedCall {
    number: i64,
    arguments: [u64; 6],
    pub stack_pointer: u64,
    pub program_counter: u64,
}

impl BlockedCall {
    pub fn of(tid: u32) -> Option<Self> {
        let text = Process(tid).read_line("syscall").ok()?;
        let mut fields = text.split_whitespace();
        let number = fields.next()?.parse().ok()?;
        let words: Option<Vec<u64>> =
            fields.map(|field| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok()).collect();
        let [arguments @ .., stack_pointer, program_counter]: [u64; 8] = words?.try_into().ok()?;
        Some(Self { number, arguments, stack_pointer, program_counter })
    }

    pub(crate) fn bears_child(&self) -> bool {
        [libc::SYS_vfork, libc::SYS_clone, libc::SYS_clone3].contains(&self.number)
    }

    pub(crate) fn is_futex(&self) -> bool {
        self.number == libc::SYS_futex
    }

    /// Whether a stop would make the call return with only a part of its bytes moved.
    pub(crate) fn would_be_cut_short(&self) -> bool {
        let waits_for_all = |flags: usize| self.arguments[flags] & libc::MSG_WAITALL as u64 != 0;
        match self.number {
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendfile => true,
            libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => true,
            libc::SYS_recvfrom => waits_for_all(3),
            libc::SYS_recvmsg => waits_for_all(2),
            _ => false,
        }
    }
}
