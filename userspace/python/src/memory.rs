//! Fields and linked lists in the interpreter's memory.

use std::collections::HashSet;

use acctrace_symbols::Machine;

use crate::Problem;

#[derive(Clone, Copy)]
pub(crate) struct Memory<'a>(pub(crate) &'a dyn Machine);

impl Memory<'_> {
    pub(crate) fn word(self, base: u64, offset: u64) -> Result<u64, Problem> {
        self.array(base, offset).map(u64::from_le_bytes)
    }

    pub(crate) fn int(self, base: u64, offset: u64) -> Result<i32, Problem> {
        self.array(base, offset).map(i32::from_le_bytes)
    }

    pub(crate) fn byte(self, base: u64, offset: u64) -> Result<u8, Problem> {
        self.array(base, offset).map(u8::from_le_bytes)
    }

    pub(crate) fn array<const N: usize>(self, base: u64, offset: u64) -> Result<[u8; N], Problem> {
        let mut bytes = [0; N];
        self.fill(base, offset, &mut bytes).map(|()| bytes)
    }

    pub(crate) fn bytes(self, base: u64, offset: u64, length: u64) -> Result<Vec<u8>, Problem> {
        let mut bytes = vec![0; length as usize];
        self.fill(base, offset, &mut bytes).map(|()| bytes)
    }

    fn fill(self, base: u64, offset: u64, buffer: &mut [u8]) -> Result<(), Problem> {
        let address = (base.checked_add(offset))
            .filter(|address| address.checked_add(buffer.len() as u64).is_some())
            .ok_or(Problem::Damaged("object", base))?;
        self.0.read_memory(address, buffer).map_err(|error| Problem::Unreadable(error.to_string()))
    }
}

/// Follows lists, and visits at most so many nodes over all of them, none twice.
pub(crate) struct Walk {
    what: &'static str,
    limit: usize,
    seen: HashSet<u64>,
}

impl Walk {
    pub(crate) fn new(what: &'static str, limit: usize) -> Self {
        Self { what, limit, seen: HashSet::new() }
    }

    /// `visit` returns the next node, or 0 at the end.
    pub(crate) fn follow(
        &mut self,
        mut node: u64,
        mut visit: impl FnMut(u64) -> Result<u64, Problem>,
    ) -> Result<(), Problem> {
        while node != 0 {
            if self.seen.len() >= self.limit {
                return Err(Problem::TooMany(self.what));
            }
            if !self.seen.insert(node) {
                return Err(Problem::Circle(self.what));
            }
            node = visit(node)?;
        }
        Ok(())
    }
}
