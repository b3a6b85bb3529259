//! From an address in a process to its file, function and line.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt as _,
    path::Path,
    sync::{Arc, OnceLock},
};

use acctrace_model::target::Frame;

use crate::{Elf, Mapping, Module, ModuleCache, Place, Process, StackFrame, module::Image};

const PAGE: u64 = 4096;

/// Where the files of an address space come from.
pub trait Files: Send + Sync {
    /// The very file that is mapped.
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File>;
    /// A regular file, as the process would find it.
    fn open_path(&self, path: &Path) -> io::Result<File>;
    /// The contents of a mapping that has no file, such as the vDSO.
    fn contents(&self, mapping: &Mapping) -> Option<Vec<u8>>;
}

impl Files for Process {
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File> {
        Process::open_mapped(*self, mapping)
    }

    fn open_path(&self, path: &Path) -> io::Result<File> {
        Process::open_path(*self, path)
    }

    fn contents(&self, mapping: &Mapping) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (mapping.range.end - mapping.range.start) as usize];
        let memory = File::open(self.entry("mem")).ok()?;
        memory.read_exact_at(&mut bytes, mapping.range.start).ok().map(|()| bytes)
    }
}

/// The mappings of a process at one moment. A module that was once opened stays available, even
/// after the process has exited, unless too many files were open at the time.
pub struct AddressSpace {
    files: Arc<dyn Files>,
    mappings: Vec<Mapping>,
    /// One for each mapping; those of code are used.
    opened: Vec<OnceLock<Module>>,
    cache: ModuleCache,
}

impl AddressSpace {
    pub fn read(process: Process, cache: &ModuleCache) -> io::Result<Self> {
        Ok(Self::new(process.mappings()?, Arc::new(process), cache))
    }

    /// `mappings` are in order of address. Those of files have an inode other than 0.
    pub fn new(mappings: Vec<Mapping>, files: Arc<dyn Files>, cache: &ModuleCache) -> Self {
        let opened = vec![OnceLock::new(); mappings.len()];
        Self { files, mappings, opened, cache: cache.clone() }
    }

    pub fn files(&self) -> &Arc<dyn Files> {
        &self.files
    }

    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        self.index_at(address).map(|index| &self.mappings[index])
    }

    /// The module whose code or data holds `address`.
    pub fn module_at(&self, address: u64) -> Option<Module> {
        let index = self.index_at(address)?;
        let found = &self.mappings[index];
        if found.executable {
            return self.module_of_code(index);
        }
        // Data can share a page of the file with another segment; code tells the bias for sure.
        let (code, _) = (self.code_mappings())
            .filter(|(_, mapping)| mapping.inode == found.inode && mapping.path == found.path)
            .min_by_key(|(_, mapping)| mapping.range.start.abs_diff(found.range.start))?;
        self.module_of_code(code)
    }

    /// Opens every module now, for look-ups that may come after the process has exited.
    pub fn open_all_code(&self) {
        for (index, _) in self.code_mappings() {
            self.module_of_code(index);
        }
    }

    /// The functions that a frame is in: inlined ones first, and at least one.
    pub fn frames_at(&self, frame: StackFrame) -> Vec<Frame> {
        let StackFrame { address, lookup_address } = frame;
        let places = (self.module_at(lookup_address))
            .map_or_else(|| vec![Place::default()], |module| module.places(lookup_address));
        let module = (self.mapping_at(lookup_address))
            .map(|mapping| mapping.path.to_string_lossy().into_owned())
            .filter(|path| !path.is_empty());
        let outermost = places.len() - 1;
        let frame = |(depth, Place { function, file, line })| Frame {
            address,
            function,
            file,
            line,
            module: module.clone(),
            inlined: depth < outermost,
        };
        places.into_iter().enumerate().map(frame).collect()
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        let index = self.mappings.partition_point(|mapping| mapping.range.end <= address);
        self.mappings.get(index)?.range.contains(&address).then_some(index)
    }

    fn code_mappings(&self) -> impl Iterator<Item = (usize, &Mapping)> {
        self.mappings.iter().enumerate().filter(|(_, mapping)| mapping.executable)
    }

    fn module_of_code(&self, index: usize) -> Option<Module> {
        if let Some(module) = self.opened[index].get() {
            return Some(module.clone());
        }
        let code = &self.mappings[index];
        let image = match code.inode {
            0 => self.kernel_image(code)?,
            _ => self.cache.image(self.files.open_mapped(code).ok()?)?,
        };
        let segment = (image.elf.segments().iter())
            .rfind(|segment| segment.executable && segment.offset / PAGE * PAGE <= code.offset)?;
        let linked_at =
            segment.addresses.start.wrapping_sub(segment.offset).wrapping_add(code.offset);
        let module = Module { bias: code.range.start.wrapping_sub(linked_at), image };
        if module.image.may_be_kept {
            self.opened[index].get_or_init(|| module.clone());
        }
        Some(module)
    }

    fn kernel_image(&self, mapping: &Mapping) -> Option<Arc<Image>> {
        if mapping.path != Path::new("[vdso]") {
            return None;
        }
        Some(Image::new(Elf::from_bytes(self.files.contents(mapping)?).ok()?))
    }
}
