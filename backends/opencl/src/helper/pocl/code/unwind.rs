//! Finds a function's caller from its instructions. Optimised kernels have no unwind tables.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::flow::{Flow, writes};
use crate::helper::pocl::registers::{CALLEE_SAVED, Registers};

/// Before an instruction. All numbers are distances below the canonical frame address.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    stack_pointer: Option<u64>,
    frame_pointer: Option<u64>,
    saved: [Option<u32>; CALLEE_SAVED.len()],
}

impl Layout {
    pub(crate) const AT_ENTRY: Self =
        Self { stack_pointer: Some(8), frame_pointer: None, saved: [None; _] };

    /// One for each instruction that can be reached.
    pub(crate) fn all_of(flow: &Flow) -> Vec<Option<Self>> {
        let (mut layouts, mut open) =
            (vec![None; flow.instructions.len()], vec![(0, Self::AT_ENTRY)]);
        while let Some((index, layout)) = open.pop() {
            if let Some(unknown @ None) = layouts.get_mut(index) {
                *unknown = Some(layout);
                let after = layout.after(&flow.instructions[index]);
                open.extend(flow.successors(index).map(|next| (next, after)));
            }
        }
        layouts
    }

    fn after(mut self, instruction: &Instruction) -> Self {
        use {Mnemonic::*, Register::*};
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        let saved = CALLEE_SAVED.iter().position(|each| *each == to);
        let is_constant = instruction.op_count() == 2
            && matches!(instruction.op1_kind(), OpKind::Immediate8to64 | OpKind::Immediate32to64);
        let lower = |distance: Option<u64>, by: u64| distance.map(|old| old.wrapping_add(by));
        match instruction.mnemonic() {
            Push => {
                self.stack_pointer = lower(self.stack_pointer, 8);
                if let Some(saved) = saved.map(|at| &mut self.saved[at]) {
                    *saved = saved.or(self.stack_pointer.map(|distance| distance as u32));
                }
            }
            Pop => {
                if let Some(saved) = saved.map(|at| &mut self.saved[at]) {
                    saved.take_if(|distance| self.stack_pointer == Some((*distance).into()));
                }
                self.stack_pointer = lower(self.stack_pointer, 8u64.wrapping_neg());
                self.frame_pointer.take_if(|_| to == RBP);
            }
            Sub if to == RSP && is_constant => {
                self.stack_pointer = lower(self.stack_pointer, instruction.immediate(1));
            }
            Add if to == RSP && is_constant => {
                self.stack_pointer =
                    lower(self.stack_pointer, instruction.immediate(1).wrapping_neg());
            }
            Mov if (to, from) == (RBP, RSP) => self.frame_pointer = self.stack_pointer,
            Mov if (to, from) == (RSP, RBP) => self.stack_pointer = self.frame_pointer,
            Lea if to == RSP && instruction.memory_base() == RBP => {
                let offset = instruction.memory_displacement64();
                self.stack_pointer = lower(self.frame_pointer, offset.wrapping_neg());
            }
            _ if to == RSP && writes(instruction, RSP) => self.stack_pointer = Option::None,
            _ if to.full_register() == RBP && writes(instruction, RBP) => {
                self.frame_pointer = Option::None;
            }
            _ => {}
        }
        self
    }

    pub(crate) fn frame_address(&self, registers: &Registers) -> Option<u64> {
        let above =
            |register, distance: Option<u64>| registers.get(register)?.checked_add(distance?);
        above(Register::RBP, self.frame_pointer).or(above(Register::RSP, self.stack_pointer))
    }

    /// How many bytes below the frame address `caller` reads.
    pub(crate) fn saved_bytes(&self) -> u64 {
        self.saved.into_iter().flatten().max().unwrap_or(8).into()
    }

    /// `top` is the stack up to the frame address.
    pub(crate) fn caller(&self, registers: &Registers, top: &[u8]) -> Option<Registers> {
        let below = |distance: u32| {
            let bytes = top.get(top.len().checked_sub(distance as usize)?..)?;
            bytes.first_chunk().copied().map(u64::from_le_bytes)
        };
        let mut caller = Registers::default();
        for (register, saved) in CALLEE_SAVED.into_iter().zip(self.saved) {
            caller.set(register, saved.map_or(registers.get(register), below));
        }
        caller.set(Register::RSP, self.frame_address(registers));
        caller.set(Register::RIP, Some(below(8)?));
        Some(caller)
    }
}
