//! Writes an x86-64 ELF file around code that is at fixed addresses.

use std::borrow::Cow;

use zerocopy::{Immutable, IntoBytes};

use super::outline::Function;

/// Beyond this, section numbers need another format.
const MAX_PIECES: usize = 60_000;
const IDENTITY: [u8; 16] = *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
const EXECUTABLE: u16 = 2;
const LIBRARY: u16 = 3;
const X86_64: u16 = 62;
const LOAD: u32 = 1;
const READ_AND_EXECUTE: u32 = 5;
const CONTENTS: u32 = 1;
const SYMBOLS: u32 = 2;
const STRINGS: u32 = 3;
const LOADED_CODE: u64 = 6;
const GLOBAL_FUNCTION: u8 = 0x12;

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
struct Header {
    identity: [u8; 16],
    kind: u16,
    machine: u16,
    version: u32,
    entry: u64,
    segments: u64,
    sections: u64,
    flags: u32,
    own_bytes: u16,
    segment_bytes: u16,
    segment_count: u16,
    section_bytes: u16,
    section_count: u16,
    names: u16,
}

#[repr(C)]
#[derive(IntoBytes, Immutable)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    addresses: [u64; 2],
    sizes: [u64; 2],
    alignment: u64,
}

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
struct Section {
    name: u32,
    kind: u32,
    flags: u64,
    address: u64,
    offset: u64,
    size: u64,
    link: u32,
    info: u32,
    alignment: u64,
    entry_bytes: u64,
}

#[repr(C)]
#[derive(Default, IntoBytes, Immutable)]
struct Symbol {
    name: u32,
    kind: u8,
    visibility: u8,
    section: u16,
    address: u64,
    size: u64,
}

struct Writer {
    bytes: Vec<u8>,
    /// Of sections and of symbols.
    names: Vec<u8>,
    sections: Vec<Section>,
}

impl Writer {
    fn name(&mut self, name: &str) -> u32 {
        let offset = self.names.len() as u32;
        self.names.extend(name.bytes().chain([0]));
        offset
    }

    fn append(&mut self, contents: &[u8]) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self.bytes.extend(contents);
        (self.bytes.len() - contents.len()) as u64
    }

    fn section(&mut self, name: &str, contents: &[u8], section: Section) -> u64 {
        let (name, offset) = (self.name(name), self.append(contents));
        self.sections.push(Section {
            name,
            offset,
            size: contents.len() as u64,
            alignment: 1,
            ..section
        });
        offset
    }
}

/// With an `entry` it is a program, and otherwise a library.
pub(super) fn write(
    entry: Option<u64>,
    mut code: Vec<(u64, Cow<'_, [u8]>)>,
    functions: &[Function],
    debug: &[(&str, Vec<u8>)],
) -> Vec<u8> {
    code.truncate(MAX_PIECES);
    code.sort_by_key(|(address, _)| *address);
    let start = size_of::<Header>() + code.len() * size_of::<Segment>();
    let mut file =
        Writer { bytes: vec![0; start], names: vec![0], sections: vec![Section::default()] };
    let mut segments = Vec::new();
    for (index, &(address, ref bytes)) in code.iter().enumerate() {
        let name = if index == 0 { ".text".into() } else { format!(".text.{index}") };
        let section = Section { kind: CONTENTS, flags: LOADED_CODE, address, ..Section::default() };
        let (offset, sizes) = (file.section(&name, bytes, section), [bytes.len() as u64; 2]);
        segments.push(Segment {
            kind: LOAD,
            flags: READ_AND_EXECUTE,
            offset,
            addresses: [address; 2],
            sizes,
            alignment: 1,
        });
    }
    for (name, bytes) in debug {
        file.section(name, bytes, Section { kind: CONTENTS, ..Section::default() });
    }
    let mut symbols = vec![Symbol::default()];
    symbols.extend(functions.iter().map(|Function { symbol, addresses, .. }| Symbol {
        name: file.name(symbol),
        kind: GLOBAL_FUNCTION,
        visibility: 0,
        section: code.partition_point(|(start, _)| *start <= addresses.start) as u16,
        address: addresses.start,
        size: addresses.end - addresses.start,
    }));
    let (names, entry_bytes) = (file.sections.len() as u32 + 1, size_of::<Symbol>() as u64);
    let table = Section { kind: SYMBOLS, link: names, info: 1, entry_bytes, ..Section::default() };
    file.section(".symtab", symbols.as_bytes(), table);
    let strings = [&file.names[..], b".strtab\0"].concat();
    file.section(".strtab", &strings, Section { kind: STRINGS, ..Section::default() });
    let sections = std::mem::take(&mut file.sections);
    let header = Header {
        identity: IDENTITY,
        kind: if entry.is_some() { EXECUTABLE } else { LIBRARY },
        machine: X86_64,
        version: 1,
        entry: entry.unwrap_or(0),
        segments: size_of::<Header>() as u64,
        sections: file.append(sections.as_bytes()),
        flags: 0,
        own_bytes: size_of::<Header>() as u16,
        segment_bytes: size_of::<Segment>() as u16,
        segment_count: segments.len() as u16,
        section_bytes: size_of::<Section>() as u16,
        section_count: sections.len() as u16,
        names: names as u16,
    };
    file.bytes[..start].copy_from_slice(&[header.as_bytes(), segments.as_bytes()].concat());
    file.bytes
}
