//! One line of JSON as a record.

use serde::Deserialize;

use crate::event::{Header, Launch, Lost, Operation, RuntimeLoad, Stack, Text};

pub(super) const RECORD_START: &str = r#"{"type":""#;

pub(super) enum Decoded<'a> {
    Header(Header),
    NewerHeader(u64),
    Launch(Launch<'a>),
    Operation(Operation<'a>),
    Stack(Stack<'a>),
    RuntimeLoad(RuntimeLoad<'a>),
    Lost(Lost<'a>),
    Warning(u64),
    Time(u64),
    /// Counts that stand in place of launches.
    Totals,
    /// A known type that says nothing about launches.
    Unused,
    Unknown(Text<'a>),
}

#[derive(Deserialize)]
struct Typed<'a> {
    #[serde(rename = "type", borrow)]
    kind: Text<'a>,
}

#[derive(Deserialize)]
struct Timed {
    time_ns: u64,
}

#[derive(Deserialize)]
struct Format<'a> {
    #[serde(borrow)]
    format: Text<'a>,
    version: u64,
}

/// acctrace writes the type first, which saves parsing the line twice.
pub(super) fn type_of(line: &str) -> Option<Text<'_>> {
    match line.strip_prefix(RECORD_START) {
        Some(rest) => Some(rest.split('"').next()?.into()),
        None if line.starts_with('{') => Some(parse::<Typed<'_>>(line).ok()?.kind),
        None => None,
    }
}

pub(super) fn decode<'a>(kind: Text<'a>, line: &'a str) -> serde_json::Result<Decoded<'a>> {
    Ok(match &*kind {
        "launch" => Decoded::Launch(super::usual::launch(line).map_or_else(|| parse(line), Ok)?),
        "alloc" | "free" | "copy" | "sync" => Decoded::Operation(parse(line)?),
        "stack" => Decoded::Stack(parse(line)?),
        "runtime_load" => Decoded::RuntimeLoad(parse(line)?),
        "lost" => Decoded::Lost(parse(line)?),
        "warning" => Decoded::Warning(parse::<Timed>(line)?.time_ns),
        "ready" | "backend_release" | "no_match" | "stop" | "detach" | "exit" | "opened"
        | "container_exit" => Decoded::Time(parse::<Timed>(line)?.time_ns),
        "summary" | "top" => Decoded::Totals,
        "result" => parse::<Typed<'_>>(line).map(|_| Decoded::Unused)?,
        "header" => match parse(line)? {
            Format { format, .. } if &*format != "acctrace" => Decoded::Unknown(kind),
            Format { version, .. } if version > acctrace_model::record::FORMAT_VERSION.into() => {
                Decoded::NewerHeader(version)
            }
            _ => Decoded::Header(parse(line)?),
        },
        _ => Decoded::Unknown(parse::<Typed<'_>>(line)?.kind),
    })
}

/// A record at the end of a line that begins with something else: a command's unfinished line, or
/// the cut-off end of a trace that another was appended to. Returns where it starts, too.
pub(super) fn salvage(line: &str) -> Option<(usize, Decoded<'_>)> {
    // Each try may read the rest of the line, so there are few: from the front, then the back.
    let (first, last) = (line.match_indices(RECORD_START), line.rmatch_indices(RECORD_START));
    first.take(4).chain(last.take(4)).filter(|(start, _)| *start > 0).find_map(|(start, _)| {
        let record = &line[start..];
        let decoded = decode(type_of(record)?, record).ok()?;
        (!matches!(decoded, Decoded::Unknown(_))).then_some((start, decoded))
    })
}

fn parse<'a, T: Deserialize<'a>>(line: &'a str) -> serde_json::Result<T> {
    serde_json::from_str(line)
}
