//! A thread's general registers.

use acctrace_model::target::Register;
use serde::{Deserialize, Serialize};

/// The kernel's codes for a system call that is to start again.
const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;

macro_rules! registers {
    (layout: $($field:ident)*; shown: $($shown:ident)*) => {
        /// Laid out as the kernel's `user_regs_struct`.
        #[repr(C)]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Registers {
            $(pub $field: u64,)*
        }

        impl Registers {
            /// In gdb's order.
            pub fn named(&self) -> Vec<Register> {
                vec![$(Register { name: stringify!($shown), value: self.$shown }),*]
            }

            pub fn by_name(&mut self, name: &str) -> Option<&mut u64> {
                match name {
                    $(stringify!($shown) => Some(&mut self.$shown),)*
                    _ => None,
                }
            }
        }
    };
}

registers! {
    layout: r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss
            fs_base gs_base ds es fs gs;
    shown: rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip eflags cs ss ds es fs gs
           fs_base gs_base
}

const _: () = assert!(size_of::<Registers>() == size_of::<libc::user_regs_struct>());

impl Registers {
    /// If so, the instruction at `rip` is not the next one to run.
    pub fn is_in_system_call(&self) -> bool {
        let result = self.rax as i64;
        self.orig_rax as i64 >= 0
            && (RESTARTS.contains(&result) || result == -i64::from(libc::ENOSYS))
    }
}
