//! A stop that is not at a launch.

use std::fmt;

use acctrace_model::{target::Frame, text::Safe};
use serde::Serialize;

use crate::LaneFocus;

/// Its values are as `print` shows them, and so safe for a terminal.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
#[non_exhaustive]
pub enum HaltCause {
    Attach,
    Interrupt,
    Breakpoint {
        breakpoint: u32,
    },
    /// With no old value, it was read and not changed.
    Watchpoint {
        breakpoint: u32,
        expression: String,
        old_value: Option<String>,
        new_value: String,
    },
    /// The frame that held the watched value has returned, and the watchpoint is deleted.
    OutOfScope {
        breakpoint: u32,
    },
    Step,
    Finish {
        returned: Option<String>,
    },
    /// With the address of a fault.
    Signal {
        signal: String,
        address: Option<String>,
    },
    /// The launch of an `enter` is at its first instruction.
    Entered,
    /// Of a lane, with the address that it touched.
    Fault {
        description: String,
        address: Option<String>,
    },
    /// The lane that was stepping has left its kernel.
    LaneExited,
    /// The device ran alone, and has no work left.
    DeviceIdle,
    /// A condition or a step could not be carried out.
    Error {
        error: String,
    },
}

impl HaltCause {
    pub(crate) fn fault(description: String, address: Option<u64>) -> Self {
        Self::Fault { description, address: address.map(|at| format!("{at:#x}")) }
    }
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Halt {
    pub pid: u32,
    pub tid: u32,
    pub process: String,
    #[serde(flatten)]
    pub cause: HaltCause,
    pub frame: Option<Frame>,
    pub source_line: Option<String>,
    /// `host` or `device`: the one that `frame` is in.
    pub target: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<LaneFocus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The thread stands within a line, so its address is shown.
    #[serde(skip)]
    pub(crate) is_within_line: bool,
}

/// Whole lines, each with its newline.
impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, tid, process, cause, .. } = self;
        let is_expected = matches!(cause, HaltCause::Step | HaltCause::Finish { .. });
        match &self.focus {
            _ if is_expected => {}
            Some(focus) => write!(f, "{focus}, stopped")?,
            None => write!(f, "Process {pid} ({}), thread {tid}, stopped", Safe(process))?,
        }
        let about = |address: &Option<String>| {
            address.as_ref().map(|address| format!(" for address {address}")).unwrap_or_default()
        };
        match cause {
            HaltCause::Entered => writeln!(f, " at its entry")?,
            HaltCause::Fault { description, address } => {
                writeln!(f, " at a fault: {}{}", Safe(description), about(address))?
            }
            HaltCause::LaneExited => writeln!(f, ": it has left the kernel")?,
            HaltCause::DeviceIdle => writeln!(f, ": the device has finished its work")?,
            HaltCause::Attach | HaltCause::Interrupt => writeln!(f)?,
            HaltCause::Breakpoint { breakpoint } => writeln!(f, " at breakpoint {breakpoint}")?,
            HaltCause::Watchpoint { breakpoint, expression, old_value, new_value } => {
                writeln!(f, " at watchpoint {breakpoint}: {}", Safe(expression))?;
                match old_value {
                    Some(old) => writeln!(f, "  Old value = {old}\n  New value = {new_value}")?,
                    None => writeln!(f, "  Value = {new_value}")?,
                }
            }
            HaltCause::OutOfScope { breakpoint } => {
                writeln!(f, ": watchpoint {breakpoint} is deleted, since its frame has returned")?
            }
            HaltCause::Signal { signal, address } => {
                writeln!(f, " at {signal}{}, which will end it", about(address))?
            }
            HaltCause::Error { error } => writeln!(f, ": {error}")?,
            HaltCause::Step | HaltCause::Finish { .. } => {}
        }
        if let Some(frame) = &self.frame {
            f.write_str(if is_expected { "" } else { "  " })?;
            match self.is_within_line {
                true => writeln!(f, "{:#018x} in {frame}", frame.address)?,
                false => writeln!(f, "{}{frame}", if is_expected { "" } else { "in " })?,
            }
            if let (Some(number), Some(line)) = (frame.line, &self.source_line) {
                writeln!(f, "  {number:>5}  {}", Safe(line))?;
            }
        }
        self.note.iter().try_for_each(|note| writeln!(f, "  ({})", Safe(note)))?;
        match cause {
            HaltCause::Finish { returned: Some(value) } => writeln!(f, "Value returned is {value}"),
            _ => Ok(()),
        }
    }
}
