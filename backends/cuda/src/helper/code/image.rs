//! What acctrace gets of a cubin: symbols and DWARF, with a segment for each loaded section.
//!
//! A cubin's own segments say nothing of where its sections are. Its code, PTX and attributes, which
//! are most of its bytes, are left out.

use super::{
    cubin::{Cubin, Symbol},
    units,
};
use crate::{
    helper::elf::{HEADER_BYTES, SECTION_BYTES, SHT_STRTAB, SHT_SYMTAB, Section},
    image::cubin::MACHINE,
};

const SEGMENT_BYTES: u64 = 56;
/// The header counts them in 16 bits.
const MAX_SEGMENTS: usize = 0xfffe;
const SHT_PROGBITS: u32 = 1;
const PASSED_ON: [&str; 7] = [
    ".debug_loc",
    ".debug_loclists",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_line_str",
    ".debug_str_offsets",
    ".debug_addr",
];

/// Appends little-endian numbers, each with its size.
pub(super) fn put(bytes: &mut Vec<u8>, fields: &[(u64, usize)]) {
    fields.iter().for_each(|(value, size)| bytes.extend(&value.to_le_bytes()[..*size]));
}

/// Returns where it begins.
fn put_string(table: &mut Vec<u8>, text: &str) -> u64 {
    let at = table.len() as u64;
    table.extend(text.bytes().chain([0]));
    at
}

impl Cubin {
    /// About how many bytes `image` has.
    pub(super) fn image_cost(&self) -> u64 {
        const ROUND_TRIP: u64 = 16 << 10;
        let read = self.sections_where(|name| name.starts_with(b".debug_") || name == b".strtab");
        read.iter().map(|at| self.sections[*at].size).fold(ROUND_TRIP, u64::saturating_add)
    }

    pub(super) fn image(&self) -> Vec<u8> {
        let mut loaded =
            self.sections_where(|name| name.starts_with(b".nv.global") || name == b".nv.constant3");
        loaded.retain(|at| self.sections[*at].address != 0);
        let variables = self.symbols().iter().filter(|each| each.is_variable());
        let variables = variables.filter(|each| loaded.contains(&each.section));
        let (symbols, names) = symbol_table(self.functions().chain(variables));
        let mut sections = vec![(".strtab", SHT_STRTAB, names), (".symtab", SHT_SYMTAB, symbols)];
        let dwarf = units::completed(self).into_iter();
        let dwarf = dwarf.chain(PASSED_ON.map(|name| (name, self.section(name))));
        let dwarf = dwarf.filter(|(_, bytes)| !bytes.is_empty());
        sections.extend(dwarf.map(|(name, bytes)| (name, SHT_PROGBITS, bytes)));
        let code = self.sections.iter().filter(|section| section.is_loaded_code());
        let segments = code.chain(loaded.iter().map(|at| &self.sections[*at]));
        file(&Vec::from_iter(segments.take(MAX_SEGMENTS)), sections)
    }
}

fn symbol_table<'a>(symbols: impl Iterator<Item = &'a Symbol>) -> (Vec<u8>, Vec<u8>) {
    let (mut table, mut names) = (vec![0; 24], vec![0]);
    for symbol in symbols {
        let (name, range) = (put_string(&mut names, symbol.name()), &symbol.addresses);
        // It is global, and any section will do as its own.
        let kind = if symbol.is_function() { 0x12 } else { 0x11 };
        put(
            &mut table,
            &[(name, 4), (kind, 2), (1, 2), (range.start, 8), (range.end - range.start, 8)],
        );
    }
    (table, names)
}

/// The first of `sections` has the symbols' names.
fn file(segments: &[&Section], mut sections: Vec<(&str, u32, Vec<u8>)>) -> Vec<u8> {
    let mut names = vec![0];
    let all_names = sections.iter().map(|each| each.0).chain([".shstrtab"]);
    let name_offsets = Vec::from_iter(all_names.map(|name| put_string(&mut names, name)));
    sections.push(("", SHT_STRTAB, names));
    let (segment_count, last) = (segments.len() as u64, sections.len() as u64);
    let table = HEADER_BYTES + segment_count * SEGMENT_BYTES;
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    put(&mut bytes, &[(2, 2), (MACHINE.into(), 2)]);
    put(&mut bytes, &[(1, 4), (0, 8), (HEADER_BYTES, 8), (table, 8), (0, 4)]);
    let sizes = [HEADER_BYTES, SEGMENT_BYTES, segment_count, SECTION_BYTES, last + 1, last];
    put(&mut bytes, &sizes.map(|size| (size, 2)));
    let mut offset = table + (last + 1) * SECTION_BYTES;
    let padded = |contents: &[u8]| contents.len().next_multiple_of(8);
    let end = offset + sections.iter().map(|each| padded(&each.2) as u64).sum::<u64>();
    for segment in segments {
        put(&mut bytes, &[(1, 4), (if segment.is_loaded_code() { 5 } else { 6 }, 4)]);
        put(&mut bytes, &[end, segment.address, 0, 0, segment.size, 1].map(|field| (field, 8)));
    }
    bytes.extend([0; SECTION_BYTES as usize]);
    for (name, (_, kind, contents)) in name_offsets.into_iter().zip(&sections) {
        let (link, row_bytes) = if *kind == SHT_SYMTAB { (1, 24) } else { (0, 0) };
        put(&mut bytes, &[(name, 4), (u64::from(*kind), 4)]);
        put(&mut bytes, &[(0, 8), (0, 8), (offset, 8), (contents.len() as u64, 8)]);
        put(&mut bytes, &[(link, 4), (link, 4), (1, 8), (row_bytes, 8)]);
        offset += padded(contents) as u64;
    }
    for (.., contents) in sections {
        bytes.extend(contents);
        bytes.resize(padded(&bytes), 0);
    }
    bytes
}
