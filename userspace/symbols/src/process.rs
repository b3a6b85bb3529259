//! A process, as `/proc` shows it.

use std::{
    fs::{self, File},
    io::{self, Read as _},
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{OFlag, OpenHow, ResolveFlag, openat, openat2},
    sys::stat::Mode,
};

use crate::Mapping;

/// Its bit in a `Status::mask` of capabilities.
pub const CAP_SYS_PTRACE: u32 = 19;
const MAX_COMMAND_BYTES: u64 = 16 << 10;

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
    pub fn read(mut file: File) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        file.read_to_end(&mut bytes)?;
        Ok(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.parse().ok()
    }

    /// A set of signals or of capabilities.
    pub fn mask(&self, name: &str) -> Option<u64> {
        u64::from_str_radix(self.field(name)?, 16).ok()
    }

    /// The letter that `ps` shows.
    pub fn state(&self) -> Option<char> {
        self.field("State")?.chars().next()
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.state(), Some('Z' | 'X'))
    }

    /// The thread that holds this one with ptrace.
    pub fn tracer(&self) -> Option<Process> {
        self.number("TracerPid").filter(|pid| *pid != 0).map(Process)
    }
}

impl Process {
    pub fn own() -> Self {
        Self(std::process::id())
    }

    pub fn all() -> io::Result<Vec<u32>> {
        numbered_entries(Path::new("/proc"))
    }

    pub fn entry(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// The start of an entry whose size the process chooses.
    pub(crate) fn read_up_to(self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(8192);
        File::open(self.entry(name))?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// An entry of one short line. Stops read some for each thread, so this takes a single `read`.
    pub fn read_line(self, name: &str) -> io::Result<String> {
        let mut bytes = [0; 512];
        let length = File::open(self.entry(name))?.read(&mut bytes)?;
        let line = &bytes[..length];
        Ok(String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(line)).into_owned())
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
        self.read_line("comm").unwrap_or_else(|_| "?".into())
    }

    pub fn status(self) -> io::Result<Status> {
        Status::read(File::open(self.entry("status"))?)
    }

    /// In order of address.
    pub fn mappings(self) -> io::Result<Vec<Mapping>> {
        let text = fs::read(self.entry("maps"))?;
        Ok(text.split(|byte| *byte == b'\n').filter_map(Mapping::parse).collect())
    }

    /// The executable mappings of files, and a thread through which they can be opened.
    pub fn mapped_code(self) -> io::Result<(Self, Vec<Mapping>)> {
        let read = |thread: Self| thread.read_up_to("maps", u64::MAX).map(|text| (thread, text));
        let (thread, text) = match read(self) {
            Ok((thread, text)) if !text.is_empty() => (thread, text),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            _ => read(self.live_thread())?,
        };
        let lines = text.split(|byte| *byte == b'\n');
        Ok((thread, lines.filter_map(Mapping::parse_code).collect()))
    }

    /// The start of the command line, which the process may have rewritten.
    pub fn command(self) -> Vec<String> {
        let text = self.read_up_to("cmdline", MAX_COMMAND_BYTES).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        text.trim_end_matches('\0').split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn program(self) -> Option<PathBuf> {
        let link = fs::read_link(self.entry("exe")).ok()?;
        Some(Mapping::path_of(link.as_os_str().as_encoded_bytes()).to_owned())
    }

    /// The parent's pid, and that of the session's leader.
    pub fn parent_and_session(self) -> Option<[u32; 2]> {
        self.stat_fields([4, 6]).map(|fields| fields.map(|field| field as u32))
    }

    /// Numbers of `/proc/PID/stat`, by their places in proc_pid_stat(5), from the fourth on.
    pub fn stat_fields<const N: usize>(self, places: [usize; N]) -> Option<[u64; N]> {
        let stat = self.read_up_to("stat", 2048).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let field = |place: &usize| after_name.split_whitespace().nth(place - 3)?.parse().ok();
        places.iter().map(field).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// As a child of `vfork` does. False where the kernel cannot tell.
    pub fn shares_memory_with(self, other: Self) -> bool {
        crate::sys::share_memory(self.0, other.0)
    }

    /// Opens a regular file as the process would find it; links cannot lead out of its root.
    pub fn open_path(self, path: &Path) -> io::Result<File> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT);
        let root = File::open(self.entry("root"))?;
        let found = File::from(match openat2(&root, path, how) {
            // Some sandboxes lack the call. No link leads out of a root that is ours too.
            Err(Errno::ENOSYS | Errno::EPERM)
                if FileId::of(&root)? == FileId::of(&File::open("/")?)? =>
            {
                openat(&root, path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
            }
            found => found,
        }?);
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
