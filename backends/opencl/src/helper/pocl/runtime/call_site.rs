//! Where a driver calls a kernel's code for one block, and how to get that call's arguments back.
//!
//! The kernel keeps only the coordinates that it uses, but its caller still has them all.

use acctrace_helper::{Host, Triple};
use iced_x86::{Code, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::helper::pocl::{
    code::{Flow, writes},
    registers::{CALLEE_SAVED, Registers},
};

/// Of the function pointer in a `_cl_command_node`, which the basic driver calls through.
const IN_COMMAND: u64 = 8;
/// Of that pointer and the command in the pthread driver's `kernel_run_command`.
const IN_RUN: u64 = 32;
const COMMAND_IN_RUN: u64 = 24;

/// A register that outlives the call plus an offset, or the memory at that sum.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Source {
    register: Register,
    offset: u64,
    is_loaded: bool,
    is_narrow: bool,
}

impl Source {
    fn of(flow: &Flow, call: usize, argument: Register) -> Option<Self> {
        let copy = flow.writer(call, argument)?;
        let instruction = &flow.instructions[copy];
        let is_loaded = instruction.op_count() == 2 && instruction.op1_kind() == OpKind::Memory;
        let (register, mut offset) = match is_loaded {
            true => (instruction.memory_base(), instruction.memory_displacement64()),
            false => (instruction.op1_register().full_register(), 0),
        };
        let is_kept = CALLEE_SAVED.contains(&register) || register == Register::RSP;
        let is_copy =
            instruction.mnemonic() == Mnemonic::Mov && instruction.memory_index() == Register::None;
        for later in &flow.instructions[copy + 1..call] {
            if later.op0_kind() == OpKind::Memory && is_loaded {
                return None;
            } else if writes(later, register) {
                offset = offset.wrapping_sub(added_by(later)?);
            }
        }
        let is_narrow = instruction.op0_register().size() == 4;
        (is_kept && is_copy).then_some(Self { register, offset, is_loaded, is_narrow })
    }

    fn value(&self, host: &Host, caller: &Registers) -> Option<u64> {
        let sum = caller.get(self.register)?.wrapping_add(self.offset);
        let value = if self.is_loaded { host.word(sum).ok()? } else { sum };
        Some(if self.is_narrow { (value as u32).into() } else { value })
    }
}

fn added_by(instruction: &Instruction) -> Option<u64> {
    match instruction.code() {
        Code::Add_rm64_imm8 | Code::Add_rm32_imm8 => Some(instruction.immediate(1)),
        Code::Inc_rm64 | Code::Inc_rm32 => Some(1),
        _ => None,
    }
}

pub(crate) struct CallSite {
    pub(super) return_address: u64,
    holder: Register,
    offset: u64,
    arguments: Source,
    block: [Source; 3],
}

impl CallSite {
    pub(super) fn all_in(flow: &Flow) -> Vec<Self> {
        let describe = |(at, call): (usize, &Instruction)| {
            let (holder, offset) = (call.memory_base(), call.memory_displacement64());
            let is_likely = call.flow_control() == FlowControl::IndirectCall
                && CALLEE_SAVED.contains(&holder)
                && [IN_COMMAND, IN_RUN].contains(&offset);
            is_likely.then_some(())?;
            let source = |register| Source::of(flow, at, register);
            let block = [source(Register::RDX)?, source(Register::RCX)?, source(Register::R8)?];
            let arguments = source(Register::RDI)?;
            Some(Self { return_address: call.next_ip(), holder, offset, arguments, block })
        };
        flow.instructions.iter().enumerate().filter_map(describe).collect()
    }

    pub(crate) fn block(&self, host: &Host, caller: &Registers) -> Option<Triple> {
        let [x, y, z] = self.block.map(|source| source.value(host, caller));
        Some([x?, y?, z?])
    }

    /// The address of an array with a pointer to each argument.
    pub(crate) fn arguments(&self, host: &Host, caller: &Registers) -> Option<u64> {
        self.arguments.value(host, caller)
    }

    pub(crate) fn command(&self, host: &Host, caller: &Registers) -> Option<u64> {
        let holder = caller.get(self.holder)?;
        match self.offset {
            IN_RUN => host.word(holder.wrapping_add(COMMAND_IN_RUN)).ok(),
            _ => Some(holder),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mov rdx, r15; mov r8, r12; mov rcx, rbx; mov rdi, rbp`, the change, `call [r14 + 8]`.
    fn sites(change: &[u8]) -> Vec<CallSite> {
        let copies = [0x4c, 0x89, 0xfa, 0x4d, 0x89, 0xe0, 0x48, 0x89, 0xd9, 0x48, 0x89, 0xef];
        CallSite::all_in(&Flow::decode(0, &[&copies, change, &[0x41, 0xff, 0x56, 8]].concat()))
    }

    #[test]
    fn a_counter_that_moves_on_before_the_call_is_taken_back() {
        let add_1_to_r15 = [0x49, 0x83, 0xc7, 1];
        let x = sites(&add_1_to_r15)[0].block[0];
        assert_eq!((x.register, x.offset as i64, x.is_loaded), (Register::R15, -1, false));
    }

    #[test]
    fn a_call_whose_argument_is_lost_is_not_understood() {
        let clear_r15 = [0x4d, 0x31, 0xff];
        assert!(sites(&clear_r15).is_empty());
    }
}
