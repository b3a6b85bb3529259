//! Why the device cannot be looked at or run.

use acctrace_helper::HelperError;
use acctrace_model::{target::TargetError, text::Safe};

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    #[error("the helper of the {backend} back end {cause}; the host target still works")]
    Lost { backend: &'static str, cause: HelperError },
    #[error("{}", Safe(.0))]
    Refused(String),
    #[error("the {backend} back end cannot {what}; 'acctrace doctor' lists its abilities")]
    Unable { backend: &'static str, what: &'static str },
    #[error("with a core, acctrace cannot {0}; that takes a live process")]
    OnlyLive(&'static str),
    #[error("the process has loaded no accelerator runtime that acctrace knows")]
    NoRuntime,
    #[error("this device runs on the process's own threads, so leave out '--stop thread'")]
    NeedsAllThreads,
    #[error("the device breakpoints are in the {0} back end; delete them first")]
    OtherBackend(&'static str),
}

impl From<DeviceError> for TargetError {
    fn from(error: DeviceError) -> Self {
        Self::Device(error.to_string())
    }
}
