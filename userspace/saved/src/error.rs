//! Why a file cannot be opened or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use acctrace_model::text::Safe;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SavedError {
    #[error("cannot read {}: {cause}", shown(.path))]
    Read { path: PathBuf, cause: io::Error },
    /// It is something else than a snapshot or a core that acctrace reads.
    #[error("cannot open {}: {reason}", shown(.path))]
    Unsuitable { path: PathBuf, reason: String },
    #[error("{} is damaged: {}", shown(.path), Safe(.reason))]
    Damaged { path: PathBuf, reason: String },
}

impl SavedError {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.into(), cause }
    }

    pub(crate) fn unsuitable(path: &Path, reason: impl ToString) -> Self {
        Self::Unsuitable { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.into(), reason: reason.to_string() }
    }
}

pub(crate) fn shown(path: &Path) -> String {
    Safe(&path.to_string_lossy()).to_string()
}
