//! A GPU's core file.

use std::{fs::File, os::unix::fs::FileExt as _};

/// Whether its ELF header is that of a CUDA core.
pub fn is_core(file: &File) -> bool {
    let mut header = [0; 20];
    // The type is ET_CORE, and the machine EM_CUDA.
    file.read_exact_at(&mut header, 0).is_ok()
        && header.starts_with(b"\x7fELF")
        && header[16..] == [4, 0, 190, 0]
}
