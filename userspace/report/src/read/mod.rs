//! Reads saved traces, however they were saved.

mod decode;
mod encoding;
pub(crate) mod filter;
mod lines;
mod problems;
mod repeats;
mod usual;

use std::{borrow::Cow, io::Read};

use acctrace_model::pattern::Pattern;

pub use self::problems::{ReadError, Remarks};
use self::{
    decode::{Decoded, RECORD_START},
    filter::Filter,
    repeats::Repeats,
};
use crate::event::{Event, Header, Kind, Launch, Sink};

pub struct Reader {
    filter: Filter,
    repeats: Repeats,
}

impl Reader {
    /// With patterns, sinks get only the launches of kernels that match one.
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self { filter: Filter::new(patterns), repeats: Repeats::default() }
    }

    /// Gives the records of one file to every sink. It may hold several traces, one after another.
    pub fn read(
        &mut self,
        input: impl Read,
        sinks: &mut [&mut dyn Sink],
    ) -> Result<Remarks, ReadError> {
        let mut pass = Pass {
            filter: &mut self.filter,
            repeats: &mut self.repeats,
            audience: Audience { sinks, has_begun: false, no_header: false },
            remarks: Remarks::default(),
        };
        let input = encoding::as_utf8(Box::new(input))?;
        lines::each_line(input, |number, line| pass.line(number, line))?;
        let Pass { audience, remarks, .. } = pass;
        match audience.has_begun {
            true => Ok(Remarks { no_header: audience.no_header, ..remarks }),
            false => Err(remarks.into_error()),
        }
    }
}

struct Audience<'a, 'b> {
    sinks: &'a mut [&'b mut dyn Sink],
    has_begun: bool,
    no_header: bool,
}

impl Audience<'_, '_> {
    fn tell(&mut self, kind: Kind<'_>) {
        if !std::mem::replace(&mut self.has_begun, true) && !matches!(kind, Kind::Begin(_)) {
            self.no_header = true;
            self.tell(Kind::Begin(&Header::default()));
        }
        let event = Event(kind);
        self.sinks.iter_mut().for_each(|sink| sink.take(&event));
    }

    /// A launch that is left out still shows how long the trace is.
    fn tell_launch(&mut self, time_ns: u64, launch: Option<&Launch<'_>>) {
        self.tell(launch.map_or(Kind::Time(time_ns), Kind::Launch));
    }
}

/// The reading of one file.
struct Pass<'a, 'b> {
    filter: &'a mut Filter,
    repeats: &'a mut Repeats,
    audience: Audience<'a, 'b>,
    remarks: Remarks,
}

impl Pass<'_, '_> {
    fn line(&mut self, number: u64, bytes: Option<&[u8]>) -> Result<(), ReadError> {
        let Some(bytes) = bytes else {
            self.remarks.too_long.add(number);
            return Ok(());
        };
        let split = repeats::split(bytes);
        if let Some((time_ns, tail)) = split
            && let Some(launch) = self.repeats.find(tail)
        {
            launch.iter_mut().for_each(|launch| launch.time_ns = time_ns);
            self.audience.tell_launch(time_ns, launch.as_ref());
            return Ok(());
        }
        // The first is much the faster.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
        let is_utf8 = matches!(text, Cow::Borrowed(_));
        // A crash leaves zeros in a file, and joined files have a byte order mark each.
        let line = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}'));
        match decode::type_of(line).map(|kind| decode::decode(kind, line)) {
            Some(Ok(decoded)) => {
                if !is_utf8 {
                    self.remarks.not_utf8.add(number);
                }
                self.record(number, decoded, split.filter(|_| is_utf8).map(|(_, tail)| tail))
            }
            Some(Err(error)) => self.odd_line(number, line, Some(error)),
            None => self.odd_line(number, line, None),
        }
    }

    fn odd_line(
        &mut self,
        number: u64,
        line: &str,
        error: Option<serde_json::Error>,
    ) -> Result<(), ReadError> {
        let salvaged = decode::salvage(line);
        let skipped = salvaged.as_ref().map_or(line, |(start, _)| &line[..*start]);
        let remarks = &mut self.remarks;
        match error {
            _ if line.is_empty() => remarks.blank.add(number),
            Some(error) if error.is_eof() || salvaged.is_some() => remarks.cut_off.add(number),
            Some(error) => {
                if remarks.damaged.count == 0 {
                    let cause = error.to_string();
                    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
                    remarks.first_damage = cause.chars().take(120).collect();
                }
                remarks.damaged.add(number);
            }
            None if self.audience.has_begun && RECORD_START.starts_with(skipped) => {
                remarks.cut_off.add(number);
            }
            None => remarks.add_foreign(number, skipped),
        }
        salvaged.map_or(Ok(()), |(_, decoded)| self.record(number, decoded, None))
    }

    /// `tail` is the text to remember a launch by.
    fn record(
        &mut self,
        number: u64,
        decoded: Decoded<'_>,
        tail: Option<&[u8]>,
    ) -> Result<(), ReadError> {
        let audience = &mut self.audience;
        match decoded {
            Decoded::Launch(launch) => {
                let time_ns = launch.time_ns;
                let launch = self.filter.apply(launch);
                audience.tell_launch(time_ns, launch.as_ref());
                if let Some(tail) = tail {
                    self.repeats.offer(tail, launch.as_ref());
                }
            }
            Decoded::Header(header) => audience.tell(Kind::Begin(&header)),
            Decoded::NewerHeader(version) => return Err(ReadError::Newer(version)),
            Decoded::Operation(operation) => audience.tell(Kind::Operation(&operation)),
            Decoded::Stack(stack) => audience.tell(Kind::Stack(&stack)),
            Decoded::RuntimeLoad(load) => audience.tell(Kind::RuntimeLoad(&load)),
            Decoded::Lost(lost) => audience.tell(Kind::Lost(&lost)),
            Decoded::Warning(time_ns) => audience.tell(Kind::Warning(time_ns)),
            Decoded::Time(time_ns) => audience.tell(Kind::Time(time_ns)),
            Decoded::Totals => return Err(ReadError::Summary),
            Decoded::Unused => {}
            Decoded::Unknown(kind) => {
                if self.remarks.unknown.count == 0 {
                    self.remarks.first_unknown_type = kind.chars().take(40).collect();
                }
                self.remarks.unknown.add(number);
            }
        }
        Ok(())
    }
}
