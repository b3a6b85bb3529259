//! Why a file cannot be opened or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use acctrace_model::{
    target::TargetError,
    text::{Safe, safe_path},
};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SavedError {
    #[error("cannot read {}: {cause}", safe_path(.path))]
    Read { path: PathBuf, cause: io::Error },
    /// It is something else than a snapshot or a core that acctrace reads.
    #[error("cannot open {}: {reason}", safe_path(.path))]
    Unsuitable { path: PathBuf, reason: String },
    #[error("{} is damaged: {}", safe_path(.path), Safe(.reason))]
    Damaged { path: PathBuf, reason: String },
    #[error("cannot write {}: {cause}{}", safe_path(.path), cure(.cause))]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot write a core of process {0}: acctrace does not hold it; save a snapshot")]
    NotHeld(u32),
    #[error("nothing was saved: {0}")]
    Target(#[from] TargetError),
    #[error("nothing was saved: the core was given up before it was complete")]
    Cancelled,
}

fn cure(cause: &io::Error) -> &'static str {
    use io::ErrorKind as Kind;
    match cause.kind() {
        Kind::StorageFull | Kind::QuotaExceeded => "; make room, or name a file on another disk",
        Kind::FileTooLarge => "; raise 'ulimit -f', or name a file on another disk",
        Kind::PermissionDenied | Kind::ReadOnlyFilesystem => "; name a file in a writable folder",
        Kind::NotFound => "; create the folder first",
        _ => "",
    }
}

impl SavedError {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.into(), cause }
    }

    pub(crate) fn write(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Write { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn unsuitable(path: &Path, reason: impl ToString) -> Self {
        Self::Unsuitable { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.into(), reason: reason.to_string() }
    }
}
