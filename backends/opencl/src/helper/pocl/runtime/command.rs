//! PoCL 3.1's structures for a launch. Each read checks that they point back at each other.

use std::ops::Range;

use acctrace_helper::{Host, Kernel, Outcome, Triple};

/// The numbers of the words of `_cl_command_node`, `_cl_event`, `_cl_kernel` and its metadata.
mod word {
    pub(super) const CODE: usize = 1;
    pub(super) const KERNEL: usize = 2;
    pub(super) const GRID: usize = 3;
    pub(super) const OFFSET: usize = 6;
    pub(super) const BLOCK: usize = 9;
    pub(super) const ARGUMENTS: usize = 15;
    pub(super) const EVENT: usize = 22;

    pub(super) const EVENT_ID: usize = 1;
    pub(super) const EVENT_COMMAND: usize = 11;

    pub(super) const METADATA: usize = 10;
    pub(super) const KERNEL_NAME: usize = 12;

    pub(super) const COUNTS: usize = 0;
    pub(super) const LOCAL_SIZES: usize = 1;
    pub(super) const NAME: usize = 2;
    pub(super) const ARGUMENT_INFO: usize = 4;
}

/// `pocl_argument`, which begins with the size, and `pocl_argument_info`.
const ARGUMENT_WORDS: usize = 4;
const INFO_WORDS: usize = 5;
const QUALIFIER_IN_INFO: usize = 2;
const CL_KERNEL_ARG_ADDRESS_LOCAL: u32 = 0x119c;
const MAX_ARGUMENTS: usize = 4096;
const MAX_WORK_ITEMS: u64 = 1 << 16;

pub(crate) const OTHER_LAYOUT: &str =
    "this PoCL is built with other structures than Debian's PoCL 3.1, which acctrace knows";

pub(super) fn words(host: &Host, address: u64, count: usize) -> Outcome<Vec<u64>> {
    let bytes = host.read(address, count as u64 * 8)?;
    let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    Some(words).filter(|words| words.len() == count).ok_or_else(|| OTHER_LAYOUT.into())
}

pub(super) fn metadata(host: &Host, kernel: u64) -> Outcome<Vec<u64>> {
    let kernel = words(host, kernel, word::KERNEL_NAME + 1)?;
    let metadata = words(host, kernel[word::METADATA], word::ARGUMENT_INFO + 1)?;
    let is_own = metadata[word::NAME] == kernel[word::KERNEL_NAME];
    is_own.then_some(metadata).ok_or_else(|| OTHER_LAYOUT.into())
}

#[derive(Clone)]
pub(crate) struct Command {
    /// Its event's, which PoCL never uses again.
    pub(crate) id: u64,
    pub(crate) event: u64,
    words: Vec<u64>,
}

/// The local memory of one block.
pub(crate) struct LocalMemory {
    pub(crate) arguments: Vec<Range<u64>>,
    pub(crate) variables: Vec<Range<u64>>,
}

impl Command {
    pub(crate) fn read(host: &Host, address: u64) -> Outcome<Self> {
        let own = words(host, address, word::EVENT + 1)?;
        let event = words(host, own[word::EVENT], word::EVENT_COMMAND + 1)?;
        let command = Self { id: event[word::EVENT_ID], event: own[word::EVENT], words: own };
        (event[word::EVENT_COMMAND] == address)
            .then_some(command)
            .ok_or_else(|| OTHER_LAYOUT.into())
    }

    fn triple(&self, at: usize) -> Triple {
        [0, 1, 2].map(|axis| self.words[at + axis])
    }

    /// The function that runs one block. It is set just before the launch runs.
    pub(crate) fn entry(&self) -> u64 {
        self.words[word::CODE]
    }

    pub(crate) fn handle(&self) -> u64 {
        self.words[word::KERNEL]
    }

    pub(crate) fn grid(&self) -> Triple {
        self.triple(word::GRID)
    }

    pub(crate) fn block(&self) -> Triple {
        self.triple(word::BLOCK)
    }

    pub(crate) fn work_items(&self) -> Option<u32> {
        let count = self.block().into_iter().try_fold(1, u64::checked_mul)?;
        (1..=MAX_WORK_ITEMS).contains(&count).then_some(count as u32)
    }

    pub(crate) fn describe(&self, symbol: &str, device: u32) -> Kernel {
        let (grid, block, offset) = (self.grid(), self.block(), self.triple(word::OFFSET));
        Kernel { id: self.id, device, symbol: symbol.into(), grid, block, offset, unplaced: false }
    }

    /// Of each argument in a block's array. For a buffer, that is its address.
    pub(crate) fn first_words(&self, host: &Host, pointers: u64) -> Outcome<Vec<Option<u64>>> {
        let declared = metadata(host, self.handle())?[word::COUNTS] as u32 as usize;
        let pointers = words(host, pointers, declared.min(MAX_ARGUMENTS))?;
        Ok(pointers.into_iter().map(|pointer| host.word(pointer).ok()).collect())
    }

    /// `pointers` is a block's array of arguments. The kernel's local variables follow the real ones.
    pub(crate) fn local_memory(&self, host: &Host, pointers: u64) -> Outcome<LocalMemory> {
        let metadata = metadata(host, self.handle())?;
        let counts = metadata[word::COUNTS];
        let (declared, hidden) = (counts as u32 as usize, (counts >> 32) as usize);
        if declared + hidden > MAX_ARGUMENTS {
            return Err(OTHER_LAYOUT.into());
        }
        let pointers = words(host, pointers, declared + hidden)?;
        let buffer = |(pointer, bytes): (&u64, &u64)| {
            host.word(*pointer).map(|start| start..start.saturating_add(*bytes))
        };
        let values = words(host, self.words[word::ARGUMENTS], declared * ARGUMENT_WORDS)?;
        let infos = words(host, metadata[word::ARGUMENT_INFO], declared * INFO_WORDS)?;
        let arguments = (pointers.iter().zip(values.iter().step_by(ARGUMENT_WORDS)))
            .zip(infos.chunks(INFO_WORDS))
            .filter(|(_, info)| info[QUALIFIER_IN_INFO] as u32 == CL_KERNEL_ARG_ADDRESS_LOCAL)
            .map(|(argument, _)| buffer(argument));
        let sizes = words(host, metadata[word::LOCAL_SIZES], hidden)?;
        Ok(LocalMemory {
            arguments: arguments.collect::<Outcome<_>>()?,
            variables: pointers[declared..]
                .iter()
                .zip(&sizes)
                .map(buffer)
                .collect::<Outcome<_>>()?,
        })
    }
}
