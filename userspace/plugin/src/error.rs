//! Why a plugin is not used.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use acctrace_model::text::{Safe, safe_path};

/// A manifest, or a whole folder, that was skipped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub struct Refusal {
    pub path: PathBuf,
    pub cause: Cause,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if let Cause::Manifest(_) = self.cause { ":" } else { ": " };
        write!(f, "{}{separator}{}", safe_path(&self.path), self.cause)
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("it has more than {0} bytes; is it a manifest?")]
    TooLarge(u64),
    #[error("it has more than {0} manifests; remove some")]
    TooMany(usize),
}

#[derive(Debug, thiserror::Error)]
#[error("{line}: {}{}{}", Safe(key), if key.is_empty() { "" } else { ": " }, Safe(problem))]
#[non_exhaustive]
pub struct ManifestError {
    pub line: usize,
    /// Such as `launch.grid`; empty for the manifest as a whole.
    pub key: String,
    /// With its cure.
    pub problem: String,
}

/// Each has the path that is at fault, which may be a folder or a link on the way.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    #[error("other users can write to {}; run: chmod go-w {}", safe_path(.0), quoted(.0))]
    Writable(PathBuf),
    #[error("every user can add files to {}; use a folder of its own", safe_path(.0))]
    Shared(PathBuf),
    #[error(
        "{} belongs to user {owner}, who could change it; if you trust it, run: sudo chown -h root {}",
        safe_path(path),
        quoted(path)
    )]
    Foreign { path: PathBuf, owner: u32 },
    #[error("{} is not executable; run: chmod +x {}", safe_path(.0), quoted(.0))]
    NotExecutable(PathBuf),
    #[error("{} is not a {}; check the path", safe_path(.0), .1)]
    WrongKind(PathBuf, &'static str),
    #[error("{} does not exist; install it, or correct the path", safe_path(.0))]
    Missing(PathBuf),
    #[error("cannot read {}: {}; check its path and permissions", safe_path(.0), .1)]
    Unreadable(PathBuf, io::Error),
}

/// For pasting into a shell.
fn quoted(path: &Path) -> String {
    let text = safe_path(path);
    match text.chars().all(|each| each.is_ascii_alphanumeric() || "/._-+".contains(each)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
