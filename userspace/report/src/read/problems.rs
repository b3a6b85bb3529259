//! Why a file cannot be read, and what was skipped in one that can.

use std::io;

use acctrace_model::{
    record::FORMAT_VERSION,
    text::{Safe, counted},
};

use super::lines::MAX_LINE_BYTES;

const RECORD_ONE: &str = "record one with 'acctrace trace --json -o FILE'";

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is empty, so it is no trace; {RECORD_ONE}")]
    Empty,
    #[error("it is a binary file, and a trace is JSON Lines; {RECORD_ONE}")]
    Binary,
    #[error("it is compressed; unpack it with '{tool} FILE | acctrace report -'")]
    Compressed { tool: &'static str },
    #[error("it is a trace in text form, which is only for reading; trace again with --json")]
    TextTrace,
    #[error("its JSON is not one record to a line; mend that with 'jq -c', or {RECORD_ONE}")]
    NotLines,
    #[error(
        "it is a summary, not a trace; give the trace that it was made from, or one saved without --summary"
    )]
    Summary,
    #[error("it has no acctrace records, so it is no trace; {RECORD_ONE}")]
    NoRecords,
    #[error("all its records are damaged ({}); use the file as acctrace wrote it", Safe(.0))]
    Damaged(String),
    #[error(
        "it has format version {0}, and this acctrace reads up to {FORMAT_VERSION}; \
         upgrade acctrace, or report with the one that wrote it"
    )]
    Newer(u64),
}

/// Lines of one kind.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) count: u64,
    first_line: u64,
}

impl Tally {
    pub(super) fn add(&mut self, line: u64) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += 1;
    }

    fn describe(&self, verb: &str, one: &str, many: &str, detail: &str) -> Option<String> {
        let place = if self.count == 1 { "at" } else { "first at" };
        let lines = counted(self.count, one, many);
        (self.count > 0)
            .then(|| format!("{verb} {lines}{detail} ({place} line {})", self.first_line))
    }
}

/// What was odd about a trace that could be read.
#[derive(Debug, Default)]
pub struct Remarks {
    pub(super) blank: Tally,
    pub(super) foreign: Tally,
    pub(super) cut_off: Tally,
    pub(super) damaged: Tally,
    pub(super) first_damage: String,
    pub(super) unknown: Tally,
    pub(super) first_unknown_type: String,
    pub(super) too_long: Tally,
    pub(super) not_utf8: Tally,
    pub(super) no_header: bool,
    /// What the file would be if it turns out to have no records.
    pub(super) resembles: Option<ReadError>,
}

impl Remarks {
    /// One sentence for each kind, safe for a terminal.
    pub fn sentences(&self) -> Vec<String> {
        let records =
            |tally: &Tally, detail: &str| tally.describe("skipped", "record", "records", detail);
        let lines =
            |tally: &Tally, detail: &str| tally.describe("skipped", "line", "lines", detail);
        let no_header = "it begins without a header, so its host is unknown and its times \
                         cannot be lined up with those of other traces";
        [
            self.no_header.then(|| no_header.to_owned()),
            records(&self.cut_off, " cut off in the middle"),
            records(&self.damaged, &format!(" with damage: {}", Safe(&self.first_damage))),
            records(
                &self.unknown,
                &format!(" of an unknown type, such as '{}'", Safe(&self.first_unknown_type)),
            ),
            lines(&self.foreign, " of other output"),
            lines(&self.too_long, &format!(" longer than {} MiB", MAX_LINE_BYTES >> 20)),
            self.blank.describe("skipped", "blank line", "blank lines", ""),
            self.not_utf8.describe("replaced bytes that are not UTF-8 in", "record", "records", ""),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub(super) fn into_error(self) -> ReadError {
        let others = [&self.foreign, &self.cut_off, &self.unknown, &self.too_long];
        match self.resembles {
            Some(error) => error,
            None if self.damaged.count > 0 => ReadError::Damaged(self.first_damage),
            None if others.iter().all(|tally| tally.count == 0) => ReadError::Empty,
            None => ReadError::NoRecords,
        }
    }

    pub(super) fn add_foreign(&mut self, number: u64, line: &str) {
        self.foreign.add(number);
        if self.resembles.is_none() {
            let is_json = matches!(line, "{" | "[") || line.starts_with("[{");
            self.resembles = (is_text_launch(line).then_some(ReadError::TextTrace))
                .or(is_json.then_some(ReadError::NotLines));
        }
    }
}

/// Whether it begins like `0.000123  4242/4243`.
fn is_text_launch(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    ['.', '/'].into_iter().all(|separator| {
        let halves = words.next().and_then(|word| word.split_once(separator));
        halves.is_some_and(|(left, right)| is_number(left) && is_number(right))
    })
}
