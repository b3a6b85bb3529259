//! The instructions of one function, and the ways between them. They are named by their index.

use std::{collections::BTreeSet, iter, ops::Range};

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    Register,
};

pub(crate) struct Flow {
    pub(crate) addresses: Range<u64>,
    pub(crate) instructions: Vec<Instruction>,
    ways_in: Vec<u32>,
    /// What no direct way leads to, and so the targets of jump tables.
    orphans: Vec<usize>,
}

impl Flow {
    pub(crate) fn decode(address: u64, code: &[u8]) -> Self {
        let instructions =
            Vec::from_iter(Decoder::with_ip(64, code, address, DecoderOptions::NONE));
        let addresses = address..address.saturating_add(code.len() as u64);
        let mut flow = Self { addresses, instructions, ways_in: Vec::new(), orphans: Vec::new() };
        let mut ways_in = vec![0; flow.instructions.len()];
        for (index, instruction) in flow.instructions.iter().enumerate() {
            let is_padding = instruction.mnemonic() == Mnemonic::Nop && ways_in[index] == 0;
            if !is_padding {
                flow.successors(index).for_each(|next| ways_in[next] += 1);
            }
        }
        let is_orphan =
            |at: &usize| ways_in[*at] == 0 && flow.instructions[*at].mnemonic() != Mnemonic::Nop;
        flow.orphans = (1..ways_in.len()).filter(is_orphan).collect();
        Self { ways_in, ..flow }
    }

    pub(crate) fn index(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, Instruction::ip).ok()
    }

    pub(crate) fn address(&self, index: usize) -> u64 {
        self.instructions.get(index).map_or(self.addresses.end, Instruction::ip)
    }

    pub(crate) fn is_join(&self, index: usize) -> bool {
        self.ways_in[index] > 1
    }

    pub(crate) fn is_return(&self, index: usize) -> bool {
        self.instructions[index].flow_control() == FlowControl::Return
    }

    /// The target of a branch comes first.
    pub(crate) fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let instruction = &self.instructions[index];
        let target = self.index(instruction.near_branch_target());
        let next = Some(index + 1).filter(|next| *next < self.instructions.len());
        let (target, next, table) = match instruction.flow_control() {
            FlowControl::UnconditionalBranch => (target, None, &[][..]),
            FlowControl::ConditionalBranch => (target, next, &[][..]),
            FlowControl::IndirectBranch => (None, None, &self.orphans[..]),
            FlowControl::Return | FlowControl::Exception => (None, None, &[][..]),
            _ => (None, next, &[][..]),
        };
        target.into_iter().chain(next).chain(table.iter().copied())
    }

    /// From `index` up to and including the first instruction that has a choice.
    pub(crate) fn straight_from(&self, index: usize) -> impl Iterator<Item = usize> {
        let only_successor = |at: &usize| {
            let mut all = self.successors(*at);
            all.next().filter(|_| all.next().is_none())
        };
        iter::successors(Some(index), only_successor).take(self.instructions.len())
    }

    /// All that `from` leads to. An instruction that fails `passes` is included, but leads nowhere.
    pub(crate) fn reach(
        &self,
        from: impl IntoIterator<Item = usize>,
        passes: impl Fn(usize) -> bool,
    ) -> BTreeSet<usize> {
        let (mut reached, mut open) = (BTreeSet::new(), Vec::from_iter(from));
        while let Some(index) = open.pop() {
            if reached.insert(index) && passes(index) {
                open.extend(self.successors(index));
            }
        }
        reached
    }

    /// What has last written a register on the one way to `index`.
    pub(crate) fn writer(&self, index: usize, register: Register) -> Option<usize> {
        let is_plain = |at: &usize| {
            self.instructions[*at].flow_control() == FlowControl::Next && !self.is_join(at + 1)
        };
        (0..index).rev().take_while(is_plain).find(|at| writes(&self.instructions[*at], register))
    }
}

pub(crate) fn writes(instruction: &Instruction, register: Register) -> bool {
    InstructionInfoFactory::new().info(instruction).used_registers().iter().any(|used| {
        used.register().full_register() == register.full_register()
            && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
    })
}
