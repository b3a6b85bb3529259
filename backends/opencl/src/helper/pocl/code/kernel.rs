//! What run control asks about the function of an unoptimised kernel.

use std::{collections::VecDeque, ops::Range};

use super::{
    dwarf::Statement,
    flow::Flow,
    regions::{Part, Region, Regions},
};

pub(crate) struct KernelFunction {
    pub(crate) flow: Flow,
    pub(crate) regions: Regions,
    /// In order of address. There are none without debug information.
    pub(super) statements: Vec<Statement>,
}

impl KernelFunction {
    pub(crate) fn part_at(&self, address: u64) -> Option<Part> {
        self.flow.index(address).map(|at| self.regions.parts[at])
    }

    pub(crate) fn region(&self, index: usize) -> &Region {
        &self.regions.all[index]
    }

    pub(crate) fn starts(&self) -> impl Iterator<Item = u64> {
        self.regions.all.iter().map(|region| region.start)
    }

    /// The part of `range` around `pc` that cannot be left for another work-item's turn.
    pub(crate) fn within_turn(&self, pc: u64, range: &Range<u64>) -> Range<u64> {
        let Some(index) = self.flow.index(pc) else { return range.clone() };
        let parts = &self.regions.parts;
        let differs = |at: &usize| parts[*at] != parts[index];
        let first = (0..index).rfind(differs).map_or(0, |before| before + 1);
        let end = (index..parts.len()).find(differs).unwrap_or(parts.len());
        range.start.max(self.flow.address(first))..range.end.min(self.flow.address(end))
    }

    /// Whether one turn may pass there more than once.
    pub(crate) fn repeats(&self, address: u64) -> bool {
        self.flow.index(address).is_none_or(|index| {
            let in_turn = |at| self.regions.is_in_turn(at);
            self.flow.reach(self.flow.successors(index), in_turn).contains(&index)
        })
    }

    /// Where work-item 0 has its arguments, and has done nothing else.
    pub(crate) fn first_statement(&self) -> Option<u64> {
        let (mut seen, mut open) = (vec![false; self.flow.instructions.len()], VecDeque::from([0]));
        while let Some(index) = open.pop_front() {
            if self.statement_at(self.flow.address(index)).is_some() {
                return Some(self.flow.address(index));
            }
            let unseen = |next: &usize| !std::mem::replace(&mut seen[*next], true);
            open.extend(self.flow.successors(index).filter(unseen));
        }
        None
    }

    fn statement_at(&self, address: u64) -> Option<&Statement> {
        let found = self.statements.binary_search_by_key(&address, |each| each.address);
        found.ok().map(|at| &self.statements[at])
    }

    /// The address and its like in the copies that PoCL has made for other work-items and ways.
    pub(crate) fn copies_of(&self, address: u64) -> Vec<u64> {
        let Some(original) = self.statement_at(address) else { return vec![address] };
        let is_copy = |at| {
            self.statement_at(self.flow.address(at)).is_some_and(|it| it.source == original.source)
        };
        // One expression may return to its column, so only the first on each way counts.
        let starts = self.starts().filter_map(|start| self.flow.index(start));
        let reached = self.flow.reach(starts, |at| self.regions.is_in_turn(at) && !is_copy(at));
        let firsts = reached.into_iter().filter(|at| is_copy(*at));
        let copies = Vec::from_iter(firsts.map(|at| self.flow.address(at)));
        if copies.contains(&address) { copies } else { vec![address] }
    }
}
