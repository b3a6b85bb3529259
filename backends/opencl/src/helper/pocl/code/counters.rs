//! Finds the counters of the work-item loops, which no debug information describes.
//!
//! Unoptimised, each is a stack slot, and each loop ends in `load, add 1, store, compare, branch`.
//! Code that differs from that in any way has no counters, so no wrong work-item is ever named.

use acctrace_helper::Triple;
use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};

use super::flow::Flow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) base: Register,
    pub(crate) offset: u64,
}

impl Slot {
    fn of(instruction: &Instruction) -> Option<Self> {
        let (base, offset) = (instruction.memory_base(), instruction.memory_displacement64());
        let is_in_frame = matches!(base, Register::RSP | Register::RBP | Register::RBX);
        (is_in_frame && instruction.memory_index() == Register::None)
            .then_some(Self { base, offset })
    }

    pub(super) fn stored_by(instruction: &Instruction) -> Option<Self> {
        let is_store = matches!(instruction.code(), Code::Mov_rm64_r64 | Code::Mov_rm64_imm32);
        Self::of(instruction).filter(|_| is_store)
    }

    fn loaded_by(instruction: &Instruction) -> Option<Self> {
        Self::of(instruction).filter(|_| instruction.code() == Code::Mov_r64_rm64)
    }

    fn is_set(self, instruction: &Instruction, value: u64) -> bool {
        Self::stored_by(instruction) == Some(self) && constant(instruction) == Some(value)
    }
}

fn constant(instruction: &Instruction) -> Option<u64> {
    let is_constant = instruction.op_count() == 2
        && matches!(instruction.op1_kind(), OpKind::Immediate8to64 | OpKind::Immediate32to64);
    is_constant.then(|| instruction.immediate(1))
}

/// The end of one loop.
pub(super) struct Latch {
    pub(super) slot: Slot,
    pub(super) load: usize,
    pub(super) store: usize,
    pub(super) head: usize,
    pub(super) exit: usize,
    bound: Option<u64>,
}

impl Latch {
    fn at(flow: &Flow, store: usize) -> Option<Self> {
        let all = &flow.instructions;
        let (slot, register) = (Slot::stored_by(&all[store])?, all[store].op1_register());
        let add = flow.writer(store, register).filter(|at| match all[*at].mnemonic() {
            Mnemonic::Add => constant(&all[*at]) == Some(1),
            other => other == Mnemonic::Inc,
        })?;
        let load =
            flow.writer(add, register).filter(|at| Slot::loaded_by(&all[*at]) == Some(slot))?;
        let branch = flow.straight_from(store).last()?;
        let compare = all.get(store..branch)?.iter().rfind(|it| it.mnemonic() == Mnemonic::Cmp)?;
        let [taken, not_taken] = Vec::from_iter(flow.successors(branch)).try_into().ok()?;
        let (again, exit, slack) = match all[branch].mnemonic() {
            Mnemonic::Jb => (taken, not_taken, 0),
            Mnemonic::Jbe => (taken, not_taken, 1),
            Mnemonic::Jae => (not_taken, taken, 0),
            Mnemonic::Ja => (not_taken, taken, 1),
            _ => return None,
        };
        let head = flow.straight_from(again).find(|at| flow.is_join(*at))?;
        let bound = constant(compare).map(|bound| bound.wrapping_add(slack));
        Some(Self { slot, load, store, head, exit, bound })
    }
}

pub(super) struct Counters {
    /// By dimension. One of size 1 has no loop.
    pub(super) slots: [Option<Slot>; 3],
    pub(super) latches: Vec<Latch>,
}

impl Counters {
    /// `size` is the block's, if the code was built for one.
    pub(super) fn find(flow: &Flow, size: Option<Triple>) -> Option<Self> {
        let all = &flow.instructions;
        let prologue = Vec::from_iter(flow.straight_from(0).take_while(|at| !flow.is_join(*at)));
        let is_cleared = |it: &Latch| prologue.iter().any(|at| it.slot.is_set(&all[*at], 0));
        let latches =
            Vec::from_iter((0..all.len()).filter_map(|at| Latch::at(flow, at)).filter(is_cleared));
        let is_counter = |slot: &Slot| latches.iter().any(|latch| latch.slot == *slot);
        // After a loop, either the loop around it counts on, or a new nest begins with a zero.
        let outer = |latch: &Latch| {
            let stores = |at: &usize| Slot::stored_by(&all[*at]).filter(is_counter).is_some();
            let store = flow.straight_from(latch.exit).find(stores)?;
            latches.iter().find(|each| each.store == store).map(|each| each.slot)
        };
        let nesting = Vec::from_iter(latches.iter().map(outer));
        let mut next = latches.iter().map(|it| it.slot).find(|it| !nesting.contains(&Some(*it)));
        let mut slots = [None; 3];
        for axis in (0..3).filter(|axis| size.is_none_or(|size| size[*axis] > 1)) {
            let (slot, bound) = (next?, size.map(|size| size[axis]));
            let mut loops = latches.iter().zip(&nesting).filter(|each| each.0.slot == slot);
            (slots[axis], next) = (Some(slot), *loops.clone().next()?.1);
            loops.all(|(latch, outer)| latch.bound == bound && *outer == next).then_some(())?;
        }
        let is_complete = next.is_none() && latches.iter().all(|it| slots.contains(&Some(it.slot)));
        is_complete.then_some(Self { slots, latches })
    }

    pub(super) fn are_written_by(&self, instruction: &Instruction) -> bool {
        Slot::stored_by(instruction).is_some_and(|slot| self.slots.contains(&Some(slot)))
    }

    pub(super) fn innermost(&self) -> impl Iterator<Item = &Latch> {
        let slot = self.slots.into_iter().flatten().next();
        self.latches.iter().filter(move |latch| Some(latch.slot) == slot)
    }

    /// Where a barrier is under a condition, work-item 0 runs a copy of its own to choose the way.
    /// Before that, a slot from which the loop over the others will start is set to 1.
    pub(super) fn peeled_starts(&self, flow: &Flow) -> Vec<usize> {
        let all = &flow.instructions;
        let copied_from = |at: usize| {
            Slot::stored_by(&all[at]).filter(|slot| Some(*slot) == self.slots[0])?;
            Slot::loaded_by(&all[flow.writer(at, all[at].op1_register())?])
        };
        let Some(first) = (0..all.len()).find_map(copied_from) else { return Vec::new() };
        let start_after = |set: usize| {
            let mut left = Vec::from_iter(self.slots.into_iter().flatten());
            let mut way = flow.straight_from(set);
            way.find(|at| {
                left.retain(|slot| !slot.is_set(&all[*at], 0));
                left.is_empty()
            })?;
            let start = way.next()?;
            let mut stores = all[start..].iter().take_while(|it| Slot::stored_by(it).is_some());
            (!stores.any(|again| first.is_set(again, 1))).then_some(start)
        };
        (0..all.len()).filter(|at| first.is_set(&all[*at], 1)).filter_map(start_after).collect()
    }
}
