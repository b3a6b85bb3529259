//! A file as a process with a root of its own would have it loaded.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use acctrace_symbols::{AddressSpace, Elf, Files, Mapping, Module, ModuleCache};

pub(crate) const BIAS: u64 = 0x7000_0000;

struct Root(PathBuf);

impl Files for Root {
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File> {
        self.open_path(&mapping.path)
    }

    fn open_path(&self, path: &Path) -> io::Result<File> {
        let path = self.0.join(path.strip_prefix("/").unwrap_or(path));
        if path.is_file() { File::open(path) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn contents(&self, _: &Mapping) -> Option<Vec<u8>> {
        None
    }
}

pub(crate) fn elf(path: &Path) -> Elf {
    Elf::open(File::open(path).unwrap()).unwrap()
}

/// The mappings of `/program`, whose `.bss` goes on in a mapping without a file.
pub(crate) fn mappings(root: &Path) -> Vec<Mapping> {
    let mut mappings = Vec::from_iter(elf(&root.join("program")).segments().iter().map(|each| {
        let (start, end) = (each.addresses.start, each.addresses.end);
        Mapping {
            range: BIAS + start / 4096 * 4096..BIAS + end.next_multiple_of(4096),
            readable: true,
            writable: false,
            executable: each.executable,
            offset: each.offset / 4096 * 4096,
            inode: 1,
            path: "/program".into(),
        }
    }));
    let data = mappings.last_mut().unwrap();
    let zeroed = data.range.start + 8192..data.range.end + 8192;
    data.range.end = zeroed.start;
    let zeroed = Mapping { range: zeroed, inode: 0, path: "".into(), ..data.clone() };
    mappings.push(zeroed);
    mappings
}

pub(crate) fn space_with(root: &Path, mappings: Vec<Mapping>, cache: &ModuleCache) -> AddressSpace {
    AddressSpace::new(mappings, Arc::new(Root(root.into())), cache)
}

pub(crate) fn space(root: &Path) -> AddressSpace {
    space_with(root, mappings(root), &ModuleCache::default())
}

pub(crate) fn program(space: &AddressSpace) -> Module {
    space.modules().remove(0).1
}

pub(crate) fn build_id(path: &Path) -> String {
    elf(path).build_id().unwrap().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The functions at the first inlined copy of `innermost`, which only the DWARF knows of.
pub(crate) fn inlined_function(space: &AddressSpace) -> Option<String> {
    let address = *space.function_places("innermost").first()?;
    program(space).places(address).remove(0).function
}
