//! What can go wrong with probes.

use std::io;

/// What is so where `Probes::can_hold` is false.
pub const NO_HOLDS: &str = "no thread can wait in this kernel's probes";

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TracerError {
    #[error(
        "not permitted to {0}; run acctrace as root, with sudo. A container also needs \
         --privileged"
    )]
    NotPermitted(&'static str),
    #[error("cannot {action}: {error}; 'acctrace doctor' shows what this host lacks")]
    System { action: &'static str, error: io::Error },
    #[error(
        "the kernel refused the BPF program: {error}; acctrace needs Linux 5.15 or later with \
         uprobes and BTF\n{log}"
    )]
    Rejected { error: io::Error, log: String },
    #[error("{NO_HOLDS}; that takes Linux 6.0 or later")]
    CannotHold,
    #[error("the built-in BPF object is unusable: {0}; rebuild it with 'cargo xtask ebpf'")]
    Object(String),
}

impl TracerError {
    /// For `map_err`: `action` completes "cannot ...".
    pub fn during(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            io::ErrorKind::PermissionDenied => Self::NotPermitted(action),
            _ => Self::System { action, error },
        }
    }

    pub(crate) fn object(error: impl ToString) -> Self {
        Self::Object(error.to_string())
    }

    pub(crate) fn from_map(error: aya::maps::MapError) -> Self {
        use aya::maps::MapError;
        match error {
            MapError::CreateError { io_error, .. } => Self::during("create BPF maps")(io_error),
            MapError::SyscallError(failed) => Self::during("use a BPF map")(failed.io_error),
            other => Self::object(other),
        }
    }
}

/// Why a file cannot be probed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    #[error(transparent)]
    Elf(#[from] acctrace_symbols::ElfError),
    #[error("its symbol table has no launch function")]
    NoEntryPoints,
    #[error("the code of {0} is not valid")]
    InvalidCode(&'static str),
}
