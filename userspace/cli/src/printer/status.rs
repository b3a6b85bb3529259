//! Text that is no record: lines of status, and whole answers.

use std::{
    fmt,
    io::{self, Write as _},
};

use anyhow::anyhow;

/// A line on standard error. Unlike `eprintln!`, it survives a closed terminal.
macro_rules! status {
    ($($format:tt)*) => { $crate::printer::write_status(format_args!($($format)*)) };
}
pub(crate) use status;

pub(crate) fn write_status(message: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("acctrace: {message}\n").as_bytes());
}

/// For a command that has all its output at once. Returns false if the reader has left.
pub(crate) fn write_answer(text: &str) -> anyhow::Result<bool> {
    let mut output = io::stdout();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true).map_err(|error| {
            anyhow!("cannot write to standard output: {error}; make room, or send it elsewhere")
        }),
    }
}
