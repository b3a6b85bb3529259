//! Finds the debug information that was taken out of a file.

use std::{
    ffi::{CStr, OsStr},
    fs::File,
    os::unix::{ffi::OsStrExt as _, fs::OpenOptionsExt as _},
    path::{Path, PathBuf},
    sync::Arc,
};

use nix::libc;

use crate::{Elf, Files, debuginfod::cached_path};

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// Where a module was loaded from, and so where to look for what belongs to it.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) files: Arc<dyn Files>,
    pub(crate) path: PathBuf,
}

impl Origin {
    /// The first of `paths` that `accept` takes: in the target's root, or else on this host.
    pub(crate) fn first<T>(
        &self,
        paths: &[PathBuf],
        accept: impl Fn(Elf, &Path) -> Option<T>,
    ) -> Option<T> {
        let inside = paths.iter().map(|path| (self.files.open_path(path).ok(), path));
        let outside = paths.iter().map(|path| (open_on_host(path), path));
        inside.chain(outside).find_map(|(file, path)| accept(Elf::map(&file?).ok()?, path))
    }

    /// The separate debug file of `elf`, and where it was found.
    pub(crate) fn debug_file(&self, elf: &Elf) -> Option<(Elf, PathBuf)> {
        let link = elf.link(".gnu_debuglink");
        let mut paths = Vec::from_iter(elf.build_id().and_then(path_by_build_id));
        if let Some(name) = link.and_then(|(name, _)| name.file_name())
            && let Some(folder) = self.path.parent()
        {
            let below = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
            paths.extend([folder, &folder.join(".debug"), &below].map(|each| each.join(name)));
        }
        paths.extend(elf.build_id().and_then(cached_path));
        self.first(&paths, |found, path| {
            let adds = |name| found.stored(name).is_some() && elf.stored(name).is_none();
            let belongs = || match (elf.build_id(), found.build_id()) {
                (Some(wanted), Some(id)) => wanted == id,
                _ => link.and_then(|(_, rest)| rest.last_chunk()) == Some(&checksum(&found)),
            };
            ((adds(".debug_info") || adds(".symtab")) && belongs()).then(|| (found, path.into()))
        })
    }

    /// The file into which dwz moved what `debug`, found at `path`, shares with others.
    pub(crate) fn supplement(&self, debug: &Elf, path: &Path) -> Option<Elf> {
        let (name, id) = debug.supplement_link()?;
        // A relative name starts from the real file, to which a build id is often only a link.
        let real = path.canonicalize().ok();
        let beside = [Some(path), real.as_deref()].map(|path| Some(path?.parent()?.join(name)));
        let paths = beside.into_iter().chain([path_by_build_id(id), cached_path(id)]).flatten();
        self.first(&Vec::from_iter(paths), |found, _| found.has_id(id).then_some(found))
    }
}

impl Elf {
    pub(crate) fn has_id(&self, id: &[u8]) -> bool {
        self.build_id().or_else(|| Some(self.standard_link()?.1)) == Some(id)
    }

    /// A section that holds a path, and what follows that.
    fn link(&self, section: &str) -> Option<(&Path, &[u8])> {
        path_and_rest(self.stored(section)?.bytes())
    }

    /// DWARF 5's own form of the link to a supplement, with an id of less than 128 bytes.
    fn standard_link(&self) -> Option<(&Path, &[u8])> {
        let (path, rest) = path_and_rest(self.stored(".debug_sup")?.bytes().get(3..)?)?;
        let (length, id) = rest.split_first()?;
        Some((path, id.get(..*length as usize)?))
    }

    pub(crate) fn supplement_link(&self) -> Option<(&Path, &[u8])> {
        self.link(".gnu_debugaltlink").or_else(|| self.standard_link())
    }
}

fn path_and_rest(bytes: &[u8]) -> Option<(&Path, &[u8])> {
    let name = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
    (name.len() < libc::PATH_MAX as usize)
        .then(|| (Path::new(OsStr::from_bytes(name)), &bytes[name.len() + 1..]))
}

/// A target names these paths, and opening a device or a pipe could have effects or block.
pub(crate) fn open_on_host(path: &Path) -> Option<File> {
    let found = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
    found.metadata().ok().filter(|metadata| metadata.is_file())?;
    File::open(crate::elf::path_to_open(&found)).ok()
}

fn checksum(elf: &Elf) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    elf.data.sweep(elf.bytes(), 0, |_, piece| {
        crc.update(piece);
        true
    });
    crc.sum().to_le_bytes()
}

pub(crate) fn hex(id: &[u8]) -> Option<String> {
    (2..=64).contains(&id.len()).then(|| id.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn path_by_build_id(id: &[u8]) -> Option<PathBuf> {
    hex(id).map(|id| format!("{DEBUG_FOLDER}/.build-id/{}/{}.debug", &id[..2], &id[2..]).into())
}
