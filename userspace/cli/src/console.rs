//! Where commands come from, and how their answers are shown.

use std::{collections::VecDeque, io};

use acctrace_debugger::commands::Output;
use serde::Serialize;

use crate::{
    arguments::Script,
    printer::{Printer, status},
    prompt::{self, Prompt},
};

pub(crate) struct Console {
    /// The `--ex` commands that are yet to run.
    pub(crate) script: VecDeque<String>,
    /// `None` in batch mode.
    pub(crate) prompt: Option<Prompt>,
    pub(crate) has_failed: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "result")]
struct CommandResult<'a> {
    command: &'a str,
    ok: bool,
    text: String,
    value: Option<&'a Output>,
    error: Option<String>,
}

/// `None` for an empty line or a comment.
pub(crate) fn command_in(line: &str) -> Option<&str> {
    Some(line.trim()).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

impl Console {
    pub(crate) fn start(script: Script, printer: &mut Printer) -> io::Result<Self> {
        printer.echo = !script.batch && prompt::is_interactive() && printer.is_file();
        let prompt = (!script.batch).then(Prompt::start).transpose()?;
        Ok(Self { script: script.commands.into(), prompt, has_failed: false })
    }

    pub(crate) fn show(
        &mut self,
        printer: &mut Printer,
        command: &str,
        result: anyhow::Result<Option<Output>>,
    ) {
        self.has_failed |= result.is_err();
        show_result(printer, command, result);
    }
}

pub(crate) fn show_result(
    printer: &mut Printer,
    command: &str,
    result: anyhow::Result<Option<Output>>,
) {
    let value = result.as_ref().ok().and_then(Option::as_ref);
    let error = result.as_ref().err().map(ToString::to_string);
    let text = value.map(ToString::to_string).unwrap_or_default();
    if let Some(error) = &error {
        status!("error: {error}");
    }
    printer.echo(&text);
    match printer.json {
        true => {
            printer.json_line(&CommandResult { command, ok: error.is_none(), text, value, error })
        }
        false => printer.text(text),
    }
    printer.flush();
}
