//! Addresses that only the dry run has: a stack, a heap and scratch memory.

use std::collections::HashMap;

use acctrace_symbols::Mapping;

use crate::{DryRunError, Result, value::Value};

const AREA_BYTES: u64 = 1 << 32;
const STACK_BYTES: u64 = 1 << 20;
const ALIGNMENT: u64 = 16;
/// Far from where Linux puts programs, libraries and stacks.
const PREFERRED_START: u64 = 0x3210_0000_0000;

/// Three areas in a row.
pub(crate) struct Private {
    start: u64,
    heap_used: u64,
    scratch_used: u64,
    allocation_sizes: HashMap<u64, u64>,
}

impl Private {
    pub(super) fn beside(mappings: &[Mapping]) -> Self {
        let mut start = PREFERRED_START;
        for mapping in mappings {
            if mapping.range.start < start + 3 * AREA_BYTES && mapping.range.end > start {
                start = mapping.range.end.next_multiple_of(AREA_BYTES);
            }
        }
        Self { start, heap_used: 0, scratch_used: 0, allocation_sizes: HashMap::new() }
    }

    pub(crate) fn stack_top(&self) -> u64 {
        self.start + AREA_BYTES / 2
    }

    pub(crate) fn scratch(&mut self, bytes: u64) -> u64 {
        let address = self.start + 2 * AREA_BYTES + self.scratch_used;
        self.scratch_used += bytes.clamp(1, AREA_BYTES).next_multiple_of(ALIGNMENT);
        self.scratch_used = self.scratch_used.min(AREA_BYTES);
        address
    }

    /// Nothing is used twice, so freeing needs no work.
    pub(crate) fn allocate(&mut self, bytes: u64) -> Result<u64> {
        if bytes >= AREA_BYTES - self.heap_used {
            return Err(DryRunError::MemoryLimit);
        }
        let address = self.start + AREA_BYTES + self.heap_used;
        self.heap_used += bytes.max(1).next_multiple_of(ALIGNMENT);
        self.allocation_sizes.insert(address, bytes);
        Ok(address)
    }

    /// The size of an allocation that the dry run made, which ends with this.
    pub(crate) fn release(&mut self, address: u64) -> Option<u64> {
        self.allocation_sizes.remove(&address)
    }

    /// What a page holds before it is written, or `None` if it is the process's.
    pub(super) fn initial(&self, page: u64) -> Option<Result<Value>> {
        let offset = page.checked_sub(self.start)?;
        let stack = self.stack_top() - STACK_BYTES..self.stack_top();
        Some(match (offset / AREA_BYTES, offset % AREA_BYTES) {
            (0, _) if stack.contains(&page) => Ok(Value::UNDEFINED),
            (0, _) => Err(DryRunError::MemoryLimit),
            (1, within) if within < self.heap_used => Ok(Value::UNDEFINED),
            (2, within) if within < self.scratch_used => Ok(Value::ZERO),
            (1 | 2, _) => Err(DryRunError::BadAddress(page)),
            _ => return None,
        })
    }
}
