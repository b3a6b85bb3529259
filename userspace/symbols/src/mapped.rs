//! From a mapping to its file, which its path may no longer lead to.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
};

use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, fstatfs};

use crate::{Mapping, Process, dynamic, maps::DELETED};

const MAX_MOUNTINFO_BYTES: u64 = 4 << 20;
const MAX_LOWER_CANDIDATES: usize = 4096;

impl Process {
    /// Opens the very file that is mapped, even when its path now leads to another.
    pub fn open_mapped(self, mapping: &Mapping) -> io::Result<File> {
        let file = self.open_as_mounted(mapping)?;
        let is_overlaid =
            fstatfs(&file).is_ok_and(|fs| fs.filesystem_type() == OVERLAYFS_SUPER_MAGIC);
        if !is_overlaid || self.maps_pages_of(mapping, &file) != Some(false) {
            return Ok(file);
        }
        self.open_in_lower_layer(mapping).ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::StaleNetworkFileHandle,
                "an overlay mount copied the file up after it was mapped",
            )
        })
    }

    /// The name that the mapped library gives itself.
    pub fn soname(self, mapping: &Mapping) -> io::Result<Option<PathBuf>> {
        self.open_as_mounted(mapping).map(|file| dynamic::soname(&file))
    }

    /// The mapping's path, with its ending back if that only looked like the mark of deletion.
    pub fn exact_path(self, mapping: &Mapping) -> PathBuf {
        let marked = with_deleted_mark(&mapping.path);
        if self.open_inode(&marked, mapping.inode).is_ok() { marked } else { mapping.path.clone() }
    }

    fn open_as_mounted(self, mapping: &Mapping) -> io::Result<File> {
        let link =
            self.entry(&format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end));
        // Opening a mapped device could have effects of its own.
        if fs::metadata(&link).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("not a regular file"));
        }
        // `map_files` needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
        File::open(link).or_else(|_| self.open_inode(&mapping.path, mapping.inode)).or_else(
            |error| {
                self.open_inode(&with_deleted_mark(&mapping.path), mapping.inode)
                    // Under chroot, the path starts from the reader's root.
                    .or_else(|_| Self::own().open_inode(&mapping.path, mapping.inode))
                    .map_err(|_| error)
            },
        )
    }

    fn open_inode(self, path: &Path, inode: u64) -> io::Result<File> {
        let file = self.open_path(path)?;
        match file.metadata()?.ino() == inode {
            true => Ok(file),
            false => Err(io::Error::other("the file was replaced after it was mapped")),
        }
    }

    /// The page frames confirm a guess, so every layer is tried with every ending of the path.
    fn open_in_lower_layer(self, mapping: &Mapping) -> Option<File> {
        let mounts = self.read_up_to("mountinfo", MAX_MOUNTINFO_BYTES).ok()?;
        let mounts = String::from_utf8_lossy(&mounts);
        let parts: Vec<_> = mapping.path.iter().skip(1).collect();
        let endings = || (0..parts.len()).map(|from| PathBuf::from_iter(&parts[from..]));
        lower_layers(&mounts)
            .flat_map(|layer| endings().map(move |ending| layer.join(ending)))
            .take(MAX_LOWER_CANDIDATES)
            .flat_map(|path| [Self::own(), Self(1)].map(|viewer| viewer.open_path(&path)))
            .flatten()
            .find(|file| self.maps_pages_of(mapping, file) == Some(true))
    }
}

fn lower_layers(mountinfo: &str) -> impl Iterator<Item = PathBuf> {
    (mountinfo.split([' ', ',', '\n']))
        .filter_map(|option| option.strip_prefix("lowerdir=").or(option.strip_prefix("lowerdir+=")))
        .flat_map(|layers| layers.split(':'))
        .map(|layer| layer.replace(r"\040", " ").into())
}

fn with_deleted_mark(path: &Path) -> PathBuf {
    let mut marked = path.as_os_str().to_owned();
    marked.push(DELETED);
    marked.into()
}
