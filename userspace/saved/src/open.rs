//! Opening a file by what is in it.

use std::{os::unix::fs::FileExt as _, path::Path};

use acctrace_symbols::{Machine, ModuleCache};

use crate::{About, Core, OpenOptions, SavedError, elf, search::open_regular, snapshot};

/// How files start that hold a core in another form, and the command that frees it.
const WRAPPERS: [(&[u8], &str, &str); 5] = [
    (b"\x28\xb5\x2f\xfd", "compressed", "'zstd -d', or 'coredumpctl dump -o FILE' for systemd's"),
    (b"\x04\x22\x4d\x18", "compressed", "'lz4 -d', or 'coredumpctl dump -o FILE' for systemd's"),
    (b"\xfd7zXZ\0", "compressed", "'xz -d', or 'coredumpctl dump -o FILE' for systemd's"),
    (b"\x1f\x8b", "compressed", "'gunzip'"),
    (b"ProblemType:", "a report of apport", "'apport-unpack', and open CoreDump"),
];

#[non_exhaustive]
pub struct Opened {
    pub machine: Box<dyn Machine>,
    pub about: About,
    /// What is missing from the file or from this host. They are safe to print.
    pub warnings: Vec<String>,
}

/// Opens a snapshot or a core.
pub fn open(path: &Path, options: &OpenOptions, cache: &ModuleCache) -> Result<Opened, SavedError> {
    options.check()?;
    let file = open_regular(path).map_err(|cause| SavedError::read(path, cause))?;
    let mut start = [0; 16];
    let length = file.read_at(&mut start, 0).map_err(|cause| SavedError::read(path, cause))?;
    let start = &start[..length];
    if start.is_empty() {
        return Err(SavedError::unsuitable(path, "it is empty"));
    }
    if let Some((_, what, cure)) = WRAPPERS.iter().find(|(mark, ..)| start.starts_with(mark)) {
        return Err(SavedError::unsuitable(path, format!("it is {what}; unpack it with {cure}")));
    }
    if !start.starts_with(&elf::MAGIC[..4]) {
        return snapshot::read(file, path, options, cache);
    }
    let core = Core::read(file, path, options, cache)?;
    let (about, warnings) = (core.about().clone(), core.warnings().to_vec());
    Ok(Opened { machine: Box::new(core), about, warnings })
}
