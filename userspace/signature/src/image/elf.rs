//! A 64-bit ELF file of device code.

use std::{borrow::Cow, ops::Range};

use acctrace_model::parameter::ImageError;
use object::{
    LittleEndian as LE, SectionIndex,
    elf::{self, FileHeader64, ProgramHeader64, SectionHeader64},
    pod,
    read::elf::{
        FileHeader as _, ProgramHeader as _, SectionHeader as _, SectionTable, Sym as _,
        SymbolTable,
    },
};

use super::{Budget, Memory, number};

type Header = FileHeader64<LE>;
type Section = SectionHeader64<LE>;

const DAMAGED: ImageError = ImageError::Damaged("ELF file");
const MAX_TABLE_ENTRIES: u64 = 1 << 20;

pub struct DeviceElf<'a> {
    data: &'a [u8],
    sections: SectionTable<'a, Header>,
    section_names: &'a [u8],
}

impl<'a> DeviceElf<'a> {
    pub const MAGIC: &'static [u8] = b"\x7fELF";

    /// An ELF file does not state its length: it ends with the last thing that it describes.
    pub fn locate(memory: Memory<'_>, machine: u16) -> Result<Range<u64>, ImageError> {
        let header = memory.bytes(0, size_of::<Header>() as u64)?;
        let header = checked_header(&header, machine)?;
        let mut end = size_of::<Header>() as u64;
        let mut table = |offset: u64, count: u64, entry: usize| {
            let size = (count <= MAX_TABLE_ENTRIES).then(|| count * entry as u64).ok_or(DAMAGED)?;
            end = end.max(offset.saturating_add(size));
            memory.bytes(offset, size)
        };
        let count = match (header.e_shoff(LE), header.e_shnum(LE)) {
            (0, _) => 0,
            // A count that is too large for the header is in the first section's size.
            (offset, 0) => memory.number(offset.saturating_add(32), 8)?,
            (_, count) => count.into(),
        };
        let sections = table(header.e_shoff(LE), count, size_of::<Section>())?;
        let segments =
            table(header.e_phoff(LE), header.e_phnum(LE).into(), size_of::<ProgramHeader64<LE>>())?;
        let sections: &[Section] = pod::slice_from_all_bytes(&sections).or(Err(DAMAGED))?;
        let segments: &[ProgramHeader64<LE>] =
            pod::slice_from_all_bytes(&segments).or(Err(DAMAGED))?;
        // Vendors have section types of their own that, like NOBITS, have a size but no bytes.
        let contents = sections
            .iter()
            .skip(1)
            .filter(|section| section.sh_type(LE).0 < elf::SHT_LOPROC)
            .filter_map(|section| section.file_range(LE))
            .chain(segments.iter().map(|segment| segment.file_range(LE)));
        memory.extent(contents.fold(end, |end, (at, size)| end.max(at.saturating_add(size))))
    }

    pub fn parse(data: &'a [u8], machine: u16, budget: &mut Budget) -> Result<Self, ImageError> {
        let header = checked_header(data, machine)?;
        let sections = header.sections(LE, data).or(Err(DAMAGED))?;
        budget.scan(sections.len() * size_of::<Section>())?;
        let names = header.section_strings_index(LE, data).and_then(|at| sections.section(at));
        let section_names = names.and_then(|names| names.data(LE, data)).or(Err(DAMAGED))?;
        Ok(Self { data, sections, section_names })
    }

    pub fn section(&self, name: &str) -> Result<Option<&'a [u8]>, ImageError> {
        self.find(name).map(|(_, section)| section.data(LE, self.data).or(Err(DAMAGED))).transpose()
    }

    /// Whether a symbol of this name has `flag` in its `st_other`.
    pub fn has_symbol(
        &self,
        name: &str,
        flag: u8,
        budget: &mut Budget,
    ) -> Result<bool, ImageError> {
        let symbols = self.symbols().ok_or(DAMAGED)?;
        budget.scan(size_of_val(symbols.symbols()))?;
        let names = self.sections.section(symbols.string_section());
        let names = names.and_then(|names| names.data(LE, self.data)).or(Err(DAMAGED))?;
        Ok(symbols.iter().any(|symbol| {
            symbol.st_other().0 & flag != 0 && is_at(names, symbol.st_name(LE), name)
        }))
    }

    pub fn notes(
        &self,
        owner: &[u8],
        kind: u32,
        budget: &mut Budget,
    ) -> Result<Vec<&'a [u8]>, ImageError> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            for note in section.notes(LE, self.data).or(Err(DAMAGED))?.into_iter().flatten() {
                let note = note.or(Err(DAMAGED))?;
                budget.spend(16 + note.name_bytes().len() as u64)?;
                if note.name() == owner && note.n_type(LE).0 == kind {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }

    /// A section with the 32-bit relocations of type `kind` applied. Offsets into other sections
    /// need them in a file that is not linked, or only partly.
    pub(crate) fn relocated(
        &self,
        name: &str,
        kind: u32,
        steps: &mut u64,
    ) -> Option<Cow<'a, [u8]>> {
        let Some((index, section)) = self.find(name) else { return Some(Cow::default()) };
        let mut bytes = Cow::Borrowed(section.data(LE, self.data).ok()?);
        *steps = steps.checked_sub(bytes.len() as u64 / 16)?;
        let symbols = self.symbols()?;
        for table in self.sections.iter().filter(|table| table.info_link(LE) == index) {
            let explicit = table.rela(LE, self.data).ok()?.map_or(&[][..], |(all, _)| all);
            let implicit = table.rel(LE, self.data).ok()?.map_or(&[][..], |(all, _)| all);
            *steps = steps.checked_sub((explicit.len() + implicit.len()) as u64)?;
            let explicit = explicit.iter().map(|each| {
                let (at, addend) = (each.r_offset.get(LE), each.r_addend.get(LE) as u64);
                (each.r_type(LE, false).0, each.r_sym(LE, false), at, Some(addend))
            });
            let implicit = implicit
                .iter()
                .map(|each| (each.r_type(LE).0, each.r_sym(LE), each.r_offset.get(LE), None));
            for (_, symbol, at, addend) in explicit.chain(implicit).filter(|each| each.0 == kind) {
                let (symbol, at) = (symbols.symbols().get(symbol as usize)?, at as usize);
                let value = symbol.st_value(LE).wrapping_add(addend.or(number(&bytes, at, 4))?);
                let field = bytes.to_mut().get_mut(at..)?.get_mut(..4)?;
                field.copy_from_slice(&(value as u32).to_le_bytes());
            }
        }
        Some(bytes)
    }

    fn symbols(&self) -> Option<SymbolTable<'a, Header>> {
        self.sections.symbols(LE, self.data, elf::SHT_SYMTAB).ok()
    }

    fn find(&self, name: &str) -> Option<(SectionIndex, &'a Section)> {
        self.sections
            .enumerate()
            .find(|(_, each)| is_at(self.section_names, each.sh_name(LE), name))
    }
}

fn checked_header(data: &[u8], machine: u16) -> Result<&Header, ImageError> {
    let header = Header::parse(data).or(Err(DAMAGED))?;
    let is_ours = header.is_little_endian() && header.e_machine(LE).0 == machine;
    is_ours.then_some(header).ok_or(ImageError::Unrecognised)
}

/// Unlike reading the string first, this takes no longer for a table without terminators.
fn is_at(strings: &[u8], offset: u32, name: &str) -> bool {
    let rest = strings.get(offset as usize..).unwrap_or_default();
    rest.get(name.len()) == Some(&0) && rest.starts_with(name.as_bytes())
}
