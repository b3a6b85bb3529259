//! The `dump` command: an array as a file in numpy's format, version 1.0.

use std::{env, fmt, ops::ControlFlow, path::PathBuf};

use acctrace_model::{parameter::Element, text::Safe};
use acctrace_saved::{Destination, invoking_user};
use acctrace_values::decode;
use nix::unistd::User;
use serde::Serialize;

use super::{
    Answer, CommandError, Output, Session,
    numbers::{Numbers, chosen_element},
    parameters::joined,
    parse::MISUSED,
};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
const HEADER_ALIGNMENT: usize = 64;
/// numpy's limit.
const MAX_DIMENSIONS: usize = 32;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Dumped {
    pub path: String,
    pub bytes: u64,
    /// What the numbers were read as.
    pub element: String,
    /// What numpy calls those of the file.
    pub dtype: String,
    pub shape: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Session {
    pub(super) fn dump(&mut self, arguments: &str) -> Answer {
        let (element, rest) = chosen_element(arguments)?;
        let (text, path, shape) = split(rest).ok_or(MISUSED)?;
        let destination = Destination::prepare(&at_home(&path))?;
        destination.give_to_invoking_user();
        let (dumped, note) = self.with_numbers(text, element, |numbers| {
            shape.map(|shape| numbers.reshape(shape)).transpose()?;
            write(numbers, destination)
        })?;
        Output::Dumped(Dumped { note: joined([dumped.note.clone(), note]), ..dumped }).into()
    }
}

fn write(numbers: &Numbers<'_>, file: Destination) -> Result<Dumped, CommandError> {
    let element = numbers.element;
    let is_lacking = element == Element::BF16 || element.is_float() && element.size() == 1;
    let size = if is_lacking { 4 } else { element.size() };
    let kind = match (element.is_float(), element.is_signed()) {
        (true, _) => "float",
        (_, true) => "int",
        _ => "uint",
    };
    let header = header(&format!("<{}{size}", &kind[..1]), &numbers.shape);
    let mut end = header.len() as u64;
    file.check_room(numbers.count().saturating_mul(size as u64).saturating_add(end))?;
    file.write_at(0, &header)?;
    numbers.read(|bytes| {
        let single = |number: f64| (number as f32).to_le_bytes();
        let widened =
            is_lacking.then(|| Vec::from_iter(decode(element, bytes).into_iter().flat_map(single)));
        let bytes = widened.as_deref().unwrap_or(bytes);
        file.write_at(end, bytes)?;
        end += bytes.len() as u64;
        Ok(ControlFlow::Continue(()))
    })?;
    let note = || format!("numpy has no {element}, so the numbers were widened, which is exact");
    Ok(Dumped {
        path: file.finish(end, 0)?.commit()?.path.display().to_string(),
        bytes: end,
        element: element.to_string(),
        dtype: format!("{kind}{}", size * 8),
        shape: numbers.shape.clone(),
        note: is_lacking.then(note),
    })
}

fn header(dtype: &str, shape: &[u64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length},")).collect();
    let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape})}}");
    let before = MAGIC.len() + size_of::<u16>();
    let width = (before + text.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - before - 1;
    [MAGIC, &(width as u16 + 1).to_le_bytes(), format!("{text:<width$}\n").as_bytes()].concat()
}

/// From the right, since only the expression may have spaces that are neither quoted nor escaped.
fn split(arguments: &str) -> Option<(&str, String, Option<Vec<u64>>)> {
    let (before, last) = arguments.rsplit_once(char::is_whitespace)?;
    let shape: Option<Vec<u64>> = last.split('x').map(|length| length.parse().ok()).collect();
    let rest = if shape.is_some() { before.trim_end() } else { arguments };
    let (text, path) = match rest.chars().next_back()? {
        quote @ ('"' | '\'') => {
            rest[..rest.len() - 1].rsplit_once(quote).map(|(text, path)| (text, path.into()))?
        }
        _ => {
            let mut spaces = rest.rmatch_indices(char::is_whitespace);
            let (at, _) = spaces.find(|(at, _)| !rest[..*at].ends_with('\\'))?;
            (&rest[..at], rest[at..].trim_start().replace("\\ ", " "))
        }
    };
    let is_valid = path.ends_with(".npy") && shape.iter().all(|each| each.len() <= MAX_DIMENSIONS);
    is_valid.then_some((text.trim(), path, shape))
}

/// Under sudo, `~` is still the user's.
fn at_home(path: &str) -> PathBuf {
    let of_user = || Some(User::from_uid(invoking_user()?.0).ok()??.dir);
    let expanded = || Some(of_user().or_else(env::home_dir)?.join(path.strip_prefix("~/")?));
    expanded().unwrap_or_else(|| path.into())
}

/// A whole line.
impl fmt::Display for Dumped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = Vec::from_iter(self.shape.iter().map(u64::to_string)).join("x");
        writeln!(f, "Saved {shape} {} to {}", self.dtype, Safe(&self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_expression_the_file_and_the_shape() {
        for (arguments, expected) in [
            ("a a.npy", Some(("a", "a.npy", None))),
            ("(float *) p + 1  x.npy 64x2", Some(("(float *) p + 1", "x.npy", Some(vec![64, 2])))),
            ("a 'my 2x2 é.npy' 4", Some(("a", "my 2x2 é.npy", Some(vec![4])))),
            (r#"a "it's.npy""#, Some(("a", "it's.npy", None))),
            (r"a my\ file.npy", Some(("a", "my file.npy", None))),
            ("a.npy", None),
            ("a 64x64", None),
            ("a notes.txt", None),
            ("a a.npy 3x", None),
            ("a a.npy'", None),
        ] {
            let expected = expected.map(|(text, path, shape)| (text, path.into(), shape));
            assert_eq!(split(arguments), expected, "{arguments}");
        }
    }
}
