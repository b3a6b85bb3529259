//! Why watching failed.

use acctrace_model::text::Safe;
use acctrace_tracer::{PlanError, TracerError};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    #[error(transparent)]
    Tracer(#[from] TracerError),
    #[error("process {0} has exited; give the pid of a running process")]
    Gone(u32),
    #[error(
        "cannot probe {} in process {pid}, which is damaged or not a {backend} runtime: {cause}; \
         reinstall that library and restart the process",
        Safe(path)
    )]
    Library { pid: u32, path: String, backend: &'static str, cause: PlanError },
    #[error(
        "cannot open {} of process {pid}: {cause}; run acctrace as root, which can open a \
         library that was deleted or replaced",
        Safe(path)
    )]
    Unreadable { pid: u32, path: String, cause: std::io::Error },
}
