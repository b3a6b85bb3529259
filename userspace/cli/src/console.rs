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
    /// So many commands are yet to be shown before their answers.
    to_echo: usize,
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
        let to_echo = if script.is_tour && !printer.json { script.commands.len() } else { 0 };
        Ok(Self { script: script.commands.into(), prompt, has_failed: false, to_echo })
    }

    pub(crate) fn show(
        &mut self,
        printer: &mut Printer,
        command: &str,
        result: anyhow::Result<Option<Output>>,
    ) {
        if let Some(left) = self.to_echo.checked_sub(1) {
            self.to_echo = left;
            printer.text(format_args!("(acctrace) {command}\n"));
            printer.flush();
        }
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
