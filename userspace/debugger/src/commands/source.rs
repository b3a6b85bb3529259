//! Source lines.

use std::ops::RangeInclusive;

use acctrace_listing::SourceFile;
use serde::Serialize;

use super::{Answer, CommandError, Output, Session};

const LINES: u32 = 10;
const MAX_LINES: u32 = 10_000;

/// What `list` showed last.
pub(super) struct Listed {
    pub(super) file: String,
    lines: RangeInclusive<u32>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    pub current: bool,
}

impl Session {
    pub(super) fn list(&mut self, arguments: &str) -> Answer {
        let around = |(file, line): (String, u32)| {
            let first = line.saturating_sub(LINES / 2).max(1);
            (file, first..=first.saturating_add(LINES - 1))
        };
        let from =
            |file: &str, first: u32| (file.to_owned(), first..=first.saturating_add(LINES - 1));
        let no_source = self.view()?.no_source();
        let here = self.view()?.nearest_line().and_then(|(_, frame)| frame.file.zip(frame.line));
        let range = arguments
            .rsplit_once(',')
            .filter(|(_, last)| last.trim().bytes().all(|each| each.is_ascii_digit()));
        let (file, lines) = match (arguments, &self.listed, range) {
            ("" | "+", Some(Listed { file, lines }), _) => {
                from(file, lines.end().saturating_add(1))
            }
            ("-", Some(Listed { file, lines }), _) => (
                file.clone(),
                lines.start().saturating_sub(LINES).max(1)..=lines.start().saturating_sub(1).max(1),
            ),
            ("" | "+" | "-" | ".", ..) => around(here.clone().ok_or(no_source)?),
            (_, _, Some((first, last))) => {
                let (file, first) = self.file_and_line(first.trim())?;
                let last =
                    last.trim().parse().map(|last: u32| last.min(first.saturating_add(MAX_LINES)));
                last.map_or_else(|_| from(&file, first), |last| (file.clone(), first..=last))
            }
            _ => around(self.file_and_line(arguments)?),
        };
        let source = SourceFile::open(self.view()?.machine.space(), &file)?;
        if *lines.start() > source.len() {
            return Err(CommandError::PastEnd { file, lines: source.len() });
        }
        let is_current =
            |line| here.as_ref().is_some_and(|here| (&here.0, here.1) == (&file, line));
        let shown = source.lines(lines.clone()).into_iter().map(|(line, text)| SourceLine {
            line,
            text,
            current: is_current(line),
        });
        let output = Output::Source { lines: shown.collect(), file: file.clone() };
        self.listed = Some(Listed { file, lines });
        output.into()
    }
}
