//! From a copy of a thread's stack to frames with names.

use std::sync::Arc;

use acctrace_model::{record::Record, stack::Stack, target::Backtrace};
use acctrace_symbols::{
    AddressSpace, FrameRegisters, Mapping, StackFrame, StackSampler, UnwindError,
};
use foldhash::HashMap;

use crate::{Call, Common, book::read_space};

const MAX_FRAMES: usize = 256;
/// Beyond this a process's stacks are written anew, under new ids.
const MAX_STACKS: usize = 8192;
/// How often the process is checked for libraries that have come or gone.
const CHECK_PERIOD_NS: u64 = 1_000_000_000;
const URGENT_CHECK_PERIOD_NS: u64 = 10_000_000;

/// A thread's registers in DWARF's order, and its stack from the stack pointer on.
pub struct Sample<'a> {
    pub registers: [u64; 17],
    pub stack: &'a [u8],
}

pub(crate) struct Stacks {
    sampler: StackSampler,
    checked_ns: u64,
    known: HashMap<Vec<StackFrame>, Arc<Stack>>,
}

impl Common {
    pub(crate) fn stack(
        &mut self,
        call: &Call<'_>,
        stacks: &mut Option<Stacks>,
        sample: Sample<'_>,
    ) -> Arc<Stack> {
        let age = stacks
            .as_ref()
            .map_or(u64::MAX, |stacks| call.time_ns.saturating_sub(stacks.checked_ns));
        if age > CHECK_PERIOD_NS {
            self.check_libraries(call, stacks);
        }
        let unwind = |stacks: &mut Option<Stacks>| {
            let registers = FrameRegisters(sample.registers.map(Some));
            Some(stacks.as_mut()?.sampler.unwind(registers, sample.stack, MAX_FRAMES))
        };
        let mut unwound = unwind(stacks);
        if let (Some(known), Some((_, Some(UnwindError::NoInformation(address))))) =
            (&stacks, &unwound)
            && known.sampler.space().mapping_at(*address).is_none()
            && age > URGENT_CHECK_PERIOD_NS
        {
            self.check_libraries(call, stacks);
            unwound = unwind(stacks);
        }
        let (Some(stacks), Some((frames, end))) = (stacks, unwound) else {
            let incomplete = Some("the process exited before its libraries were seen".into());
            return self.new_stack(|| Backtrace { frames: Vec::new(), incomplete });
        };
        if let Some(stack) = stacks.known.get(&frames) {
            return stack.clone();
        }
        if stacks.known.len() >= MAX_STACKS {
            stacks.known.clear();
        }
        let incomplete = end.map(|end| match end {
            UnwindError::Memory(_) => "the stack goes on beyond the part that was copied".into(),
            other => other.to_string(),
        });
        let (space, unnamed) = (stacks.sampler.shared_space(), frames.clone());
        let stack = self.new_stack(move || Backtrace {
            frames: unnamed.into_iter().flat_map(|frame| space.frames_at(frame)).collect(),
            incomplete,
        });
        stacks.known.entry(frames).or_insert(stack).clone()
    }

    fn new_stack(&mut self, backtrace: impl FnOnce() -> Backtrace + Send + 'static) -> Arc<Stack> {
        self.stacks_made += 1;
        let stack = Arc::new(Stack::new(self.stacks_made, backtrace));
        self.records.push(Record::Stack(stack.clone()));
        stack
    }

    pub(crate) fn check_libraries(&self, call: &Call<'_>, stacks: &mut Option<Stacks>) {
        fn code(space: &AddressSpace) -> impl Iterator<Item = &Mapping> {
            space.mappings().iter().filter(|mapping| mapping.executable && mapping.inode != 0)
        }
        let is_new = |space: &AddressSpace| {
            stacks.as_ref().is_none_or(|old| code(old.sampler.space()).ne(code(space)))
        };
        if let Some(space) = read_space(call, &self.files).filter(is_new) {
            // The process may be gone by the time that a stack leads into one of them.
            space.open_all_code();
            *stacks = Some(Stacks {
                sampler: StackSampler::new(space),
                checked_ns: 0,
                known: HashMap::default(),
            });
        }
        stacks.iter_mut().for_each(|stacks| stacks.checked_ns = call.time_ns);
    }
}
