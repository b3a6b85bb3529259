//! From an address in a process to its file, function and line.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fs::File,
    io,
    os::unix::fs::FileExt as _,
    path::Path,
    rc::Rc,
};

use crate::{Elf, FileId, Mapping, Process, demangle};

const MAX_CACHED_FILES: usize = 128;
const PAGE: u64 = 4096;

struct Image {
    elf: Elf,
    dwarf: OnceCell<Option<addr2line::Loader>>,
}

/// Parsed files, shared by the processes and stops that map them. Clones share the contents.
#[derive(Clone, Default)]
pub struct ModuleCache(Rc<RefCell<HashMap<FileId, Rc<Image>>>>);

impl ModuleCache {
    fn image(&self, file: File) -> Option<Rc<Image>> {
        // An entry keeps its file open, so its inode number cannot pass to another file.
        let id = FileId::of(&file).ok()?;
        let mut images = self.0.borrow_mut();
        if !images.contains_key(&id) {
            if images.len() >= MAX_CACHED_FILES {
                images.clear();
            }
            images
                .insert(id, Rc::new(Image { elf: Elf::open(file).ok()?, dwarf: OnceCell::new() }));
        }
        images.get(&id).cloned()
    }
}

/// A file as one process has loaded it.
pub struct Module {
    image: Rc<Image>,
    /// What the loader added to the file's addresses.
    pub bias: u64,
}

/// A function at an address, with the line reached in it.
#[derive(Debug, Clone, Default)]
pub struct Place {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Module {
    pub fn elf(&self) -> &Elf {
        &self.image.elf
    }

    /// The functions at a process's `address`: inlined ones first, and at least one.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let address = address.wrapping_sub(self.bias);
        let dwarf =
            self.image.dwarf.get_or_init(|| addr2line::Loader::new(self.elf().path()?).ok());
        let mut places = Vec::new();
        if let Some(mut frames) = dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(address).ok()) {
            while let Ok(Some(frame)) = frames.next() {
                let location = frame.location.as_ref();
                places.push(Place {
                    function: frame
                        .function
                        .and_then(|name| Some(demangle(&name.raw_name().ok()?))),
                    file: location.and_then(|location| location.file.map(str::to_owned)),
                    line: location.and_then(|location| location.line),
                });
            }
        }
        let mut outermost = places.pop().unwrap_or_default();
        if outermost.function.is_none() {
            outermost.function = self.elf().symbol_at(address).map(|(name, _)| demangle(&name));
        }
        places.push(outermost);
        places
    }
}

/// The mappings of a process at one moment.
pub struct AddressSpace {
    process: Process,
    mappings: Vec<Mapping>,
    cache: ModuleCache,
}

impl AddressSpace {
    pub fn read(process: Process, cache: &ModuleCache) -> io::Result<Self> {
        Ok(Self { process, mappings: process.mappings()?, cache: cache.clone() })
    }

    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let index = self.mappings.partition_point(|mapping| mapping.range.end <= address);
        self.mappings.get(index).filter(|mapping| mapping.range.contains(&address))
    }

    /// The module whose code or data holds `address`.
    pub fn module_at(&self, address: u64) -> Option<Module> {
        let found = self.mapping_at(address)?;
        // Data can share a page of the file with another segment; code tells the bias for sure.
        let code = (self.mappings.iter())
            .filter(|mapping| mapping.executable)
            .filter(|mapping| mapping.inode == found.inode && mapping.path == found.path)
            .min_by_key(|mapping| mapping.range.start.abs_diff(found.range.start))?;
        let image = match code.inode {
            0 => self.kernel_image(code)?,
            _ => self.cache.image(self.process.open_mapped(code).ok()?)?,
        };
        let segment = (image.elf.segments().iter())
            .rfind(|segment| segment.executable && segment.offset / PAGE * PAGE <= code.offset)?;
        let linked_at =
            segment.addresses.start.wrapping_sub(segment.offset).wrapping_add(code.offset);
        Some(Module { bias: code.range.start.wrapping_sub(linked_at), image })
    }

    fn kernel_image(&self, mapping: &Mapping) -> Option<Rc<Image>> {
        if mapping.path != Path::new("[vdso]") {
            return None;
        }
        let mut bytes = vec![0; (mapping.range.end - mapping.range.start) as usize];
        let memory = File::open(self.process.entry("mem")).ok()?;
        memory.read_exact_at(&mut bytes, mapping.range.start).ok()?;
        Some(Rc::new(Image { elf: Elf::from_bytes(bytes).ok()?, dwarf: OnceCell::new() }))
    }
}
