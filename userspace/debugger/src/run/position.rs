//! Where in the source a thread is, as far as stepping cares.

use std::ops::Range;

use acctrace_model::target::Frame;
use acctrace_symbols::{Activation, AddressSpace, StackFrame};

use super::Goal;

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

    /// In the caller that a return has come back to. Any line that starts next ends a step.
    pub(super) fn after_return(space: &AddressSpace, address: u64, cfa: Option<u64>) -> Self {
        let call = StackFrame { address, lookup_address: address.wrapping_sub(1) };
        let mut position = Self::at(space, call, cfa);
        position.chain.last_mut().into_iter().for_each(|frame| frame.line = None);
        position
    }

    /// A step that began here has come to `now`, in the same frame. Either it has arrived, and so
    /// many inlined functions count as not yet entered, or it is to go on through that range.
    pub(super) fn progress(
        &mut self,
        goal: Goal,
        space: &AddressSpace,
        address: u64,
        now: Self,
    ) -> Result<usize, Range<u64>> {
        let Some(span) = space.line_at(address) else { return Ok(0) };
        let shared = now.shared_with(self);
        let (inlined, is_within) = (now.chain.len() - shared, shared == self.chain.len());
        let is_same_line = is_within && same_line(&now.chain[shared - 1], &self.chain[shared - 1]);
        let (has_line, is_at_start) = (span.line != 0, address == span.addresses.start);
        let is_stop = has_line && is_at_start && span.is_statement;
        match goal {
            Goal::Finish if !is_within => return Ok(inlined),
            Goal::Finish => {}
            Goal::Line { into: true } if is_same_line && inlined > 0 && has_line => {
                return Ok(inlined - 1);
            }
            _ if is_same_line => {}
            _ if is_stop => return Ok(inlined),
            // In the middle of a line, that line is the one to finish.
            _ if has_line && !is_at_start && inlined == 0 => *self = now,
            _ => {}
        }
        Err(span.addresses)
    }

    /// How many of the chain's functions are the same calls in both, the outermost at least.
    pub(super) fn shared_with(&self, other: &Self) -> usize {
        let calls = self.chain.windows(2).zip(other.chain.windows(2));
        1 + calls
            .take_while(|(a, b)| same_line(&a[0], &b[0]) && a[1].function == b[1].function)
            .count()
    }
}

fn same_line(one: &Frame, other: &Frame) -> bool {
    (one.line, &one.file) == (other.line, &other.file)
}
