//! A process, as `/proc` shows it.

use std::{
    fs::{self, File},
    io::{self, Read as _},
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use crate::Mapping;

/// A process, or one of its threads: `/proc` answers for a thread's id as well.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Process(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

/// The text of `/proc/PID/status`.
pub struct Status(String);

impl Status {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.parse().ok()
    }

    pub fn has_exited(&self) -> bool {
        self.field("State").is_some_and(|state| state.starts_with(['Z', 'X']))
    }

    /// The thread that holds this one with ptrace.
    pub fn tracer(&self) -> Option<Process> {
        self.number("TracerPid").filter(|pid| *pid != 0).map(Process)
    }
}

impl Process {
    pub fn all() -> io::Result<Vec<u32>> {
        numbered_entries(Path::new("/proc"))
    }

    pub fn entry(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// The start of an entry whose size the process chooses.
    pub(crate) fn read_up_to(self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(4096);
        File::open(self.entry(name))?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn threads(self) -> io::Result<Vec<u32>> {
        numbered_entries(&self.entry("task"))
    }

    /// Whether this very thread exists and has not exited.
    pub fn is_live(self) -> bool {
        self.status().is_ok_and(|status| !status.has_exited())
    }

    /// A thread through which to see the process's memory: the main one, unless that has exited.
    pub fn live_thread(self) -> Self {
        if self.is_live() {
            return self;
        }
        let mut threads = self.threads().unwrap_or_default().into_iter().map(Self);
        threads.find(|thread| thread.is_live()).unwrap_or(self)
    }

    /// The short name, or `?` once the process has gone.
    pub fn name(self) -> String {
        let name = fs::read(self.entry("comm")).unwrap_or_else(|_| b"?".into());
        String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)).into_owned()
    }

    pub fn status(self) -> io::Result<Status> {
        Ok(Status(String::from_utf8_lossy(&fs::read(self.entry("status"))?).into_owned()))
    }

    /// In order of address.
    pub fn mappings(self) -> io::Result<Vec<Mapping>> {
        let text = fs::read(self.entry("maps"))?;
        Ok(text.split(|byte| *byte == b'\n').filter_map(Mapping::parse).collect())
    }

    /// Opens the very file that is mapped, even when its path now leads to another.
    pub fn open_mapped(self, mapping: &Mapping) -> io::Result<File> {
        let link =
            self.entry(&format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end));
        // Opening a mapped device could have effects of its own.
        if fs::metadata(&link).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("not a regular file"));
        }
        // `map_files` needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
        File::open(link).or_else(|_| {
            let file = self.open_path(&mapping.path)?;
            match file.metadata()?.ino() == mapping.inode {
                true => Ok(file),
                false => Err(io::Error::other("the file was replaced after it was mapped")),
            }
        })
    }

    /// Opens a regular file as the process would find it; links cannot lead out of its root.
    pub fn open_path(self, path: &Path) -> io::Result<File> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT);
        let found = File::from(openat2(File::open(self.entry("root"))?, path, how)?);
        match found.metadata()?.is_file() {
            true => File::open(crate::elf::path_to_open(&found)),
            false => Err(io::Error::other("not a regular file")),
        }
    }
}

fn numbered_entries(folder: &Path) -> io::Result<Vec<u32>> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    Ok(fs::read_dir(folder)?.flatten().filter_map(number).collect())
}
