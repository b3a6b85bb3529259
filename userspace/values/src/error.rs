//! Why there is no value.

use acctrace_model::{target::TargetError, text::Safe};

pub(crate) type Result<T, E = ValueError> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    #[error("{}", Safe(.0))]
    Syntax(String),
    #[error("there is no '{}' here; 'info args' and 'info locals' list the variables", Safe(.0))]
    NoName(String),
    #[error("there is no type '{}' in the debug information", Safe(.0))]
    NoType(String),
    #[error("'{type_name}' has no member '{}'; 'ptype' lists its members", Safe(.name))]
    NoMember { type_name: String, name: String },
    #[error("this frame has no debug information; build with -g, or install its debug symbols")]
    NoDebugInformation,
    #[error("the value has been optimised out")]
    OptimisedOut,
    #[error("calling the program's functions is not supported, since a call could harm it")]
    Call,
    #[error("the debug information is damaged: {}", Safe(.0))]
    Damaged(String),
    /// Memory or a register could not be read or written.
    #[error("{0}")]
    Target(String),
    /// The value exists, but cannot be found.
    #[error("{}", Safe(.0))]
    Unavailable(String),
    /// The operation does not suit its operands.
    #[error("{}", Safe(.0))]
    Invalid(String),
}

impl From<TargetError> for ValueError {
    fn from(error: TargetError) -> Self {
        Self::Target(error.to_string())
    }
}

impl From<gimli::Error> for ValueError {
    fn from(error: gimli::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub(crate) fn invalid(reason: impl Into<String>) -> ValueError {
    ValueError::Invalid(reason.into())
}

pub(crate) fn unavailable(reason: impl Into<String>) -> ValueError {
    ValueError::Unavailable(reason.into())
}

pub(crate) fn damaged(what: &str) -> ValueError {
    ValueError::Damaged(what.to_owned())
}
