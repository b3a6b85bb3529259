//! The debuggers that can take a process over: where each is, and what it can see.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use acctrace_model::text::Safe;
use anyhow::{anyhow, bail};
use nix::unistd::{AccessFlags, access};

pub(crate) const COMPLETIONS: [&str; 4] =
    ["handoff cuda-gdb", "handoff gdb", "handoff lldb", "handoff rocgdb"];

/// Neither vendor puts its folder on the `PATH`, and sudo would take it off.
const VENDOR_FOLDERS: [&str; 2] = ["/usr/local/cuda/bin", "/opt/rocm/bin"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    CudaGdb,
    Rocgdb,
    Gdb,
    Lldb,
}

impl Kind {
    /// By its file's name, as in `lldb-22` or `gdb-multiarch`.
    pub(crate) fn of(debugger: &str) -> anyhow::Result<Self> {
        let name = debugger.rsplit('/').next().unwrap_or_default();
        let kinds = [
            ("cuda-gdb", Self::CudaGdb),
            ("rocgdb", Self::Rocgdb),
            ("lldb", Self::Lldb),
            ("gdb", Self::Gdb),
        ];
        match kinds.into_iter().find(|(part, _)| name.contains(part)) {
            Some((_, kind)) => Ok(kind),
            None => bail!(
                "acctrace does not know the commands of '{}'; name cuda-gdb, rocgdb, gdb or lldb, \
                 or the path of one",
                Safe(debugger)
            ),
        }
    }

    /// The debugger that it takes to stop in that back end's kernels, unless this is the one.
    pub(super) fn better_for(self, backend: &str) -> Option<&'static str> {
        let vendors = [
            (acctrace_cuda::BACKEND.name, Self::CudaGdb, "cuda-gdb"),
            (acctrace_hip::BACKEND.name, Self::Rocgdb, "rocgdb"),
        ];
        vendors.into_iter().find(|each| each.0 == backend && each.1 != self).map(|each| each.2)
    }

    pub(crate) fn find(self, debugger: &str) -> anyhow::Result<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = Vec::from_iter(env::split_paths(&path).chain(VENDOR_FOLDERS.map(Into::into)));
        let found = if debugger.contains('/') {
            Some(debugger.into()).filter(|path: &PathBuf| is_program(path))
        } else {
            let mut named = folders.iter().map(|folder| Path::new(".").join(folder).join(debugger));
            named.find(|path| is_program(path)).or_else(|| newest(debugger, &folders))
        };
        let package = match self {
            Self::CudaGdb => "the CUDA toolkit's cuda-gdb",
            Self::Rocgdb => "ROCm's rocm-gdb",
            Self::Gdb => "gdb",
            Self::Lldb => "lldb",
        };
        found.ok_or_else(|| {
            anyhow!("there is no program '{}'; install {package}, or give its path", Safe(debugger))
        })
    }
}

fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

/// LLVM's packages have only `lldb-VERSION`.
fn newest(debugger: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let with_version = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let version: u32 =
            name.to_str()?.strip_prefix(debugger)?.strip_prefix('-')?.parse().ok()?;
        Some((version, entry.path())).filter(|(_, path)| is_program(path))
    };
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    entries.filter_map(with_version).max().map(|(_, path)| path)
}
