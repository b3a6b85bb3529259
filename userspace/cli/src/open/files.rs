//! Tells the files of `acctrace open` apart by what is in them.

use std::{fs::File, os::unix::fs::FileExt as _, path::PathBuf};

use acctrace_model::{backend::Backend, text::safe_path};
use acctrace_saved::OpenOptions;
use acctrace_symbols::Files as _;
use anyhow::{bail, ensure};

use crate::backends::DEVICE_CORES;

const HOST_MACHINE: u16 = libc::EM_X86_64;

#[derive(Default)]
pub(super) struct Files {
    pub(super) program: Option<PathBuf>,
    /// A snapshot or a core. It is the device's file too where one core has both.
    pub(super) host: Option<PathBuf>,
    pub(super) device: Option<(&'static Backend, PathBuf)>,
}

/// The type and the machine of an ELF file.
fn elf_kind(file: &File) -> Option<(u16, u16)> {
    let mut header = [0; 20];
    file.read_exact_at(&mut header, 0).ok().filter(|()| header.starts_with(b"\x7fELF"))?;
    let field = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
    Some((field(16), field(18)))
}

impl Files {
    /// What cannot be read counts as the host's, whose reader says why.
    pub(super) fn sort(paths: Vec<PathBuf>) -> anyhow::Result<Self> {
        let (mut files, mut of_host, mut joined) = (Self::default(), Vec::new(), None);
        for path in paths {
            let file = OpenOptions::default().open_path(&path).ok();
            let kind = file.as_ref().and_then(elf_kind);
            let reader = DEVICE_CORES.iter().find(|(_, is_core)| file.iter().any(is_core));
            match reader.map(|(backend, _)| (*backend, path.clone())) {
                Some(core) if kind.is_some_and(|(_, machine)| machine != HOST_MACHINE) => {
                    if let Some((_, other)) = files.device.replace(core) {
                        let (one, other) = (safe_path(&path), safe_path(&other));
                        bail!("{other} and {one} are both GPU cores; open one at a time");
                    }
                }
                core => {
                    joined = joined.or(core);
                    let is_program = matches!(kind, Some((libc::ET_EXEC | libc::ET_DYN, _)));
                    of_host.push((path, is_program));
                }
            }
        }
        ensure!(of_host.len() < 3, "give at most an executable, a host's core and a GPU's core");
        // As for the vendors' debuggers, the executable may come with a GPU's core alone.
        if files.device.is_none() || !matches!(of_host[..], [(_, true)]) {
            files.host = of_host.pop().map(|(path, _)| path);
        }
        files.program = of_host.pop().map(|(path, _)| path);
        files.device = files.device.or(joined);
        Ok(files)
    }
}
