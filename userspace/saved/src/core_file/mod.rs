//! An ELF core as a target, whether the kernel, gdb or acctrace wrote it.

mod contents;
mod layout;
mod notes;
mod threads;

use std::{fs::File, path::Path, sync::Arc};

use acctrace_listing::source_line;
use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_python::Python;
use acctrace_symbols::{AddressSpace, FrameRegisters, Machine, ModuleCache, Stack};

use self::{contents::Contents, layout::Layout, notes::Notes, threads::CoreThreads};
use crate::{
    About, OpenOptions, SavedError, elf, files::SavedFiles, format::Records,
    memory::read_in_pieces, search::open_regular,
};

pub struct Core {
    contents: Contents,
    threads: CoreThreads,
    files: Arc<SavedFiles>,
    space: AddressSpace,
    python: Python,
    is_ours: bool,
    about: About,
    warnings: Vec<String>,
}

impl Core {
    pub fn open(
        path: &Path,
        options: &OpenOptions,
        cache: &ModuleCache,
    ) -> Result<Self, SavedError> {
        options.check()?;
        let file = open_regular(path).map_err(|cause| SavedError::read(path, cause))?;
        Self::read(file, path, options, cache)
    }

    pub(crate) fn read(
        file: File,
        path: &Path,
        options: &OpenOptions,
        cache: &ModuleCache,
    ) -> Result<Self, SavedError> {
        let mut warnings = Vec::new();
        let contents = Contents::new(file, path, &mut warnings)?;
        let notes = Notes::read(&contents);
        let mut about = notes.about().ok_or_else(|| {
            SavedError::damaged(path, warnings.first().map_or("it lists no thread", |why| why))
        })?;
        if notes.files.is_empty() {
            warnings.push("the core lists no mapped files, so there are no symbols".into());
        }
        let Layout { mut mappings, files, vdso } = Layout::of(&contents, &notes);
        about.program = files.iter().find(|file| file.is_program).map(|file| file.path.clone());
        let mut files = SavedFiles::find((1..).zip(files), options, &mut warnings);
        files.vdso = vdso;
        files.place(&mut mappings);
        let files = Arc::new(files);
        let space = AddressSpace::new(mappings, files.clone(), cache);
        let ours = notes.records.and_then(|(at, size)| {
            (contents.part(at, size).map_err(|error| error.to_string()).and_then(Records::read))
                .map_err(|reason| warnings.push(format!("acctrace's note is left out: {reason}")))
                .ok()
        });
        let threads = match ours.filter(|ours| !ours.threads.all().is_empty()) {
            Some(mut ours) => {
                about = std::mem::take(&mut ours.about);
                warnings.append(&mut ours.warnings);
                CoreThreads::described(&notes.threads, ours)
            }
            None => CoreThreads::plain(&notes.threads, &about),
        };
        about.tid = threads.saved.or_first(about.tid).unwrap_or(about.tid);
        let is_ours = notes.records.is_some();
        Ok(Self {
            contents,
            threads,
            files,
            space,
            python: Python::default(),
            is_ours,
            about,
            warnings,
        })
    }

    pub fn about(&self) -> &About {
        &self.about
    }

    /// What is missing from the core or from this host. They are safe to print.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Target for Core {
    fn threads(&self) -> Vec<Thread> {
        self.threads.saved.described()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        self.threads.saved.registers(tid)
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        read_in_pieces(&self.space, address, buffer, |address, buffer| {
            (self.contents.read_some(address, buffer))
                .or_else(|| self.contents.read_zeros(address, buffer).filter(|_| self.is_ours))
                .or_else(|| self.files.read_constant(address, buffer))
        })
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        source_line(&self.space, frame)
    }
}

impl Machine for Core {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        self.python.stack(self, tid, limit)
    }

    fn frame_registers(&self, tid: u32) -> Result<FrameRegisters, TargetError> {
        self.threads.saved.frame_registers(tid)
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        let (at, size) = *self.threads.vectors.get(&tid)?;
        elf::bytes(&|at, buffer| self.contents.read_at(at, buffer), at, size)
    }
}
