//! From what the user calls a place in the code to that place.

use acctrace_listing::{SourceFile, Syntax};
use acctrace_symbols::AddressSpace;

use super::{CommandError, Session, code::function_code, view::View};
use crate::run::{Location, Places};

impl Session {
    /// A bare line is in the file that was last listed, or else in that of the current frame.
    pub(super) fn location(&mut self, text: &str) -> Result<Location, CommandError> {
        if let Some(address) = text.strip_prefix('*') {
            return self.address_of(address).map(Location::Address);
        }
        let refused = || CommandError::Location(text.into());
        let here = self.view()?;
        let here = || {
            let line = here.nearest_line().and_then(|(_, frame)| frame.file.zip(frame.line));
            line.ok_or_else(|| here.no_source())
        };
        if text.starts_with(['+', '-']) {
            let offset = text.replace(' ', "").parse().map_err(|_| refused())?;
            let (file, line) = here()?;
            return Ok(Location::Line { file, line: line.saturating_add_signed(offset).max(1) });
        }
        let (file, rest) = split_file(text);
        if rest.starts_with(|first: char| !first.is_ascii_digit() && !"+-".contains(first)) {
            return Ok(match file {
                "" => Location::Function(rest.into()),
                file => Location::FunctionIn { file: file.into(), name: rest.into() },
            });
        }
        let line = rest.parse().ok().filter(|line| *line > 0 && !rest.starts_with('+'));
        let line = line.ok_or_else(refused)?;
        let file = match (file, &self.listed) {
            ("", Some(listed)) => listed.file.clone(),
            // Before its code is loaded, a kernel's file is not known: any will do.
            ("", None) if self.view()?.tid == 0 && self.is_on_device() => String::new(),
            ("", None) => here()?.0,
            (file, _) => file.into(),
        };
        Ok(Location::Line { file, line })
    }

    /// Where a breakpoint is to go, which may be nowhere yet. No text means the current frame.
    pub(super) fn places(&mut self, text: &str) -> Result<Places, CommandError> {
        let location = match text {
            "" => Location::Address(
                self.view()?.entry()?.activation.ok_or(CommandError::NoRegisters)?.at.address,
            ),
            _ => self.location(text)?,
        };
        let view = self.view()?;
        let space = view.machine.space();
        let mut places = Places::new(location.clone(), space);
        if view.device.is_some() {
            places.keep_within_functions(space);
        }
        let is_missing = places.addresses().next().is_none();
        match location {
            // A frame stands at an instruction, whether or not a disassembler can tell.
            Location::Address(address)
                if is_missing || !(text.is_empty() || starts_instruction(view, address)) =>
            {
                Err(CommandError::NoInstruction(address))
            }
            Location::Line { file, .. } | Location::FunctionIn { file, .. }
                if file.ends_with(".py") =>
            {
                Err(CommandError::PythonBreakpoint)
            }
            Location::Line { file, line } if is_missing => {
                let source = compiled_path(space, &file).map(|path| SourceFile::open(space, &path));
                match source.map(|source| source.map(|source| source.len())) {
                    Some(Ok(lines)) if line > lines => Err(CommandError::PastEnd { file, lines }),
                    Some(Err(_)) => Err(CommandError::NoCodeFrom { file, line }),
                    // A library that comes later may use more of a header.
                    _ => Ok(places),
                }
            }
            Location::FunctionIn { file, name }
                if is_missing && compiled_path(space, &file).is_some() =>
            {
                Err(CommandError::NoFunctionIn { file, name })
            }
            _ => Ok(places),
        }
    }

    pub(super) fn file_and_line(&mut self, text: &str) -> Result<(String, u32), CommandError> {
        let (location, view) = (self.location(text)?, self.view()?);
        let space = view.machine.space();
        match location {
            Location::Line { file, line } => {
                let stack = view.machine.backtrace(view.tid, super::stacks::DEFAULT_FRAMES);
                let on_stack = (stack.unwrap_or_default().frames.into_iter())
                    .filter_map(|frame| frame.file)
                    .find(|path| std::path::Path::new(path).ends_with(&file));
                Ok((on_stack.or_else(|| compiled_path(space, &file)).unwrap_or(file), line))
            }
            location => {
                let first = Places::new(location, space).addresses().min();
                let span = first.and_then(|address| space.line_at(address));
                span.map(|span| (span.file, span.line))
                    .ok_or_else(|| CommandError::NotFound(text.into()))
            }
        }
    }
}

/// At a colon that is no part of a `::`. The file is empty if there is none.
fn split_file(text: &str) -> (&str, &str) {
    let is_single = |at: &usize| !text[..*at].ends_with(':') && !text[at + 1..].starts_with(':');
    let mut colons = text.rmatch_indices(':').map(|(at, _)| at).filter(is_single);
    // A name may have one too, as in `name[abi:cxx11]`.
    let colon = colons.find(|at| !text[..*at].ends_with("[abi"));
    let parts = colon.map_or(["", text], |at| [&text[..at], &text[at + 1..]]);
    parts.map(|part| part.trim().trim_matches(['"', '\''])).into()
}

/// The whole path of a source file that has loaded code.
fn compiled_path(space: &AddressSpace, file: &str) -> Option<String> {
    let (_, addresses) = space.line_places(file, 1)?;
    let places = addresses.into_iter().filter_map(|at| Some(space.module_at(at)?.places(at)));
    places.flatten().filter_map(|place| place.file).find(|path| path.ends_with(file))
}

/// A trap within an instruction would change what the program does.
pub(super) fn starts_instruction(view: &View, address: u64) -> bool {
    let machine = &view.machine;
    let by_unwind_table = || {
        let module = machine.space().module_at(address)?;
        Some(
            module
                .elf()
                .function_start(address.wrapping_sub(module.bias))?
                .wrapping_add(module.bias),
        )
    };
    let start =
        function_code(machine.space(), address).map(|code| code.start).or_else(by_unwind_table);
    let listed =
        start.and_then(|start| view.instructions((start..address + 1).into(), Syntax::Att).ok());
    listed
        .is_some_and(|instructions| instructions.last().is_some_and(|last| last.address == address))
}
