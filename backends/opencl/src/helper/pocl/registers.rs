//! The general registers of one frame.

use acctrace_helper::{FrameRegister, HostFrame};
use iced_x86::Register::{self, *};

pub(crate) const CALLEE_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];
const BY_DWARF_NUMBER: [Register; 17] =
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP];

#[derive(Clone, Copy, Default)]
pub(crate) struct Registers([Option<u64>; BY_DWARF_NUMBER.len()]);

fn number(register: Register) -> Option<usize> {
    BY_DWARF_NUMBER.iter().position(|each| *each == register)
}

impl Registers {
    pub(crate) fn get(&self, register: Register) -> Option<u64> {
        self.0[number(register)?]
    }

    pub(crate) fn set(&mut self, register: Register, value: Option<u64>) {
        number(register).inspect(|at| self.0[*at] = value);
    }

    pub(crate) fn pc(&self) -> u64 {
        self.get(RIP).unwrap_or_default()
    }

    /// `are_live` says that the thread's own registers hold them now.
    pub(crate) fn listed(&self, are_live: bool) -> Vec<FrameRegister> {
        let describe = |(number, (register, value)): (u64, (Register, Option<u64>))| {
            let name = are_live.then(|| format!("{register:?}").to_lowercase());
            Some(FrameRegister { number, value: value?, name })
        };
        (0..).zip(BY_DWARF_NUMBER.into_iter().zip(self.0)).filter_map(describe).collect()
    }
}

impl From<&HostFrame> for Registers {
    fn from(frame: &HostFrame) -> Self {
        let mut registers = Self(std::array::from_fn(|at| *frame.registers.get(at)?));
        registers.set(RIP, Some(frame.pc));
        registers
    }
}
