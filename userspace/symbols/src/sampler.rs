//! Unwinds many copied stacks of one process.

use std::{collections::HashMap, sync::Arc};

use gimli::X86_64;

use crate::{AddressSpace, FrameRegisters, StackFrame, UnwindError, rules::Rules, unwind::walk};

const MAX_CACHED_ADDRESSES: usize = 8192;

/// Gives what `unwind` gives, but looks up the rules for each address only once.
pub struct StackSampler {
    space: Arc<AddressSpace>,
    rules: HashMap<StackFrame, Result<Arc<Rules>, UnwindError>>,
}

impl StackSampler {
    pub fn new(space: AddressSpace) -> Self {
        Self { space: space.into(), rules: HashMap::new() }
    }

    /// For naming frames on another thread.
    pub fn shared_space(&self) -> Arc<AddressSpace> {
        self.space.clone()
    }

    pub fn space(&self) -> &AddressSpace {
        &self.space
    }

    /// `stack` starts at the stack pointer. Frames beyond its end give `UnwindError::Memory`.
    pub fn unwind(
        &mut self,
        registers: FrameRegisters,
        stack: &[u8],
        limit: usize,
    ) -> (Vec<StackFrame>, Option<UnwindError>) {
        if self.rules.len() >= MAX_CACHED_ADDRESSES {
            self.rules.clear();
        }
        let start = registers.get(X86_64::RSP).ok();
        let read_word = |address: u64| {
            let word = stack.get(address.checked_sub(start?)? as usize..)?.first_chunk()?;
            Some(u64::from_le_bytes(*word))
        };
        walk(registers, limit, |frame, registers| {
            let rules = self.rules.entry(frame).or_insert_with(|| Rules::find(&self.space, frame));
            rules.as_ref().map_err(Clone::clone)?.apply(registers, &read_word)
        })
    }
}
