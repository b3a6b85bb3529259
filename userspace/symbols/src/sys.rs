//! The unsafe calls of this crate.
#![allow(unsafe_code)]

use std::{fs::File, io};

use memmap2::{Mmap, MmapOptions};
use nix::libc;

pub(crate) fn map_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: these files are mapped as code by a running process, so they are replaced and not
    // rewritten. If one is rewritten all the same, the parsers check every offset that they follow.
    unsafe { Mmap::map(file) }
}

pub(crate) fn map_page(file: &File, offset: u64) -> io::Result<Mmap> {
    // SAFETY: only the page's address is used; its bytes are never read.
    unsafe { MmapOptions::new().offset(offset).len(1).map(file) }
}

pub(crate) fn share_memory(one: u32, other: u32) -> bool {
    const KCMP_VM: u64 = 1;
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_kcmp, one, other, KCMP_VM, 0u64, 0u64) == 0 }
}
