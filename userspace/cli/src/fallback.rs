//! When ptrace breakpoints stand in for BPF, and what the user is told about it.

use acctrace_agent::{AgentError, Scope};
use acctrace_tracer::{Mode, NO_HOLDS, TracerError};
use anyhow::bail;

const SWITCH: &str = "ACCTRACE_NO_BPF";
/// As docs/fallback.md has measured it.
pub(crate) const COST: &str = "about 170 µs";

/// Why there is no BPF.
pub(crate) struct Reason {
    pub(crate) cause: String,
    /// Completes "for BPF, ...".
    cure: &'static str,
}

impl Reason {
    pub(crate) fn forced() -> Option<Self> {
        let is_set =
            std::env::var_os(SWITCH).is_some_and(|value| !value.is_empty() && value != "0");
        is_set.then(|| Self { cause: format!("{SWITCH} is set"), cure: "unset it" })
    }

    /// `None` for a failure that breakpoints would not mend.
    pub(crate) fn of(error: &TracerError) -> Option<Self> {
        const SEE_DOCTOR: &str = "see what 'acctrace doctor' says this host lacks";
        let (cause, cure) = match error {
            TracerError::NotPermitted(action) => (
                format!("not permitted to {action}"),
                "run acctrace as root, with sudo; a container also needs --privileged",
            ),
            TracerError::System { action, error } => {
                (format!("cannot {action}: {error}"), SEE_DOCTOR)
            }
            TracerError::Rejected { error, .. } => {
                (format!("the kernel refused the BPF program: {error}"), SEE_DOCTOR)
            }
            TracerError::CannotHold => (NO_HOLDS.into(), "boot Linux 6.0 or later"),
            _ => return None,
        };
        Some(Self { cause, cure })
    }

    pub(crate) fn of_agent(error: AgentError) -> Result<Self, AgentError> {
        if let AgentError::Tracer(cause) = &error { Self::of(cause) } else { None }.ok_or(error)
    }

    /// The process to follow, if breakpoints can do what is asked.
    pub(crate) fn root_of(&self, scope: Scope, mode: Mode) -> anyhow::Result<u32> {
        let Self { cause, cure } = self;
        match scope.base() {
            _ if mode == Mode::RecordUnnamed => bail!(
                "{cause}, and without BPF every call stops its thread; leave out --no-stop, or {cure}"
            ),
            Scope::Tree(root) => Ok(root),
            _ => bail!(
                "{cause}, and without BPF acctrace can follow only a process of your own; name \
                 one with '-p PID' or '-- COMMAND', or {cure}"
            ),
        }
    }

    pub(crate) fn notice(&self) -> String {
        let Self { cause, cure } = self;
        format!(
            "{cause}, so acctrace fell back to ptrace breakpoints. Each launch or other traced \
             call stops its thread for {COST}, no other debugger can attach meanwhile, and \
             set-uid programs that the target starts lose their privileges. For BPF, {cure}"
        )
    }
}
