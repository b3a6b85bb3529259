//! The lines of a source file that debug information names.

use std::{
    fs::File,
    io::{self, Read as _},
    ops::{Bound, RangeBounds},
    path::{self, Path},
    process,
};

use acctrace_model::{target::Frame, text::Safe};
use acctrace_symbols::{AddressSpace, Process};

const MAX_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 1000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    #[error("cannot read {}: {cause}; put the source at that path", Safe(.path))]
    Read { path: String, cause: io::Error },
    #[error("{} is not listed, since it is larger than {} MiB", Safe(.0), MAX_BYTES >> 20)]
    TooLarge(String),
}

/// The text of a frame's line, without its indentation.
pub fn source_line(space: &AddressSpace, frame: &Frame) -> Option<String> {
    let (file, number) = (SourceFile::open(space, frame.file.as_ref()?).ok()?, frame.line?);
    let (_, line) = file.lines(number..=number).pop()?;
    Some(line.trim_ascii().replace('\t', " "))
}

pub struct SourceFile {
    text: Vec<u8>,
    lines: u32,
}

impl SourceFile {
    /// Looks in the target's root, and then in acctrace's own. There a relative path starts at the
    /// working directory.
    pub fn open(space: &AddressSpace, path: impl AsRef<Path>) -> Result<Self, SourceError> {
        let path = path.as_ref();
        let name = || path.to_string_lossy().into_owned();
        let unreadable = |cause| SourceError::Read { path: name(), cause };
        let file = space.files().open_path(path).or_else(|first| {
            open_here(path).map_err(|second| match first.kind() {
                io::ErrorKind::NotFound => second,
                _ => first,
            })
        });
        let file = file.map_err(unreadable)?;
        // The files of /proc claim to be empty, and reading one may wait for ever.
        let size = file.metadata().map_err(unreadable)?.len();
        if size > MAX_BYTES {
            return Err(SourceError::TooLarge(name()));
        }
        let mut text = Vec::new();
        file.take(size).read_to_end(&mut text).map_err(unreadable)?;
        if text.starts_with(BYTE_ORDER_MARK) {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(Self { lines: split(&text).count() as u32, text })
    }

    /// The number of lines.
    pub fn len(&self) -> u32 {
        self.lines
    }

    pub fn is_empty(&self) -> bool {
        self.lines == 0
    }

    /// Those that exist, counted from 1, without their endings. A very long one is cut short and
    /// ends in `…`. They are not escaped.
    pub fn lines(&self, numbers: impl RangeBounds<u32>) -> Vec<(u32, String)> {
        let up_to_end = (Bound::Unbounded, numbers.end_bound());
        ((1..).zip(split(&self.text)))
            .take_while(|(number, _)| up_to_end.contains(number))
            .filter(|(number, _)| numbers.contains(number))
            .map(|(number, line)| {
                let line = line.strip_suffix(b"\n").unwrap_or(line);
                let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line));
                (number, shortened(&line, MAX_LINE_CHARACTERS))
            })
            .collect()
    }
}

fn open_here(path: &Path) -> io::Result<File> {
    Process(process::id()).open_path(&path::absolute(path)?)
}

fn split(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

pub(crate) fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
