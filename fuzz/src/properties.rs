//! Promises that several harnesses check.

use std::fmt::Display;

use acctrace_debugger::commands::{CommandError, Outcome, Session};
use serde::{Serialize, de::DeserializeOwned};

/// Text from a target must not drive the terminal.
#[track_caller]
pub(crate) fn assert_inert(text: impl Display) {
    let text = text.to_string();
    assert!(!text.chars().any(|it| it.is_control() && !"\n\t".contains(it)), "{text:?}");
}

/// Whether it is a `T`. What is then written of it must read as the same again.
#[track_caller]
pub(crate) fn round_trips<T: Serialize + DeserializeOwned>(json: &[u8]) -> bool {
    let Ok(value) = serde_json::from_slice::<T>(json) else { return false };
    let written = serde_json::to_string(&value).unwrap();
    let again = serde_json::from_str::<T>(&written).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), written);
    true
}

/// The text of a command's answer, which must have a JSON form too.
pub(crate) fn answer(session: &mut Session, command: &str) -> Result<String, CommandError> {
    let outcome = session.execute(command).inspect_err(|error| drop(error.to_string()))?;
    let Outcome::Show(output) = outcome else { return Ok(String::new()) };
    serde_json::to_string(&output).unwrap();
    Ok(output.to_string())
}

/// Returns how many were answered.
pub(crate) fn ask_all(session: &mut Session, commands: &[&str]) -> usize {
    let answers = commands.iter().filter_map(|command| answer(session, command).ok());
    answers.inspect(|text| assert_inert(text)).count()
}
