//! The commands of the prompt, over any `Target`.

mod examine;
mod output;
mod parse;
mod session;

use acctrace_model::{target::TargetError, text::Safe};

pub use self::{
    output::Output,
    parse::{completions, parse_time_limit},
    session::{Caller, Outcome, Session},
};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    #[error("unknown command '{}'; {}", Safe(.line), match .nearest {
        Some(nearest) => format!("did you mean '{nearest}'?"),
        None => "'help' lists the commands".into(),
    })]
    Unknown { line: String, nearest: Option<&'static str> },
    #[error("{0}")]
    Examine(&'static str),
    #[error("usage: {0}")]
    Usage(&'static str),
    #[error("'{}' is not a number or a register; write 0x1000, $rsp or $rsp+16", Safe(.0))]
    Address(String),
    #[error("there is no register '{}'; 'info registers' lists them", Safe(.0))]
    Register(String),
    #[error("'{}' is not a time; write 500ms, 20s or 5m, or 0 for no limit", Safe(.0))]
    Time(String),
    #[error(transparent)]
    Target(#[from] TargetError),
}
