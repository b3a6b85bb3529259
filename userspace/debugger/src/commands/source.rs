//! Source lines, instructions and the files that they are in.

use std::ops::{Range, RangeInclusive};

use acctrace_listing::{Extent, SourceFile, Syntax, disassemble};
use acctrace_model::target::hex;
use acctrace_symbols::AddressSpace;
use serde::Serialize;

use super::{
    Answer, CommandError, Output, Session,
    parse::{MISUSED, nothing, options},
};
use crate::run::{Location, Places};

const LINES: u32 = 10;
const MAX_LINES: u32 = 10_000;
/// What is shown of code that belongs to no known function.
const INSTRUCTIONS: usize = 16;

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

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct InstructionRow {
    #[serde(serialize_with = "hex")]
    pub address: u64,
    pub function: Option<String>,
    pub offset: Option<u64>,
    pub bytes: String,
    pub text: String,
    pub current: bool,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ModuleRow {
    #[serde(serialize_with = "hex")]
    pub start: u64,
    pub path: String,
    pub debug_info: bool,
}

impl Session {
    /// A bare line is in the file that was last listed, or else in that of the current frame.
    pub(super) fn location(&mut self, text: &str) -> Result<Location, CommandError> {
        if let Some(address) = text.strip_prefix('*') {
            return self.address_of(address).map(Location::Address);
        }
        let text = text.trim_matches(['"', '\'']);
        let (file, line) = text.rsplit_once(':').unwrap_or(("", text));
        let Ok(line @ 1..) = line.trim().parse() else {
            let is_name =
                text.starts_with(|first: char| !first.is_ascii_digit() && !"+-".contains(first));
            let has_file = file.contains('.') && !file.ends_with(':');
            return if is_name && !has_file {
                Ok(Location::Function(text.into()))
            } else {
                Err(CommandError::Location(text.into()))
            };
        };
        let file = match file.trim() {
            "" => self
                .listed
                .as_ref()
                .map(|listed| listed.file.clone())
                .or_else(|| self.view().ok()?.nearest_line()?.1.file),
            file => Some(file.trim_matches(['"', '\'']).into()),
        };
        Ok(Location::Line { file: file.ok_or(CommandError::NoSource)?, line })
    }

    fn file_and_line(&mut self, text: &str) -> Result<(String, u32), CommandError> {
        let (location, view) = (self.location(text)?, self.view()?);
        let space = view.machine.space();
        let at = |address| space.line_at(address).map(|span| (span.file, span.line));
        let in_code = |location| Places::new(location, space).addresses().min();
        match location {
            Location::Line { file, line } => {
                let frames = view
                    .machine
                    .backtrace(view.tid, super::stacks::DEFAULT_FRAMES)
                    .unwrap_or_default()
                    .frames;
                let on_stack = frames
                    .into_iter()
                    .filter_map(|frame| frame.file)
                    .find(|path| std::path::Path::new(path).ends_with(&file));
                let compiled = || {
                    Some(at(in_code(Location::Line { file: file.clone(), line: 1 })?)?.0)
                        .filter(|path| path.ends_with(&file))
                };
                Some((on_stack.or_else(compiled).unwrap_or_else(|| file.clone()), line))
            }
            location => in_code(location).and_then(at),
        }
        .ok_or_else(|| CommandError::NotFound(text.into()))
    }

    pub(super) fn list(&mut self, arguments: &str) -> Answer {
        let around = |(file, line): (String, u32)| {
            let first = line.saturating_sub(LINES / 2).max(1);
            (file, first..=first.saturating_add(LINES - 1))
        };
        let from =
            |file: &str, first: u32| (file.to_owned(), first..=first.saturating_add(LINES - 1));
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
            ("" | "+" | "-" | ".", ..) => around(here.clone().ok_or(CommandError::NoSource)?),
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

    pub(super) fn disassemble(&mut self, arguments: &str) -> Answer {
        let (letters, text) = options(arguments);
        if !matches!(letters, "" | "r") {
            return Err(MISUSED);
        }
        let extent = match text
            .rsplit_once(',')
            .filter(|(_, end)| !end.contains([')', '>']) || end.contains('('))
        {
            Some((start, end)) => {
                let start = self.address_of(start)?;
                let end = match end.trim().strip_prefix('+') {
                    Some(length) => start.saturating_add(self.address_of(length)?),
                    None => self.address_of(end)?,
                };
                Extent::Range(start..end)
            }
            None => {
                let start = match text {
                    "" => {
                        self.view()?
                            .entry()?
                            .activation
                            .ok_or(CommandError::NoRegisters)?
                            .at
                            .lookup_address
                    }
                    _ => self.function_or_address(text)?,
                };
                let function = function_code(self.view()?.machine.space(), start);
                function.map_or(Extent::Count { start, count: INSTRUCTIONS }, Extent::Range)
            }
        };
        self.instructions(extent, letters == "r")
    }

    fn function_or_address(&mut self, text: &str) -> Result<u64, CommandError> {
        self.address_of(text).or_else(|error| {
            let name = text.trim_matches('\'');
            self.view()?.machine.space().function_places(name).into_iter().min().ok_or(error)
        })
    }

    pub(super) fn instructions(&self, extent: Extent, with_bytes: bool) -> Answer {
        let view = self.view()?;
        let here = view.entry().ok().map(|entry| entry.frame.address);
        let row = |each: acctrace_listing::Instruction| {
            let bytes: Vec<_> = each.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            let (function, offset) = each.symbol.unzip();
            InstructionRow {
                address: each.address,
                function,
                offset,
                bytes: bytes.join(" "),
                text: each.text,
                current: here == Some(each.address),
            }
        };
        let instructions =
            disassemble(&*view.machine, extent, self.syntax)?.into_iter().map(row).collect();
        Output::Instructions { instructions, with_bytes }.into()
    }

    pub(super) fn set_flavour(&mut self, name: &str) -> Answer {
        self.syntax = match name {
            "att" => Syntax::Att,
            "intel" => Syntax::Intel,
            _ => return Err(MISUSED),
        };
        Output::Done {}.into()
    }

    pub(super) fn info_modules(&mut self, rest: &str) -> Answer {
        let space = nothing(rest).and(Ok(self.view()?))?.machine.space();
        let row = |(path, module): (std::path::PathBuf, acctrace_symbols::Module)| ModuleRow {
            start: module.bias.wrapping_add(
                module.elf().segments().first().map_or(0, |first| first.addresses.start),
            ),
            path: path.display().to_string(),
            debug_info: module.debug_info().is_some(),
        };
        Output::Modules { modules: space.modules().into_iter().map(row).collect() }.into()
    }
}

pub(super) fn function_code(space: &AddressSpace, address: u64) -> Option<Range<u64>> {
    space.function_at(address).map(|function| function.addresses)
}
