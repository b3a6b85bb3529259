//! Lets a client read files as the process sees them.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::unix::{
        ffi::OsStrExt as _,
        fs::{FileExt as _, MetadataExt as _},
    },
    path::Path,
};

use acctrace_symbols::Process;

use super::{MALFORMED, Reply, exchange::Exchange, number, numbers, packet::MAX_PACKET_BYTES};

const MAX_OPEN_FILES: u64 = 1024;
/// What debuggers read of a process. The others may be written to, or wait.
const PROCESS_ENTRIES: [&str; 7] =
    ["maps", "smaps", "status", "stat", "cmdline", "auxv", "coredump_filter"];

// The protocol's own error numbers.
const NOT_FOUND: u8 = 2;
const BAD_DESCRIPTOR: u8 = 9;
const DENIED: u8 = 13;
const TOO_MANY: u8 = 24;
const READ_ONLY: u8 = 30;

fn failure(code: u8) -> Reply {
    Ok(format!("F-1,{code:x}").into())
}

fn with_data(data: &[u8]) -> Reply {
    Ok([format!("F{:x};", data.len()).as_bytes(), data].concat())
}

impl Exchange<'_> {
    pub(super) fn file_request(&mut self, arguments: &str) -> Reply {
        let (operation, arguments) = arguments.split_once(':').ok_or(MALFORMED)?;
        match operation {
            "setfs" => Ok(b"F0".into()),
            "open" => {
                let (path, rest) = arguments.split_once(',').ok_or(MALFORMED)?;
                let (path, [flags, _]) = (hex::decode(path).or(Err(MALFORMED))?, numbers(rest)?);
                let free = (1..=MAX_OPEN_FILES).find(|each| !self.client.files.contains_key(each));
                match (flags & 0x7ff, free) {
                    (0, Some(free)) => match self.open(OsStr::from_bytes(&path).as_ref()) {
                        Ok(file) => {
                            self.client.files.insert(free, file);
                            Ok(format!("F{free:x}").into())
                        }
                        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                            failure(DENIED)
                        }
                        Err(_) => failure(NOT_FOUND),
                    },
                    (0, None) => failure(TOO_MANY),
                    _ => failure(READ_ONLY),
                }
            }
            "close" => match self.client.files.remove(&number(arguments)?) {
                Some(_) => Ok(b"F0".into()),
                None => failure(BAD_DESCRIPTOR),
            },
            "pread" => {
                let [descriptor, length, offset] = numbers(arguments)?;
                let mut data = vec![0; length.min(MAX_PACKET_BYTES as u64 / 2 - 16) as usize];
                let read =
                    self.client.files.get(&descriptor).map(|it| it.read_at(&mut data, offset));
                read.and_then(Result::ok)
                    .map_or(failure(BAD_DESCRIPTOR), |read| with_data(&data[..read]))
            }
            "fstat" => match self.client.files.get(&number(arguments)?).map(File::metadata) {
                Some(Ok(about)) => {
                    let short =
                        [0, about.ino() as u32, about.mode(), 1, about.uid(), about.gid(), 0];
                    let long = [about.len(), about.blksize(), about.blocks()];
                    let times = [about.atime(), about.mtime(), about.ctime()]
                        .map(|it| (it as u32).to_be_bytes());
                    with_data(
                        &[
                            short.map(u32::to_be_bytes).concat(),
                            long.map(u64::to_be_bytes).concat(),
                            times.concat(),
                        ]
                        .concat(),
                    )
                }
                _ => failure(BAD_DESCRIPTOR),
            },
            "pwrite" | "unlink" => failure(READ_ONLY),
            _ => Ok(Vec::new()),
        }
    }

    fn open(&mut self, path: &Path) -> io::Result<File> {
        if let Some(name) = self.shared.folder.name_of(path) {
            return File::open(self.shared.folder.path(name));
        }
        // The process's own /proc may number it differently.
        let entry = PROCESS_ENTRIES.into_iter().find(|entry| path.ends_with(entry));
        if let Some(entry) = entry.filter(|_| path.starts_with(format!("/proc/{}", self.pid()))) {
            return File::open(Process(self.pid()).live_thread().entry(entry));
        }
        let sight = self.sight().map_err(|_| io::ErrorKind::NotFound)?;
        let space = sight.machine.space();
        // What is mapped may have been replaced or deleted since.
        match space.mappings().iter().find(|it| self.is_host() && it.executable && it.path == path)
        {
            Some(mapping) => space.files().open_mapped(mapping),
            None => space.files().open_path(path),
        }
    }
}
