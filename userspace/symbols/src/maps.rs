//! The lines of `/proc/PID/maps`.

use std::{
    ffi::{OsStr, OsString},
    ops::Range,
    os::unix::ffi::{OsStrExt as _, OsStringExt as _},
    path::{Path, PathBuf},
};

pub(crate) const DELETED: &str = " (deleted)";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub offset: u64,
    pub inode: u64,
    /// As the process sees it, or a name such as `[stack]`. The file may be gone.
    pub path: PathBuf,
}

/// A line as the kernel wrote it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MapsLine<'a> {
    pub range: Range<u64>,
    /// Such as `r-xp`.
    pub permissions: &'a str,
    pub offset: u64,
    pub inode: u64,
    /// With its escapes, and the mark of a deleted file.
    pub name: &'a [u8],
}

impl<'a> MapsLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        let (permissions, offset, _device, inode) = (text()?, text()?, text()?, text()?);
        Some(Self {
            range: hex(start)?..hex(end)?,
            permissions,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            name: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

impl Mapping {
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let MapsLine { range, permissions, offset, inode, name } = MapsLine::parse(line)?;
        Some(Self {
            range,
            readable: permissions.contains('r'),
            writable: permissions.contains('w'),
            executable: permissions.contains('x'),
            offset,
            inode,
            path: with_newlines(Self::path_of(name)),
        })
    }

    /// `None` unless it is a file's code. Other lines are passed over cheaply.
    pub(crate) fn parse_code(line: &[u8]) -> Option<Self> {
        let permissions = line.iter().position(|byte| *byte == b' ')? + 1;
        line.get(permissions + 2).filter(|execute| **execute == b'x')?;
        Self::parse(line).filter(|mapping| mapping.inode != 0)
    }

    /// The path in a name that the kernel gave a mapping.
    pub fn path_of(name: &[u8]) -> &Path {
        Path::new(OsStr::from_bytes(name.strip_suffix(DELETED.as_bytes()).unwrap_or(name)))
    }
}

/// Whether the file is named as a dynamic loader is.
pub fn is_loader(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.starts_with(b"ld-") || name.starts_with(b"ld.so")
}

/// The kernel escapes this one character.
fn with_newlines(path: &Path) -> PathBuf {
    let mut bytes = path.as_os_str().as_bytes().to_vec();
    while bytes.contains(&b'\\')
        && let Some(at) = bytes.windows(4).position(|window| window == br"\012")
    {
        bytes.splice(at..at + 4, [b'\n']);
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_keep_their_spaces_and_lose_the_deleted_mark() {
        let line = b"7f00-8f00 r-xp 00001000 fe:00 42      /my libs/liba.so (deleted)";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!(mapping.path, Path::new("/my libs/liba.so"));
        assert_eq!((mapping.range, mapping.offset, mapping.inode), (0x7f00..0x8f00, 0x1000, 42));
        assert!(mapping.executable && !mapping.writable);
        assert_eq!(Mapping::parse(b"1-2 rw-p 0 00:00 0 ").unwrap().path, Path::new(""));
    }
}
