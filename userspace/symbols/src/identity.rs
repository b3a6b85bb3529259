//! Which real file an open or mapped one is.
//!
//! Through an overlay mount, `stat` gives one file several ids, and a file and its copy the same
//! one. Uprobes go by the real inode, and so does the page cache: one file has one page frame.

use std::{fs::File, io, os::unix::fs::FileExt as _, sync::OnceLock};

use memmap2::{Advice, Mmap};

use crate::{FileId, Mapping, PAGE, Process, sys};

const PRESENT_FILE_PAGE: u64 = 1 << 63 | 1 << 61;
const FRAME_BITS: u64 = (1 << 55) - 1;
/// The kernel may move a page between two looks.
const TRIES: usize = 4;
const MAX_PAGES_TRIED: usize = 8;

/// Keeps its file open, so that its id stays its own.
pub struct RealFile {
    id: FileId,
    first_page: Mmap,
}

impl RealFile {
    pub fn of(file: &File) -> io::Result<Self> {
        Ok(Self { id: FileId::of(file)?, first_page: sys::map_page(file, 0)? })
    }

    /// Whether `is` sees through overlay mounts. That takes CAP_SYS_ADMIN.
    pub fn sees_through_overlays() -> bool {
        static ANSWER: OnceLock<bool> = OnceLock::new();
        *ANSWER.get_or_init(|| {
            let own = File::open("/proc/self/exe").and_then(|file| Self::of(&file));
            own.is_ok_and(|own| own_frame(&own.first_page).is_some())
        })
    }

    pub fn is(&self, other: &Self) -> bool {
        same_frame(|| own_frame(&self.first_page), || own_frame(&other.first_page))
            .unwrap_or(self.id == other.id)
    }
}

impl Process {
    /// Whether `mapping` shows the pages of `file`, if that can be told.
    pub(crate) fn maps_pages_of(self, mapping: &Mapping, file: &File) -> Option<bool> {
        let (memory, pagemap) = (File::open(self.entry("mem")), File::open(self.entry("pagemap")));
        let (memory, pagemap) = (memory.ok()?, pagemap.ok()?);
        let frame_at = |address| {
            memory.read_exact_at(&mut [0], address).ok()?;
            frame(&pagemap, address)
        };
        // A page with a probe or a breakpoint in it is a private copy, and tells nothing.
        let mut pages = mapping.range.clone().step_by(PAGE as usize).take(MAX_PAGES_TRIED);
        let address = pages.find(|address| frame_at(*address).is_some())?;
        let offset = mapping.offset + (address - mapping.range.start);
        if offset >= file.metadata().ok()?.len() {
            return Some(false);
        }
        let page = sys::map_page(file, offset).ok()?;
        same_frame(|| frame_at(address), || own_frame(&page))
    }
}

fn same_frame(one: impl Fn() -> Option<u64>, other: impl Fn() -> Option<u64>) -> Option<bool> {
    (0..TRIES).find_map(|_| {
        let (before, between, after) = (one()?, other()?, one()?);
        (before == after).then_some(before == between)
    })
}

fn own_frame(page: &Mmap) -> Option<u64> {
    // Unlike a read, this cannot raise SIGBUS when the file has been cut short.
    page.advise(Advice::PopulateRead).ok()?;
    frame(&File::open("/proc/self/pagemap").ok()?, page.as_ptr() as u64)
}

fn frame(pagemap: &File, address: u64) -> Option<u64> {
    let mut entry = [0; 8];
    pagemap.read_exact_at(&mut entry, address / PAGE * 8).ok()?;
    let entry = u64::from_ne_bytes(entry);
    (entry & PRESENT_FILE_PAGE == PRESENT_FILE_PAGE && entry & FRAME_BITS != 0)
        .then_some(entry & FRAME_BITS)
}
