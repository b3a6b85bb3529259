//! The builds of CPython that the tests read, and py-spy.

use std::path::PathBuf;

use crate::dependencies_folder;

/// A `t` marks a free-threaded build.
pub const VERSIONS: [&str; 9] =
    ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"];

pub fn folder(version: &str) -> PathBuf {
    dependencies_folder().join(format!("python-{version}"))
}

pub fn py_spy_folder() -> PathBuf {
    dependencies_folder().join("py-spy")
}
