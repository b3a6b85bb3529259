//! Where in the source a thread is, as far as stepping cares.

use acctrace_model::target::Frame;
use acctrace_symbols::{Activation, AddressSpace, StackFrame};

#[derive(Clone, Default)]
pub(super) struct Position {
    pub(super) cfa: Option<u64>,
    /// Of the function that has the frame.
    pub(super) entry: Option<u64>,
    /// That function, then those inlined into it, each with the line that it has reached.
    pub(super) chain: Vec<Frame>,
}

impl Position {
    pub(super) fn of(space: &AddressSpace, activation: &Activation) -> Self {
        let mut position = Self::at(space, activation.at, activation.cfa);
        position
            .chain
            .truncate(position.chain.len().saturating_sub(activation.inline_index).max(1));
        position
    }

    pub(super) fn at(space: &AddressSpace, frame: StackFrame, cfa: Option<u64>) -> Self {
        let entry = space.function_at(frame.lookup_address).map(|function| function.entry);
        Self { cfa, entry, chain: space.frames_at(frame).into_iter().rev().collect() }
    }

    pub(super) fn has_line(&self) -> bool {
        self.chain.last().is_some_and(|frame| frame.file.is_some())
    }

    pub(super) fn forget_line(&mut self) {
        self.chain.last_mut().into_iter().for_each(|frame| frame.line = None);
    }

    /// How many of the chain's functions are the same calls in both, the outermost at least.
    pub(super) fn shared_with(&self, other: &Self) -> usize {
        let calls = self.chain.windows(2).zip(other.chain.windows(2));
        1 + calls
            .take_while(|(a, b)| same_line(&a[0], &b[0]) && a[1].function == b[1].function)
            .count()
    }
}

pub(super) fn same_line(one: &Frame, other: &Frame) -> bool {
    (one.line, &one.file) == (other.line, &other.file)
}
