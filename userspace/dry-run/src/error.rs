//! Why a dry run has no answer.

/// Each message completes a sentence that starts with the function's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DryRunError {
    #[error("would crash on the address {0:#x}")]
    BadAddress(u64),
    #[error("would crash or abort")]
    Crash,
    #[error("uses the memory of a device or of the kernel at {0:#x}")]
    DeviceMemory(u64),
    #[error("uses the instruction {mnemonic} at {address:#x}, which cannot be interpreted")]
    UnsupportedInstruction { mnemonic: String, address: u64 },
    #[error("runs code at {0:#x} whose file cannot be read")]
    NoCode(u64),
    #[error("calls {0}, which cannot be interpreted")]
    UnsupportedFunction(String),
    #[error("calls {0}, which has no single definition among the loaded libraries")]
    Unresolved(String),
    #[error("makes system call {0}")]
    SystemCall(u64),
    #[error("depends on a value that is not defined")]
    Undefined,
    #[error("needs thread-local storage, which cannot be found")]
    NoThreadStorage,
    #[error("takes too many steps")]
    StepLimit,
    #[error("uses too much memory")]
    MemoryLimit,
    #[error("waits for a lock that another thread holds")]
    Locked,
    #[error("reads memory that another thread is changing")]
    Changed,
    #[error("cannot be followed, since the process has gone")]
    ProcessGone,
    #[error("cannot be followed without permission to read the process's memory")]
    Denied,
}

impl DryRunError {
    /// Whether the real call would have crashed.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::BadAddress(_) | Self::Crash)
    }

    /// Whether a new dry run may succeed a moment later.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Locked | Self::Changed)
    }
}
