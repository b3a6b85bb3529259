//! Instructions, and the files that they are in.

use std::ops::Range;

use acctrace_listing::{Extent, Syntax, disassemble};
use acctrace_model::target::hex;
use acctrace_symbols::AddressSpace;
use serde::Serialize;

use super::{
    Answer, CommandError, Output, Session,
    parse::{MISUSED, nothing, options},
    view::View,
};

/// What is shown of code that belongs to no known function.
const INSTRUCTIONS: usize = 16;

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
        let mut instructions = view.instructions(extent, self.syntax)?;
        instructions.iter_mut().for_each(|each| each.current = here == Some(each.address));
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

impl View {
    pub(super) fn instructions(
        &self,
        extent: Extent,
        syntax: Syntax,
    ) -> Result<Vec<InstructionRow>, CommandError> {
        let row = |address, symbol: Option<(String, u64)>, bytes: &[u8], text| {
            let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            let (function, offset) = symbol.unzip();
            InstructionRow {
                address,
                function,
                offset,
                bytes: bytes.join(" "),
                text,
                current: false,
            }
        };
        let space = self.machine.space();
        Ok(match self.device.as_ref().and_then(|device| device.instructions(&extent)) {
            Some(listed) => (listed?.into_iter())
                .map(|it| row(it.address, space.symbol_at(it.address), &it.bytes.0, it.text))
                .collect(),
            None => (disassemble(&*self.machine, extent, syntax)?.into_iter())
                .map(|it| row(it.address, it.symbol, &it.bytes, it.text))
                .collect(),
        })
    }
}

pub(super) fn function_code(space: &AddressSpace, address: u64) -> Option<Range<u64>> {
    space.function_at(address).map(|function| function.addresses)
}
