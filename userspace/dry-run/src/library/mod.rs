//! Functions of the C and C++ libraries that are done here and not interpreted, because the real
//! ones use the widest vectors of the processor, the process's heap, or the kernel.

mod clock;
mod heap;
mod kernel;
mod locks;
mod strings;

use crate::{DryRunError, Result, cpu::Machine, value::Value};

pub(crate) type Native = fn(&mut Machine<'_>) -> Result<u64>;

pub(crate) fn native(name: &str) -> Option<Native> {
    let groups = [strings::native, heap::native, locks::native, clock::native, ending];
    groups.iter().find_map(|group| group(name))
}

fn ending(name: &str) -> Option<Native> {
    Some(match name {
        "abort" | "__assert_fail" | "__stack_chk_fail" | "__chk_fail" | "_ZSt9terminatev" => {
            |_| Err(DryRunError::Crash)
        }
        "__cxa_throw" => |_| Err(DryRunError::UnsupportedFunction("__cxa_throw".into())),
        _ => return None,
    })
}

impl Machine<'_> {
    /// Regions may overlap.
    fn copy(&mut self, to: u64, from: u64, bytes: u64) -> Result<()> {
        let chunks = bytes.div_ceil(16);
        let backwards = to.wrapping_sub(from) < bytes;
        (0..chunks).try_for_each(|index| {
            self.spend_step()?;
            let offset = 16 * if backwards { chunks - 1 - index } else { index };
            let length = (bytes - offset).min(16) as usize;
            let value = self.memory.load(from.wrapping_add(offset), length)?;
            self.memory.store(to.wrapping_add(offset), length, value)
        })
    }

    fn fill(&mut self, to: u64, byte: u8, bytes: u64) -> Result<()> {
        let value = Value::known(u128::from_le_bytes([byte; 16]));
        (0..bytes).step_by(16).try_for_each(|offset| {
            self.spend_step()?;
            self.memory.store(to.wrapping_add(offset), (bytes - offset).min(16) as usize, value)
        })
    }
}
