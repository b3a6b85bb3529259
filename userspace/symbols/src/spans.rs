//! The line, function or symbol around an address of a process.

use std::ops::Range;

use crate::{AddressSpace, Module, demangle, symbol_table::SymbolKind};

const STUB_SECTIONS: [&str; 5] = [".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"];
pub(crate) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// Contiguous code of one line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineSpan {
    pub file: String,
    /// 0 for code that belongs to no line.
    pub line: u32,
    pub addresses: Range<u64>,
    /// Whether the compiler recommends its first address as a place to stop.
    pub is_statement: bool,
}

/// A function that was not inlined.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionSpan {
    pub name: String,
    pub entry: u64,
    /// The piece that holds the address. Rarely used code is often kept apart from the entry.
    pub addresses: Range<u64>,
    /// The first address past the prologue.
    pub body: u64,
}

impl AddressSpace {
    pub fn line_at(&self, address: u64) -> Option<LineSpan> {
        let module = self.module_at(address)?;
        let address = address.wrapping_sub(module.bias);
        let line = module.debug_info()?.code_at(address)?.line(address)?;
        Some(LineSpan { addresses: module.loaded(line.addresses), ..line })
    }

    pub fn function_at(&self, address: u64) -> Option<FunctionSpan> {
        let module = self.module_at(address)?;
        let function = module.function_at(address.wrapping_sub(module.bias))?;
        Some(FunctionSpan {
            name: function.name,
            entry: function.entry.wrapping_add(module.bias),
            addresses: module.loaded(function.addresses),
            body: function.body.wrapping_add(module.bias),
        })
    }

    /// Whether the code only passes a call on to another module, as the PLT does.
    pub fn is_stub(&self, address: u64) -> bool {
        self.module_at(address).is_some_and(|module| {
            let address = address.wrapping_sub(module.bias);
            (STUB_SECTIONS.iter().filter_map(|name| module.elf().stored(name)))
                .any(|section| address.wrapping_sub(section.address) < section.len() as u64)
        })
    }

    /// The demangled name of the function or variable that covers `address`, and the offset in it.
    pub fn symbol_at(&self, address: u64) -> Option<(String, u64)> {
        let module = self.module_at(address)?;
        let address = address.wrapping_sub(module.bias);
        let (name, start) = module.in_either_file(|elf| elf.symbol_at(address))?;
        Some((demangle(&name), address - start))
    }
}

impl Module {
    pub(crate) fn loaded(&self, addresses: Range<u64>) -> Range<u64> {
        addresses.start.wrapping_add(self.bias)..addresses.end.wrapping_add(self.bias)
    }

    /// In the file's own addresses.
    pub(crate) fn function_at(&self, address: u64) -> Option<FunctionSpan> {
        let symbol = || {
            self.in_either_file(|elf| {
                let symbol = elf.symbol_around(address).filter(|at| at.kind != SymbolKind::Data)?;
                Some((demangle(&String::from_utf8_lossy(symbol.name)), symbol.addresses))
            })
        };
        let code = self.debug_info().and_then(|dwarf| dwarf.code_at(address));
        let (name, entry, addresses) = match code.as_ref().and_then(|code| code.function(address)) {
            Some((name, entry, piece)) => (name.or_else(|| Some(symbol()?.0))?, entry, piece),
            None => symbol().map(|(name, addresses)| (name, addresses.start, addresses))?,
        };
        let after_frame = entry.saturating_add(self.frame_setup_bytes(entry).unwrap_or(0));
        let body = code.and_then(|code| {
            let first = code.function(entry).map_or(addresses.clone(), |(_, _, piece)| piece);
            code.body(&first, after_frame)
        });
        Some(FunctionSpan { name, entry, addresses, body: body.unwrap_or(after_frame) })
    }

    /// The length of `push %rbp; mov %rsp,%rbp`, if a function starts with that.
    pub(crate) fn frame_setup_bytes(&self, entry: u64) -> Option<u64> {
        let code = self.elf().code(&(entry..entry.checked_add(8)?))?;
        let rest = code.strip_prefix(ENDBR64).unwrap_or(code);
        matches!(rest, [0x55, 0x48, 0x89, 0xe5, ..] | [0x55, 0x48, 0x8b, 0xec, ..])
            .then_some((code.len() - rest.len() + 4) as u64)
    }
}
