//! A snapshot as a target.

mod write;

use std::{collections::HashMap, fs::File, path::Path, sync::Arc};

use acctrace_listing::source_line;
use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{
    AddressSpace, FrameRegisters, Machine, ModuleCache, Stack, StackEntry, UnwindError,
    native_stack,
};

pub use self::write::write_snapshot;
use crate::{
    OpenOptions, Opened, SavedError,
    files::SavedFiles,
    format::{MAX_FRAMES, Records, SavedStack},
    memory::{Pages, read_in_pieces},
    thread::Threads,
};

/// Debug information that was not at hand then can make several frames of one.
const SPARE_FRAMES: usize = 64;

struct Snapshot {
    threads: Threads,
    stacks: HashMap<u32, SavedStack>,
    pages: Pages,
    files: Arc<SavedFiles>,
    space: AddressSpace,
}

pub(crate) fn read(
    file: File,
    path: &Path,
    options: &OpenOptions,
    cache: &ModuleCache,
) -> Result<Opened, SavedError> {
    let Records {
        mut about, mut modules, threads, stacks, mut mappings, pages, mut warnings, ..
    } = Records::read(file).map_err(|reason| SavedError::unsuitable(path, reason))?;
    about.tid = (threads.or_first(about.tid)).ok_or_else(|| {
        SavedError::damaged(path, "it ends before its first thread; copy it again")
    })?;
    for module in modules.values_mut() {
        module.is_program = about.program.as_ref() == Some(&module.path);
    }
    mappings.sort_by_key(|mapping| mapping.range.start);
    mappings.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    let mut files = SavedFiles::find(modules, options, &mut warnings);
    files.vdso = pages.vdso(&mappings);
    files.place(&mut mappings);
    let files = Arc::new(files);
    let space = AddressSpace::new(mappings, files.clone(), cache);
    let machine = Box::new(Snapshot { threads, stacks, pages, files, space });
    Ok(Opened { machine, about, warnings })
}

impl Snapshot {
    /// The stored frames, with their stack pointers, and why they end.
    fn stored(&self, tid: u32, limit: usize) -> Result<SavedStack, TargetError> {
        let stack = self.stacks.get(&tid).ok_or(TargetError::NoThread(tid))?;
        if stack.frames.is_empty() {
            self.threads.frame_registers(tid)?;
        }
        let cut = (stack.frames.len() > limit).then(|| UnwindError::Limit.to_string());
        let frames = stack.frames.iter().take(limit).cloned().collect();
        Ok(SavedStack { frames, incomplete: cut.or_else(|| stack.incomplete.clone()) })
    }
}

impl Target for Snapshot {
    fn threads(&self) -> Vec<Thread> {
        self.threads.described()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        self.threads.registers(tid)
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        read_in_pieces(&self.space, address, buffer, |address, buffer| {
            (self.pages.read_some(address, buffer))
                .or_else(|| self.files.read_constant(address, buffer))
        })
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        let SavedStack { frames, incomplete } = self.stored(tid, limit)?;
        Ok(Backtrace { frames: frames.into_iter().map(|(frame, _)| frame).collect(), incomplete })
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        source_line(&self.space, frame)
    }
}

impl Machine for Snapshot {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        let SavedStack { frames, incomplete } = self.stored(tid, limit)?;
        let wanted = 2 * frames.len().min(MAX_FRAMES) + SPARE_FRAMES;
        let mut unwound = HashMap::<_, Vec<StackEntry>>::new();
        for entry in native_stack(self, tid, wanted).unwrap_or_default().entries {
            let sp = entry.activation.and_then(|it| it.stack_pointer());
            unwound.entry((entry.frame.address, sp)).or_default().push(entry);
        }
        let entry = |(frame, sp): (Frame, Option<u64>)| {
            let is_same = |now: &StackEntry| {
                now.frame.inlined == frame.inlined
                    && (!frame.inlined
                        || (&now.frame.function, now.frame.line) == (&frame.function, frame.line))
            };
            let activation = unwound.get_mut(&(frame.address, sp)).and_then(|candidates| {
                candidates.remove(candidates.iter().position(is_same)?).activation
            });
            StackEntry { frame, activation }
        };
        Ok(Stack { entries: frames.into_iter().map(entry).collect(), incomplete })
    }

    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        self.threads.frame_registers(tid)
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        self.threads.vectors(tid)
    }
}
