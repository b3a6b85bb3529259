//! From an address in a process to its file, function and line.

use std::{
    collections::HashSet,
    fs::File,
    io,
    os::unix::fs::FileExt as _,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use acctrace_model::target::Frame;

use crate::{
    DeviceCode, Elf, Mapping, Module, ModuleCache, PAGE, Place, Process, StackFrame,
    debug_data::Finder, debug_file::Origin, memo::Memo, module::Image,
};

/// Compressed debug information beyond this waits until it is needed.
const MAX_UNPACKED_AHEAD: usize = 32 << 20;

/// Where the files of an address space come from.
pub trait Files: Send + Sync {
    /// The very file that is mapped.
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File>;
    /// A regular file, as the process would find it.
    fn open_path(&self, path: &Path) -> io::Result<File>;
    /// The memory in the range of a mapping that has no file, such as the vDSO.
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
    pub(crate) known_tail_calls: Memo<(u64, u64), Vec<u64>>,
}

impl AddressSpace {
    pub fn read(process: Process, cache: &ModuleCache) -> io::Result<Self> {
        Ok(Self::new(process.mappings()?, Arc::new(process), cache))
    }

    /// `mappings` are in order of address. Those of files have an inode other than 0.
    pub fn new(mappings: Vec<Mapping>, files: Arc<dyn Files>, cache: &ModuleCache) -> Self {
        let opened = vec![OnceLock::new(); mappings.len()];
        Self { files, mappings, opened, cache: cache.clone(), known_tail_calls: Memo::default() }
    }

    /// The code objects of a device, each with its name and its bias. `files` has their sources.
    pub fn of_device<'a>(
        objects: impl IntoIterator<Item = (&'a str, u64, &'a DeviceCode)>,
        files: Arc<dyn Files>,
    ) -> Self {
        let mut loaded = Vec::new();
        for (inode, (name, bias, DeviceCode(image))) in (1..).zip(objects) {
            let origin = Origin { files: files.clone(), path: name.into() };
            let finder = Arc::new(Finder { origin, searched: 0.into() });
            let module = Module { bias, image: image.clone(), finder };
            loaded.extend(image.elf.segments().iter().map(|segment| {
                let mapping = Mapping {
                    range: module.loaded(segment.addresses.clone()),
                    readable: true,
                    writable: false,
                    executable: segment.executable,
                    offset: segment.offset,
                    inode,
                    path: name.into(),
                };
                (mapping, OnceLock::from(module.clone()))
            }));
        }
        loaded.sort_by_key(|(mapping, _)| mapping.range.start);
        let (mappings, opened) = loaded.into_iter().unzip();
        Self { opened, ..Self::new(mappings, files, &ModuleCache::default()) }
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
        if found.inode == 0 {
            return self.module_of_zeroed_data(index, address);
        }
        // Data can share a page of the file with another segment; code tells the bias for sure.
        let (code, _) = (self.code_mappings())
            .filter(|(_, mapping)| mapping.inode == found.inode && mapping.path == found.path)
            .min_by_key(|(_, mapping)| mapping.range.start.abs_diff(found.range.start))?;
        self.module_of_code(code)
    }

    /// Each loaded file once, with the program first.
    pub fn modules(&self) -> Vec<(PathBuf, Module)> {
        let mut seen = HashSet::new();
        let mut modules: Vec<_> = (self.code_mappings())
            .filter_map(|(index, code)| Some((code, self.module_of_code(index)?)))
            .filter(|(code, module)| seen.insert((&code.path, module.bias)))
            .map(|(code, module)| (code.path.clone(), module))
            .collect();
        modules.sort_by_key(|(_, module)| !module.elf().is_program());
        modules
    }

    /// Does now what the first backtrace would have to. The work is shared through the
    /// `ModuleCache`, and lasts at least as long as this address space.
    pub fn prepare(&self) {
        let (mut modules, mut spare_bytes) = (self.modules(), MAX_UNPACKED_AHEAD);
        // Every stack goes through the C library.
        let is_libc = |path: &Path| path.file_name().is_some_and(|name| name == "libc.so.6");
        modules.sort_by_key(|(path, _)| !is_libc(path));
        for (_, module) in modules {
            if let Some(dwarf) = module.debug_info() {
                dwarf.prepare(&mut spare_bytes);
            }
            module.in_either_file(|elf| {
                elf.symbol_index();
                None::<()>
            });
        }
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

    /// The part of `.bss` that lies beyond the file's last page is a mapping without a file.
    fn module_of_zeroed_data(&self, index: usize, address: u64) -> Option<Module> {
        let data = self.mappings[..index].iter().rev().take(4).find(|each| each.inode != 0)?;
        let module = self.module_at(data.range.start)?;
        let in_file = address.wrapping_sub(module.bias);
        module.elf().segments().iter().any(|at| at.addresses.contains(&in_file)).then_some(module)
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
        let origin = Origin { files: self.files.clone(), path: code.path.clone() };
        let finder = Arc::new(Finder { origin, searched: 0.into() });
        let module = Module { bias: code.range.start.wrapping_sub(linked_at), image, finder };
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
