//! CPython's frames among the native ones, read from the memory of a live or a saved process.

mod code;
mod frames;
mod interpreter;
mod layout;
mod lines;
mod memory;
mod merge;
mod published;
mod threads;

use std::sync::OnceLock;

use acctrace_model::target::TargetError;
use acctrace_symbols::{Machine, Stack, native_stack};

use crate::{frames::Frames, interpreter::Interpreter};

/// The interpreter of one process at one moment. It remembers what it has read, so make one for
/// each stop or file.
#[derive(Default)]
pub struct Python {
    interpreter: OnceLock<Result<Option<Interpreter>, Problem>>,
}

impl Python {
    /// The innermost `limit` frames: the native ones, and each Python frame just inside of the
    /// native frame that runs it.
    pub fn stack(
        &self,
        machine: &dyn Machine,
        tid: u32,
        limit: usize,
    ) -> Result<Stack, TargetError> {
        let native = native_stack(machine, tid, limit);
        let interpreter = match self.interpreter(machine) {
            Ok(Some(interpreter)) => interpreter,
            Ok(None) => return native.map(merge::without_interpreter),
            Err(problem) => return native.map(|stack| merge::noting(stack, problem)),
        };
        let frames = Frames::of_thread(machine, interpreter, tid);
        let native = match native {
            Err(error @ TargetError::ThreadRunning(_)) if !frames.groups.is_empty() => {
                Stack { entries: Vec::new(), incomplete: Some(error.to_string()) }
            }
            native => native?,
        };
        Ok(merge::merge(native, frames, &interpreter.eval_loop, limit))
    }

    /// Reads all the memory that this value's `stack` needs for the thread's Python frames, so
    /// that a machine can keep it. This looks at no debug information and no native frame.
    pub fn touch(&self, machine: &dyn Machine, tid: u32) {
        if let Ok(Some(interpreter)) = self.interpreter(machine) {
            Frames::of_thread(machine, interpreter, tid);
        }
    }

    fn interpreter(&self, machine: &dyn Machine) -> &Result<Option<Interpreter>, Problem> {
        self.interpreter.get_or_init(|| Interpreter::find(machine))
    }
}

/// Why Python frames are missing.
#[derive(Debug, Clone, thiserror::Error)]
enum Problem {
    #[error("this is Python {0}, and acctrace reads the releases 3.9 to 3.15")]
    Version(String),
    #[error("the interpreter's file is not at hand, or does not export _PyRuntime")]
    NoRuntime,
    #[error("{0}")]
    Unreadable(String),
    #[error("the {0} at {1:#x} is damaged")]
    Damaged(&'static str, u64),
    #[error("the list of {0} runs in a circle")]
    Circle(&'static str),
    #[error("the innermost call of the eval loop is just starting, or is damaged")]
    Unlinked,
    #[error("there are more {0} than acctrace reads")]
    TooMany(&'static str),
    #[error("without the thread's registers, its Python state cannot be told from the others")]
    UnknownThread,
}
