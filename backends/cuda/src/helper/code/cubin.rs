//! A relocated cubin: its sections, its symbols, and the functions that were loaded later.

use std::{borrow::Cow, cell::OnceCell, collections::HashSet, ops::Range};

use acctrace_model::parameter::Parameter;

use super::{register_map::RegisterMaps, unwind::FrameTable};
use crate::helper::elf::{SECTION_BYTES, SHT_SYMTAB, Section, Source, string_at, word};

const MAX_SECTIONS: u64 = 1 << 20;
const MAX_NAME_BYTES: usize = 256 << 20;
const SHT_RELA: u32 = 4;
const SHT_REL: u32 = 9;
const SHT_SYMTAB_SHNDX: u32 = 18;
const SHF_EXECINSTR: u64 = 4;
const SYMBOL_BYTES: usize = 24;
const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;

pub(crate) struct Cubin {
    source: Source,
    pub(super) device: u32,
    /// Such as 90.
    pub(super) architecture: u64,
    pub(super) sections: Vec<Section>,
    names: Section,
    /// The sections that got their addresses after the cubin was read.
    late: HashSet<usize>,
    symbols: OnceCell<Vec<Symbol>>,
    pub(super) register_maps: OnceCell<RegisterMaps>,
    pub(super) frame_table: OnceCell<FrameTable>,
}

pub(crate) struct Symbol {
    /// Optimised code has a copy of a function in each kernel, with the symbol `$KERNEL$FUNCTION`.
    pub(super) whole_name: String,
    pub(crate) addresses: Range<u64>,
    pub(super) section: usize,
    kind: u8,
}

pub(super) struct Relocation<'a> {
    pub(super) offset: u64,
    kind: u64,
    pub(super) symbol: &'a Symbol,
    /// `None` where it is stored at the offset.
    pub(super) addend: Option<u64>,
}

impl Symbol {
    pub(crate) fn name(&self) -> &str {
        self.whole_name.rsplit('$').next().filter(|_| self.is_copy()).unwrap_or(&self.whole_name)
    }

    pub(super) fn is_copy(&self) -> bool {
        self.whole_name.starts_with('$')
    }

    pub(super) fn is_function(&self) -> bool {
        self.kind == STT_FUNC
    }

    pub(super) fn is_variable(&self) -> bool {
        self.kind == STT_OBJECT
    }
}

impl Section {
    pub(super) fn is_loaded_code(&self) -> bool {
        self.flags & SHF_EXECINSTR != 0 && self.address != 0 && self.size != 0
    }
}

impl Cubin {
    pub(super) fn parse(source: Source, device: u32) -> Option<Self> {
        let header = source.header().filter(|header| header.section_count <= MAX_SECTIONS)?;
        let table = source.table(&header, 0..header.section_count)?;
        let sections = Vec::from_iter(table.chunks(SECTION_BYTES as usize).map(Section::of));
        let names = *sections.get(header.names as usize)?;
        let architecture = header.flags >> (if header.abi_version < 8 { 0 } else { 8 }) & 0xff;
        let (late, symbols, register_maps, frame_table) = Default::default();
        Some(Self {
            source,
            device,
            architecture,
            sections,
            names,
            late,
            symbols,
            register_maps,
            frame_table,
        })
    }

    /// Returns whether the section had no address yet.
    pub(super) fn place(&mut self, index: usize, address: u64) -> bool {
        let Some(section) = self.sections.get_mut(index).filter(|each| each.address == 0) else {
            return false;
        };
        section.address = address;
        (self.symbols, self.frame_table) = Default::default();
        self.late.insert(index)
    }

    /// The index of each section with a name that `is_wanted`.
    pub(super) fn sections_where(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        let names = self.source.contents(&self.names).unwrap_or_default();
        let has_name = |at: &usize| is_wanted(string_at(&names, self.sections[*at].name.into()));
        (0..self.sections.len()).filter(has_name).collect()
    }

    /// Empty if there is no such section.
    pub(super) fn section(&self, name: &str) -> Vec<u8> {
        let found = self.sections_where(|each| each == name.as_bytes());
        found.first().and_then(|index| self.relocated(*index)).unwrap_or_default()
    }

    pub(super) fn part(&self, section: &Section, addresses: &Range<u64>) -> Option<Cow<'_, [u8]>> {
        let offset = section.offset.checked_add(addresses.start.checked_sub(section.address)?)?;
        self.source.read(offset, addresses.end.checked_sub(addresses.start)?)
    }

    fn relocated(&self, index: usize) -> Option<Vec<u8>> {
        let mut bytes = self.source.contents(&self.sections[index])?.into_owned();
        let all = if self.late.is_empty() { Vec::new() } else { self.relocations(index) };
        for each in all.iter().filter(|each| self.late.contains(&each.symbol.section)) {
            // R_CUDA_32 and R_CUDA_G32, then R_CUDA_64 and R_CUDA_G64.
            let size = match each.kind {
                1 | 3 => 4,
                2 | 4 => 8,
                _ => continue,
            };
            let Some(field) =
                bytes.get_mut(each.offset as usize..).and_then(|at| at.get_mut(..size))
            else {
                continue;
            };
            let addend = each.addend.unwrap_or_else(|| word(field, 0, size));
            let value = each.symbol.addresses.start.wrapping_add(addend);
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Some(bytes)
    }

    pub(super) fn relocations(&self, index: usize) -> Vec<Relocation<'_>> {
        let lists = self.sections.iter().filter(|list| list.info as usize == index);
        let mut found = Vec::new();
        for (kind, size) in [(SHT_REL, 16), (SHT_RELA, 24)] {
            let list = lists.clone().find(|list| list.kind == kind);
            let entries = list.and_then(|list| self.source.contents(list)).unwrap_or_default();
            found.extend(entries.chunks_exact(size).filter_map(|entry| {
                Some(Relocation {
                    offset: word(entry, 0, 8),
                    kind: word(entry, 8, 4),
                    symbol: self.symbols().get(word(entry, 12, 4) as usize)?,
                    addend: (kind == SHT_RELA).then(|| word(entry, 16, 8)),
                })
            }));
        }
        found
    }

    pub(super) fn symbols(&self) -> &[Symbol] {
        self.symbols.get_or_init(|| self.read_symbols().unwrap_or_default())
    }

    fn read_symbols(&self) -> Option<Vec<Symbol>> {
        let of_kind = |kind| self.sections.iter().find(|section| section.kind == kind);
        let table = of_kind(SHT_SYMTAB)?;
        let names = self.source.contents(self.sections.get(table.link as usize)?)?;
        let indices = of_kind(SHT_SYMTAB_SHNDX).and_then(|each| self.source.contents(each));
        let (indices, mut room) = (indices.unwrap_or_default(), MAX_NAME_BYTES);
        let read = |(number, entry): (usize, &[u8])| {
            let section = match word(entry, 6, 2) {
                0xffff => word(&indices, 4 * number, 4) as usize,
                index => index as usize,
            };
            let base = self.sections.get(section).filter(|_| self.late.contains(&section));
            let start = word(entry, 8, 8).wrapping_add(base.map_or(0, |base| base.address));
            let (kind, addresses) =
                (entry[4] & 0xf, start..start.saturating_add(word(entry, 16, 8)));
            let has_name = kind == STT_FUNC || kind == STT_OBJECT;
            let name = if has_name { string_at(&names, word(entry, 0, 4)) } else { b"" };
            room = room.checked_sub(name.len())?;
            Some(Symbol {
                whole_name: String::from_utf8_lossy(name).into(),
                addresses,
                section,
                kind,
            })
        };
        let entries = self.source.contents(table)?;
        Some(entries.chunks_exact(SYMBOL_BYTES).enumerate().map_while(read).collect())
    }

    /// Those that are loaded.
    pub(super) fn functions(&self) -> impl Iterator<Item = &Symbol> {
        let is_loaded = |section| self.sections.get(section).is_some_and(Section::is_loaded_code);
        self.symbols().iter().filter(move |each| each.is_function() && is_loaded(each.section))
    }

    /// The addresses in constant bank 0 of a kernel's parameters, unless DWARF describes them.
    pub(crate) fn undescribed_parameters(&self, address: u64) -> Option<Vec<Range<u64>>> {
        self.sections_where(|name| name == b".debug_info").is_empty().then_some(())?;
        let records = self.section(&format!(".nv.info.{}", self.function_at(address)?.whole_name));
        let (parameters, _, start) = crate::image::cubin::read(&records)?;
        let place = |each: &Parameter| {
            let start = start? + u64::from(each.offset?);
            Some(start..start + u64::from(each.size?))
        };
        parameters.iter().map(place).collect()
    }

    /// A kernel's symbol also covers its copies of other functions.
    pub(crate) fn function_at(&self, address: u64) -> Option<&Symbol> {
        let around = self.functions().filter(|each| each.addresses.contains(&address));
        around.max_by_key(|each| each.addresses.start)
    }
}
