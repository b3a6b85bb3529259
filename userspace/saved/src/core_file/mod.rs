//! An ELF core as a target, whether the kernel, gdb or acctrace wrote it.

mod contents;
mod layout;
mod notes;

use std::{collections::HashMap, fs::File, path::Path, sync::Arc};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{AddressSpace, Machine, ModuleCache, Stack, native_stack};

use self::{
    contents::Contents,
    layout::Layout,
    notes::{CoreThread, Notes},
};
use crate::{About, OpenOptions, SavedError, elf, files::SavedFiles, search::open_regular, thread};

pub struct Core {
    contents: Contents,
    threads: HashMap<u32, CoreThread>,
    files: Arc<SavedFiles>,
    space: AddressSpace,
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
        let threads = notes.threads.into_iter().map(|each| (each.status.tid, each)).collect();
        Ok(Self { contents, threads, files, space, about, warnings })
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
        let mut ids: Vec<_> = self.threads.keys().copied().collect();
        ids.sort_by_key(|tid| (*tid != self.about.pid, *tid));
        let thread = |tid| Thread { tid, name: self.about.name.clone(), running: None };
        ids.into_iter().map(thread).collect()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        let values = &self.threads.get(&tid).ok_or(TargetError::NoThread(tid))?.status.registers;
        let place = |name: &str| elf::STATUS_REGISTERS.iter().position(|each| *each == name);
        Ok(thread::registers(|name| Some(values[place(name)?])))
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        thread::read_in_pieces(&self.space, address, buffer, |address, buffer| {
            (self.contents.read_some(address, buffer))
                .or_else(|| self.files.read_constant(address, buffer))
        })
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Backtrace::from)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        thread::source_line(&self.space, frame)
    }
}

impl Machine for Core {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        native_stack(self, tid, limit)
    }

    fn vector_registers(&self, tid: u32) -> Option<Vec<u8>> {
        let (at, size) = self.threads.get(&tid)?.vectors?;
        elf::bytes(&|at, buffer| self.contents.read_at(at, buffer), at, size)
    }
}
