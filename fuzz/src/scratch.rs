//! A folder of the thread's own, for the parsers that take a path.

use std::{fs, path::PathBuf};

use acctrace_saved::OpenOptions;
use acctrace_tests::Workshop;

thread_local!(static FOLDER: Workshop = Workshop::default());

pub(crate) fn path(name: &str) -> PathBuf {
    FOLDER.with(|folder| folder.path(name))
}

pub(crate) fn file(name: &str, contents: &[u8]) -> PathBuf {
    let path = path(name);
    // The earlier one may still be mapped.
    let _ = fs::remove_file(&path);
    fs::write(&path, contents).unwrap();
    path
}

/// No library of this host is found, so none has to be read.
pub(crate) fn as_root() -> OpenOptions {
    let mut options = OpenOptions::default();
    options.sysroot = Some(path(""));
    options
}
