//! Parsed files, shared by all who look at them, and the functions and lines in them.

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    ops::Range,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use acctrace_model::sync::lock;
use nix::sys::resource::{Resource, getrlimit};

use crate::{
    Elf, ElfError, FileId,
    bytes::Bytes,
    debug_data::{DebugData, Finder},
    demangle,
    memo::Memo,
    rules::Found,
};

const MAX_RECENT_FILES: usize = 128;
const MAX_KEPT_FILES: u64 = 4096;

/// Over all caches, since they draw on one allowance of descriptors.
static OPEN_IMAGES: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Image {
    pub(crate) elf: Elf,
    pub(crate) debug: Mutex<Arc<DebugData>>,
    /// What `.eh_frame` says, which no debug file changes.
    pub(crate) rules: Memo<u64, Found>,
    /// Whether address spaces may hold on to it: not when too many files were open already.
    pub(crate) may_be_kept: bool,
}

impl Image {
    pub(crate) fn new(elf: Elf) -> Arc<Self> {
        let may_be_kept = elf.path().is_none() || {
            let descriptors = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
            OPEN_IMAGES.fetch_add(1, Ordering::Relaxed) < MAX_KEPT_FILES.min(descriptors / 2)
        };
        Arc::new(Self { elf, debug: Mutex::default(), rules: Memo::default(), may_be_kept })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if self.elf.path().is_some() {
            OPEN_IMAGES.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// A device's code object: a 64-bit ELF file for any machine. Clones share it.
#[derive(Clone)]
pub struct DeviceCode(pub(crate) Arc<Image>);

impl DeviceCode {
    pub fn open(file: &File) -> Result<Self, ElfError> {
        Elf::of_any_machine(Bytes::map(file)?, None).map(Image::new).map(Self)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, ElfError> {
        Elf::of_any_machine(Bytes::Copied(bytes), None).map(Image::new).map(Self)
    }
}

#[derive(Default)]
struct Images {
    /// A live image keeps its file open, so its inode number cannot pass to another file.
    live: HashMap<FileId, Weak<Image>>,
    /// Keeps the latest alive for the next process that maps them.
    recent: VecDeque<Arc<Image>>,
}

/// Parsed files, shared by the processes and stops that map them. Clones share the contents.
#[derive(Clone, Default)]
pub struct ModuleCache(Arc<Mutex<Images>>);

impl ModuleCache {
    pub(crate) fn image(&self, file: File) -> Option<Arc<Image>> {
        let id = FileId::of(&file).ok()?;
        let images = || lock(&self.0);
        if let Some(image) = images().live.get(&id).and_then(Weak::upgrade) {
            return Some(image);
        }
        // Without the lock: a slow disk must not hold up another thread's look-ups.
        let image = Image::new(Elf::open(file).ok()?);
        let mut images = images();
        if images.recent.len() >= MAX_RECENT_FILES {
            images.recent.pop_front();
            images.live.retain(|_, image| image.strong_count() > 0);
        }
        images.live.insert(id, Arc::downgrade(&image));
        images.recent.push_back(image.clone());
        Some(image)
    }
}

/// A file as one process has loaded it.
#[derive(Clone)]
pub struct Module {
    pub(crate) image: Arc<Image>,
    pub(crate) finder: Arc<Finder>,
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
        let debug = self.debug_data();
        debug.places.get(address, || {
            let code = debug.dwarf.as_ref().and_then(|dwarf| dwarf.code_at(address));
            let mut places = code.map(|code| code.places(address)).unwrap_or_default();
            let mut outermost = places.pop().unwrap_or_default();
            if outermost.function.is_none() {
                let symbol = self.in_either_file(|elf| elf.symbol_at(address));
                outermost.function = symbol.map(|(name, _)| demangle(&name));
            }
            places.push(outermost);
            places
        })
    }

    /// As `Elf::symbol_named`, but in the process's addresses, and from the debug file too.
    pub fn symbol_named(&self, name: &str) -> Option<Range<u64>> {
        let separate = || self.debug_data().separate.as_ref()?.symbol_named(name);
        self.elf().symbol_named(name).or_else(separate).map(|addresses| self.loaded(addresses))
    }
}
