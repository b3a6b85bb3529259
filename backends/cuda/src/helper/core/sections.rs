//! A core's sections. Each belongs to a row of a table, which is a section itself.
//!
//! The file is read piece by piece and not mapped: a full GPU has a million sections, of which a
//! session needs few.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs::File,
    ops::{Range, RangeInclusive},
    rc::Rc,
};

use acctrace_helper::{Outcome, Triple};

use super::layout::*;
use crate::helper::elf::{Header, SECTION_BYTES, SHT_STRTAB, Section, Source, string_at, word};

const ET_CORE: u64 = 4;
const MAX_SECTIONS: u64 = 1 << 26;
/// Of those that are not a lane's.
const MAX_KEPT_SECTIONS: usize = 1 << 22;
const MAX_TABLE_BYTES: u64 = 64 << 20;
const MAX_ROWS: u64 = 1 << 20;
const SECTIONS_AT_ONCE: u64 = 2048;
const MAX_TEXT_BYTES: u64 = 1024;

/// A table's index among the sections, and a row of it.
pub(super) type Parent = (u32, u32);

pub(super) struct Sections {
    file: Rc<File>,
    source: Source,
    header: Header,
    /// With their own indices.
    children: HashMap<(Parent, u32), (u32, Section)>,
    /// For each table of lanes, the indices among which its lanes' sections are.
    lanes: HashMap<u32, RangeInclusive<u32>>,
    /// In order of address.
    pub(super) global: Vec<Section>,
    strings: Section,
}

#[derive(Default)]
pub(super) struct Table {
    index: u32,
    bytes: Vec<u8>,
    row_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) at: Parent,
    bytes: &'a [u8],
}

pub(super) fn damaged(what: &str) -> String {
    format!("the CUDA core is damaged: {what}")
}

fn cut_short() -> String {
    "the CUDA core is cut short; the disk may have been full, or the process killed while writing it".into()
}

pub(super) fn header_of(source: &Source) -> Option<Header> {
    source.header().filter(|header| header.kind == ET_CORE)
}

impl Sections {
    pub(super) fn read(file: File) -> Outcome<Self> {
        let length = file.metadata().map_err(|error| error.to_string())?.len();
        let file = Rc::new(file);
        let source = Source::InFile(file.clone(), 0..length);
        let header = header_of(&source).ok_or("it is not a CUDA core")?;
        let count = header.section_count;
        if count > MAX_SECTIONS {
            return Err(damaged(&format!("it claims {count} sections")));
        } else if count == 0 || !source.holds(header.sections_offset, count * SECTION_BYTES) {
            return Err(cut_short());
        }
        let (mut children, mut global, mut strings) = (HashMap::new(), Vec::new(), None);
        let mut managed = Vec::new();
        let mut lanes = HashMap::<u32, RangeInclusive<u32>>::new();
        // The sections of one warp's lanes mostly follow each other.
        let mut runs: Vec<(u32, RangeInclusive<u32>)> = Vec::new();
        for part in parts(0..count) {
            let table = source.table(&header, part.clone()).ok_or_else(cut_short)?;
            for (index, bytes) in (part.start as u32..).zip(table.as_chunks::<64>().0) {
                let kind = u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
                let link = u32::from_le_bytes([bytes[40], bytes[41], bytes[42], bytes[43]]);
                match kind {
                    LOCAL_MEMORY | REGISTERS | PREDICATES | CALLS => match runs.last_mut() {
                        Some((table, run)) if *table == link => *run = *run.start()..=index,
                        _ => runs.push((link, index..=index)),
                    },
                    GLOBAL_MEMORY => global.push(Section::of(bytes)),
                    MANAGED_MEMORY => managed.push(Section::of(bytes)),
                    SHT_STRTAB if u64::from(index) != header.names => {
                        strings = Some(Section::of(bytes))
                    }
                    _ => {
                        let section = Section::of(bytes);
                        children.insert(((link, section.info), kind), (index, section));
                    }
                }
            }
            for (table, run) in runs.drain(..) {
                let known = lanes.entry(table).or_insert(run.clone());
                *known = *known.start()..=*run.end();
            }
            if children.len() + lanes.len() + global.len() + managed.len() > MAX_KEPT_SECTIONS {
                return Err(damaged("it has more tables than any GPU"));
            }
        }
        global.sort_by_key(|section| section.address);
        // cuda-gdb reads only global sections, so managed memory may be in both kinds.
        managed.retain(|own: &Section| {
            let before =
                &global[..global.partition_point(|each| each.address < own.addresses().end)];
            before.last().is_none_or(|last| last.addresses().end <= own.address)
        });
        global.append(&mut managed);
        global.sort_by_key(|section| section.address);
        let names =
            || source.table(&header, header.names..header.names + 1).map(|at| Section::of(&at));
        let strings = strings.or_else(names).unwrap_or_default();
        Ok(Self { file, source, header, children, lanes, global, strings })
    }

    pub(super) fn child(&self, parent: Parent, kind: u32) -> Option<Section> {
        self.children.get(&(parent, kind)).map(|(_, section)| *section)
    }

    pub(super) fn of_lane(&self, (table, row): Parent, kind: u32) -> Option<Section> {
        let indices = self.lanes.get(&table)?;
        parts(u64::from(*indices.start())..u64::from(*indices.end()) + 1).find_map(|part| {
            let headers = self.source.table(&self.header, part)?;
            let alike = headers
                .chunks(SECTION_BYTES as usize)
                .filter(|at| word(at, 4, 4) == u64::from(kind));
            alike.map(Section::of).find(|each| (each.link, each.info) == (table, row))
        })
    }

    /// One that is missing has no rows.
    pub(super) fn table(&self, parent: Parent, kind: u32) -> Outcome<Table> {
        let found = self.children.get(&(parent, kind));
        found.map_or(Ok(Table::default()), |(index, section)| self.rows_of(*index, section))
    }

    pub(super) fn rows_of(&self, index: u32, section: &Section) -> Outcome<Table> {
        let Section { size, row_bytes, .. } = *section;
        if size > MAX_TABLE_BYTES || size > 0 && (row_bytes < 4 || size / row_bytes > MAX_ROWS) {
            return Err(damaged(&format!("a table of {size} bytes has rows of {row_bytes}")));
        }
        Ok(Table {
            index,
            bytes: self.part(section, 0, size)?.into(),
            row_bytes: row_bytes as usize,
        })
    }

    /// Shorter than asked where the section ends.
    pub(super) fn part(
        &self,
        section: &Section,
        offset: u64,
        length: u64,
    ) -> Outcome<Cow<'_, [u8]>> {
        match length.min(section.size.saturating_sub(offset)) {
            0 => Ok(Cow::default()),
            length => self
                .source
                .read(section.offset.saturating_add(offset), length)
                .ok_or_else(cut_short),
        }
    }

    pub(super) fn as_file(&self, section: &Section) -> Option<Source> {
        let is_whole = self.source.holds(section.offset, section.size);
        is_whole.then(|| {
            Source::InFile(self.file.clone(), section.offset..section.offset + section.size)
        })
    }

    pub(super) fn text(&self, offset: u64) -> String {
        let bytes = self.part(&self.strings, offset, MAX_TEXT_BYTES).unwrap_or_default();
        String::from_utf8_lossy(string_at(&bytes, 0)).into()
    }
}

fn parts(all: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts = all.clone().step_by(SECTIONS_AT_ONCE as usize);
    starts.map(move |start| start..all.end.min(start + SECTIONS_AT_ONCE))
}

impl Table {
    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let rows = (0..).zip(self.bytes.chunks_exact(self.row_bytes.max(1)));
        rows.map(|(number, bytes)| Row { at: (self.index, number), bytes })
    }
}

impl Row<'_> {
    pub(super) fn get(self, (offset, size): Field) -> u64 {
        word(self.bytes, offset, size)
    }

    /// The field for x, and the two after it.
    pub(super) fn triple(self, (offset, size): Field) -> Triple {
        [0, 1, 2].map(|axis| self.get((offset + axis * size, size)))
    }

    pub(super) fn get_if(self, condition: Field, field: Field) -> Option<u64> {
        (self.get(condition) != 0).then(|| self.get(field))
    }
}
