//! Reading the state of something that is stopped. Commands know a target only through this.

use std::fmt;

use serde::Serialize;

use crate::text::Safe;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    #[error("cannot read memory at {0:#x}: nothing is mapped there")]
    Memory(u64),
    #[error("there is no thread {0}; 'info threads' lists them")]
    NoThread(u32),
    #[error("thread {0} is running, so its registers cannot be read")]
    ThreadRunning(u32),
    #[error("the process is no longer stopped")]
    Resumed,
    #[error("cannot read memory at {0:#x}: it was not saved")]
    NotSaved(u64),
    #[error("cannot write memory at {0:#x}: nothing writable is mapped there")]
    NotWritable(u64),
    #[error("there is no register '{}'; 'info registers' lists them", Safe(.0))]
    NoRegister(String),
    #[error("a saved process cannot be changed")]
    ReadOnly,
    #[error("the kernel does not allow that value in the register")]
    Refused,
    /// What a device's back end said, or what became of it.
    #[error("{}", Safe(.0))]
    Device(String),
}

pub trait Target {
    fn threads(&self) -> Vec<Thread>;
    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError>;
    /// Fills `buffer`, or fails with the first address that cannot be read.
    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError>;
    fn read_word(&self, address: u64) -> Result<u64, TargetError> {
        let mut bytes = [0; 8];
        self.read_memory(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }
    /// The innermost `limit` frames.
    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError>;
    /// The text of a frame's line, where its source file is at hand.
    fn source_line(&self, frame: &Frame) -> Option<String>;
}

#[derive(Debug, Clone, Serialize)]
pub struct Thread {
    pub tid: u32,
    pub name: String,
    /// Why this thread was not stopped with the others.
    pub running: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Register {
    pub name: &'static str,
    #[serde(serialize_with = "hex")]
    pub value: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Backtrace {
    pub frames: Vec<Frame>,
    /// Why the frames end before the stack does.
    pub incomplete: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Frame {
    #[serde(serialize_with = "hex")]
    pub address: u64,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    /// The compiler inlined this function into the next frame.
    pub inlined: bool,
}

impl Frame {
    /// The `module` of a frame of Python code. Its `address` is that of the interpreter's frame
    /// that runs it.
    pub const PYTHON: &str = "[python]";

    pub fn is_python(&self) -> bool {
        self.module.as_deref() == Some(Self::PYTHON)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Safe(self.function.as_deref().unwrap_or("??")))?;
        match (&self.file, self.line, &self.module) {
            (Some(file), Some(line), _) => write!(f, " at {}:{line}", Safe(file))?,
            (_, _, Some(module)) => write!(f, " from {}", Safe(module))?,
            _ => {}
        }
        f.write_str(if self.inlined { " (inlined)" } else { "" })
    }
}

/// Writes a value that may use all 64 bits, which JSON readers do not keep in a number.
pub fn hex<S: serde::Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{value:#x}"))
}
