//! The one unsafe call of this crate.
#![allow(unsafe_code)]

use std::{fs::File, io};

use memmap2::Mmap;

pub(crate) fn map_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: these files are mapped as code by a running process, so they are replaced and not
    // rewritten. If one is rewritten all the same, the parsers check every offset that they follow.
    unsafe { Mmap::map(file) }
}
