//! The cache that debuginfod's clients share.

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, Read as _},
    os::unix::fs::DirBuilderExt as _,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{
    Elf,
    debug_file::{hex, open_on_host},
};

const MISS_SECONDS: u64 = 600;

/// Where the debug file with this build id is kept.
pub(crate) fn cached_path(id: &[u8]) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("DEBUGINFOD_CACHE_PATH").or_else(|| {
        let home = variable("HOME");
        let old = home.as_ref().map(|home| home.join(".debuginfod_client_cache"));
        let caches = variable("XDG_CACHE_HOME").or_else(|| Some(home?.join(".cache")));
        old.filter(|old| old.is_dir()).or_else(|| Some(caches?.join("debuginfod_client")))
    })?;
    Some(folder.join(hex(id)?).join("debuginfo"))
}

/// Whether asking would be of no use: the file is here, or an empty one marks a recent miss.
pub(super) fn is_settled(path: &Path, id: &[u8]) -> bool {
    let Some(file) = open_on_host(path) else { return false };
    let missed = file.metadata().ok().filter(|metadata| metadata.len() == 0);
    match missed.and_then(|metadata| metadata.modified().ok()) {
        Some(time) => time.elapsed().unwrap_or_default().as_secs() < miss_seconds(path),
        None => Elf::map(&file).is_ok_and(|elf| elf.has_id(id)),
    }
}

fn miss_seconds(path: &Path) -> u64 {
    let chosen = || {
        let file = open_on_host(&path.parent()?.with_file_name("cache_miss_s"))?;
        io::read_to_string(file.take(32)).ok()?.trim().parse().ok()
    };
    chosen().unwrap_or(MISS_SECONDS)
}

/// A file that can take the place of `path` in one step, and goes away if it does not.
pub(super) fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    tempfile::Builder::new().prefix("debuginfo.").tempfile_in(folder)
}

pub(super) fn note_miss(path: &Path) -> io::Result<()> {
    fs::rename(draft(path)?.into_temp_path(), path)
}
