//! Why watching failed.

use acctrace_model::text::Safe;
use acctrace_tracer::{PlanError, TracerError};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    #[error(transparent)]
    Tracer(#[from] TracerError),
    #[error(transparent)]
    Attach(#[from] acctrace_ptrace::AttachError),
    #[error("the daemon, whose probes were in use, has ended or hangs; run the command again")]
    DaemonLost,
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
    #[error(
        "cannot probe {} in process {pid}: it was changed on an overlay mount after it was \
         mapped, and the layer with the original is out of reach; run acctrace on the host, or \
         restart the process",
        Safe(path)
    )]
    CopiedUp { pid: u32, path: String },
    #[error(
        "'{}' is not a container id, and names are known only to the container's runtime; get \
         the id from 'acctrace ps', 'docker ps' or 'crictl ps'",
        Safe(.0)
    )]
    ContainerName(String),
    #[error(
        "no running container has an id that starts with {0}; 'acctrace ps' shows those that use \
         an accelerator. In a container, acctrace needs the host's PID namespace to see others"
    )]
    NoContainer(String),
    #[error("several containers have an id that starts with {prefix}: {}; give more of it", ids.join(", "))]
    AmbiguousContainer { prefix: String, ids: Vec<String> },
}

impl AgentError {
    /// A mapped runtime could not be opened.
    pub(crate) fn opening(pid: u32, path: String, cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::StaleNetworkFileHandle => Self::CopiedUp { pid, path },
            _ => Self::Unreadable { pid, path, cause },
        }
    }
}
