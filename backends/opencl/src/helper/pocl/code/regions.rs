//! Which instructions of a kernel run on behalf of one work-item.
//!
//! PoCL cuts a kernel at its barriers into regions, and runs each for one work-item after another.
//! A turn lasts from the start of a region until a counter is written. In between, the counters
//! name nobody.

use std::collections::BTreeSet;

use acctrace_helper::Triple;

use super::{
    counters::{Counters, Slot},
    flow::Flow,
};

#[derive(Default)]
pub(crate) struct Region {
    pub(crate) start: u64,
    /// Its last instruction.
    pub(crate) end: u64,
    pub(crate) is_first: bool,
    /// The starts at which a work-item may get its next turn.
    pub(crate) next: Vec<u64>,
    pub(crate) may_be_last: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Prologue,
    /// An index of `Regions::all`.
    Turn(usize),
    Between,
    Epilogue,
}

pub(crate) struct Regions {
    pub(crate) counters: [Option<Slot>; 3],
    pub(crate) all: Vec<Region>,
    /// By instruction.
    pub(crate) parts: Vec<Part>,
    /// The instructions of turns that only prepare the next one.
    pub(crate) closing: BTreeSet<usize>,
}

impl Regions {
    /// A group of one has no loops.
    pub(super) fn single(flow: &Flow) -> Self {
        let (start, end) = (flow.addresses.start, flow.addresses.start);
        let whole = Region { start, end, is_first: true, next: Vec::new(), may_be_last: true };
        let parts = vec![Part::Turn(0); flow.instructions.len()];
        Self { counters: [None; 3], all: vec![whole], parts, closing: BTreeSet::new() }
    }

    pub(super) fn find(flow: &Flow, size: Option<Triple>) -> Option<Self> {
        let counters = Counters::find(flow, size)?;
        let peeled = counters.peeled_starts(flow);
        let starts =
            BTreeSet::from_iter(counters.innermost().map(|it| it.head).chain(peeled.clone()));
        let counts = |at: usize| counters.are_written_by(&flow.instructions[at]);
        let until_turns = |from: Vec<usize>| flow.reach(from, |at| !starts.contains(&at));
        let bodies = Vec::from_iter(starts.iter().map(|at| flow.reach([*at], |at| !counts(at))));
        let ends =
            |body: &BTreeSet<usize>| Vec::from_iter(body.iter().copied().filter(|at| counts(*at)));
        let after_ends = bodies.iter().flat_map(ends).flat_map(|at| flow.successors(at));
        let (prologue, between) = (until_turns(vec![0]), until_turns(after_ends.collect()));

        let mut parts = vec![Part::Between; flow.instructions.len()];
        for (region, body) in bodies.iter().enumerate() {
            body.iter().for_each(|at| parts[*at] = Part::Turn(region));
        }
        prologue.difference(&starts).for_each(|at| parts[*at] = Part::Prologue);
        for at in between.difference(&starts) {
            let is_final = flow.straight_from(*at).take_while(|at| !starts.contains(at));
            let is_final = is_final.last().is_some_and(|last| flow.is_return(last));
            parts[*at] = if is_final { Part::Epilogue } else { Part::Between };
        }

        // The loops in which the other work-items follow a peeled one. Any other is its own.
        let loops_of = |start: usize| match starts.iter().zip(&bodies).find(|it| *it.0 == start) {
            Some((_, body)) if peeled.contains(&start) => {
                let is_latch = |at| counters.latches.iter().any(|latch| latch.store == at);
                &flow.reach(ends(body), |at| !starts.contains(&at) && !is_latch(at)) & &starts
            }
            _ => BTreeSet::from([start]),
        };
        let with_loops = |reached: &BTreeSet<usize>| {
            let own = reached & &starts;
            BTreeSet::from_iter(own.iter().flat_map(|at| loops_of(*at)).chain(own.clone()))
        };
        let outermost_exit = |mut exit: usize| {
            for _ in 1..counters.slots.iter().flatten().count() {
                let store = flow.straight_from(exit).find(|at| counts(*at));
                let outer = counters.latches.iter().find(|latch| Some(latch.store) == store);
                exit = outer.map_or(exit, |latch| latch.exit);
            }
            exit
        };
        let first = with_loops(&prologue);
        let describe = |start: &usize| {
            let loops = loops_of(*start);
            let latches =
                Vec::from_iter(counters.innermost().filter(|it| loops.contains(&it.head)));
            let beyond = until_turns(latches.iter().map(|it| outermost_exit(it.exit)).collect());
            Region {
                start: flow.address(*start),
                end: flow.address(latches.first().map_or(*start, |latch| latch.store)),
                is_first: first.contains(start),
                next: with_loops(&beyond).into_iter().map(|at| flow.address(at)).collect(),
                may_be_last: beyond.iter().any(|at| flow.is_return(*at)),
            }
        };
        let closing = (counters.innermost().flat_map(|latch| latch.load..=latch.store))
            .chain(bodies.iter().flat_map(ends))
            .collect();
        let all = starts.iter().map(describe).collect();
        Some(Self { counters: counters.slots, all, parts, closing })
    }

    pub(crate) fn is_in_turn(&self, index: usize) -> bool {
        matches!(self.parts.get(index), Some(Part::Turn(_)))
    }
}
