//! The lines of `/proc/PID/maps`.

use std::{
    ffi::OsStr,
    ops::Range,
    os::unix::ffi::OsStrExt as _,
    path::{Path, PathBuf},
};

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

impl Mapping {
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        let (permissions, offset, _device, inode) = (text()?, text()?, text()?, text()?);
        Some(Self {
            range: hex(start)?..hex(end)?,
            readable: permissions.contains('r'),
            writable: permissions.contains('w'),
            executable: permissions.contains('x'),
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            path: Self::path_of(fields.next().unwrap_or_default().trim_ascii_start()).to_owned(),
        })
    }

    /// The path in a name that the kernel gave a mapping.
    pub fn path_of(name: &[u8]) -> &Path {
        Path::new(OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)))
    }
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
