//! What a module imports, and where the dynamic loader would find it.

use std::collections::{HashMap, HashSet};

use acctrace_symbols::{AddressSpace, Module};
use object::{
    LittleEndian, SymbolIndex,
    elf::{self, FileHeader64},
    read::elf::{
        FileHeader as _, Rela as _, SectionHeader as _, SectionTable, Sym as _, SymbolTable,
        Version,
    },
};

type Header = FileHeader64<LittleEndian>;

/// A word that the loader fills with the address of a symbol.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) symbol: SymbolIndex,
    /// What it holds until lazy binding has resolved it.
    pub(crate) unresolved: Option<u64>,
}

/// A module's dynamic symbols and relocations.
pub(crate) struct Linkage<'a> {
    module: &'a Module,
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
}

impl<'a> Linkage<'a> {
    pub(crate) fn of(module: &'a Module) -> Option<Self> {
        let data = module.elf().bytes();
        let sections = Header::parse(data).ok()?.sections(LittleEndian, data).ok()?;
        let symbols = sections.symbols(LittleEndian, data, elf::SHT_DYNSYM).ok()?;
        Some(Self { module, sections, symbols })
    }

    pub(crate) fn name(&self, symbol: SymbolIndex) -> Option<&'a str> {
        let symbol = self.symbols.symbol(symbol).ok()?;
        str::from_utf8(self.symbols.symbol_name(LittleEndian, symbol).ok()?).ok()
    }

    /// By their addresses in the process.
    pub(crate) fn slots(&self) -> HashMap<u64, Slot> {
        // libc calls its own string functions through slots that name only their selectors.
        let selectors: HashMap<_, _> = (self.symbols.enumerate())
            .filter(|(_, symbol)| symbol.st_type() == elf::STT_GNU_IFUNC)
            .map(|(index, symbol)| (symbol.st_value(LittleEndian), index))
            .collect();
        let slot = |relocation: &elf::Rela64<LittleEndian>| {
            let address = relocation.r_offset(LittleEndian);
            let named = || relocation.symbol(LittleEndian, false);
            let (symbol, unresolved) = match relocation.r_type(LittleEndian, false) {
                elf::R_X86_64_JUMP_SLOT => (named()?, self.initial_pointer(address)),
                elf::R_X86_64_GLOB_DAT => (named()?, None),
                elf::R_X86_64_IRELATIVE => {
                    (*selectors.get(&(relocation.r_addend(LittleEndian) as u64))?, None)
                }
                _ => return None,
            };
            Some((address.wrapping_add(self.module.bias), Slot { symbol, unresolved }))
        };
        (self.sections.iter())
            .filter_map(|section| section.rela(LittleEndian, self.module.elf().bytes()).ok()?)
            .flat_map(|(relocations, _)| relocations)
            .filter_map(slot)
            .collect()
    }

    fn initial_pointer(&self, address: u64) -> Option<u64> {
        let elf = self.module.elf();
        let segment = elf.segments().iter().find(|each| each.addresses.contains(&address))?;
        let offset = segment.offset.checked_add(address - segment.addresses.start)?;
        let word = elf.bytes().get(offset as usize..)?.first_chunk()?;
        Some(u64::from_le_bytes(*word).wrapping_add(self.module.bias))
    }

    /// The function that the loader would bind `symbol` to. Which libraries it searches, and in what
    /// order, is not known, so rival definitions are a failure.
    pub(crate) fn resolve(&self, symbol: SymbolIndex, space: &AddressSpace) -> Option<u64> {
        let name = self.name(symbol)?;
        let versions = self.sections.versions(LittleEndian, self.module.elf().bytes()).ok()?;
        let versions = versions.unwrap_or_default();
        let version =
            versions.version(versions.version_index(LittleEndian, symbol).index()).ok()?;
        // Each library has its own copy of an inline function, and any copy will do.
        if self.symbols.symbol(symbol).ok()?.is_weak()
            && name.starts_with("_Z")
            && let Some(own) = self.definition(name, version)
        {
            return own;
        }
        let definitions: HashSet<_> = (space.mappings().iter())
            .filter(|mapping| mapping.executable && mapping.inode != 0)
            .filter_map(|mapping| space.module_at(mapping.range.start))
            .filter_map(|module| Linkage::of(&module)?.definition(name, version))
            .collect();
        if definitions.len() == 1 { definitions.into_iter().next()? } else { None }
    }

    /// `Some(None)` where the name is defined, but not as a plain function.
    fn definition(&self, name: &str, version: Option<&Version<'_>>) -> Option<Option<u64>> {
        let (data, name) = (self.module.elf().bytes(), name.as_bytes());
        let versions = self.sections.versions(LittleEndian, data).ok()?.unwrap_or_default();
        let (_, symbol) = match self.sections.gnu_hash(LittleEndian, data).ok()? {
            Some((table, _)) => {
                let hash = elf::gnu_hash(name);
                table.find(LittleEndian, name, hash, version, &self.symbols, &versions)?
            }
            None => {
                let (table, _) = self.sections.hash(LittleEndian, data).ok()??;
                table.find(
                    LittleEndian,
                    name,
                    elf::hash(name),
                    version,
                    &self.symbols,
                    &versions,
                )?
            }
        };
        let address = symbol.st_value(LittleEndian).wrapping_add(self.module.bias);
        (!symbol.is_undefined(LittleEndian))
            .then_some((symbol.st_type() == elf::STT_FUNC).then_some(address))
    }
}
