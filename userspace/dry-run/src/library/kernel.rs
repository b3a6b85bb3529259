//! The few system calls whose outcome is known without making them.

use iced_x86::Register;

use crate::{DryRunError, Result, cpu::Machine, value::Value};

impl Machine<'_> {
    pub(crate) fn system_call(&mut self) -> Result<()> {
        let number = self.registers.get(Register::EAX).number()?;
        let result = match number as libc::c_long {
            libc::SYS_getpid => self.thread.ids()?.pid,
            libc::SYS_gettid => self.thread.ids()?.tid,
            libc::SYS_sched_yield | libc::SYS_nanosleep | libc::SYS_clock_nanosleep => {
                return Err(DryRunError::Locked);
            }
            libc::SYS_futex => {
                match self.registers.get(Register::ESI).number()? as i32 & libc::FUTEX_CMD_MASK {
                    libc::FUTEX_WAKE => 0,
                    libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET => return Err(DryRunError::Locked),
                    _ => return Err(DryRunError::SystemCall(number)),
                }
            }
            _ => return Err(DryRunError::SystemCall(number)),
        };
        self.registers.set(Register::RAX, result.into());
        self.registers.set(Register::RCX, Value::UNDEFINED);
        self.registers.set(Register::R11, Value::UNDEFINED);
        Ok(())
    }
}
