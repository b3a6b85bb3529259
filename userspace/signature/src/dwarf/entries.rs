//! Walks untrusted DWARF in a bounded number of steps. Anything amiss gives `None`.

use std::cell::Cell;

use gimli::{
    Abbreviations, AttributeValue, DebugAbbrev, DebugInfo, DebugStr, DebugStrOffsets,
    DebugStrOffsetsBase, DebuggingInformationEntry, DwAt, DwTag, EndianSlice, LittleEndian,
    UnitHeader, UnitOffset,
};

use crate::image::MAX_PARAMETERS;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// What a unit costs to keep, in steps.
const UNIT_COST: usize = 256;

pub(super) struct Entries<'a> {
    units: Vec<Unit<'a>>,
    strings: DebugStr<Bytes<'a>>,
    string_offsets: DebugStrOffsets<Bytes<'a>>,
    steps: &'a Cell<u64>,
}

struct Unit<'a> {
    header: UnitHeader<Bytes<'a>>,
    abbreviations: Abbreviations,
    strings_base: Option<DebugStrOffsetsBase>,
}

pub(super) struct Entry<'a> {
    unit: usize,
    pub(super) die: DebuggingInformationEntry<Bytes<'a>>,
}

impl<'a> Entries<'a> {
    pub(super) fn new(
        info: &'a [u8],
        abbreviations: &[u8],
        strings: &'a [u8],
        string_offsets: &'a [u8],
        steps: &'a mut u64,
    ) -> Option<Self> {
        let mut entries = Self {
            units: Vec::new(),
            strings: DebugStr::new(strings, LittleEndian),
            string_offsets: Bytes::new(string_offsets, LittleEndian).into(),
            steps: Cell::from_mut(steps),
        };
        let mut headers = DebugInfo::new(info, LittleEndian).units();
        while let Some(header) = headers.next().ok()? {
            let table = abbreviations.get(header.debug_abbrev_offset().0..)?;
            entries.spend(UNIT_COST + table.len())?;
            let abbreviations =
                DebugAbbrev::new(table, LittleEndian).abbreviations(gimli::DebugAbbrevOffset(0));
            let abbreviations = abbreviations.ok()?;
            let root = header.entry(&abbreviations, header.root_offset()).ok()?;
            let strings_base = match root.attr_value(gimli::DW_AT_str_offsets_base) {
                Some(AttributeValue::DebugStrOffsetsBase(base)) => Some(base),
                _ => None,
            };
            entries.units.push(Unit { header, abbreviations, strings_base });
        }
        Some(entries)
    }

    pub(super) fn find(&self, is_wanted: impl Fn(&Entry<'a>) -> bool) -> Option<Entry<'a>> {
        for (index, unit) in self.units.iter().enumerate() {
            let mut reader = unit.header.entries_raw(&unit.abbreviations, None).ok()?;
            let mut entry = Entry { unit: index, die: DebuggingInformationEntry::null() };
            while !reader.is_empty() {
                reader.read_entry(&mut entry.die).ok()?;
                self.spend(1 + entry.die.attrs().len())?;
                if is_wanted(&entry) {
                    return Some(entry);
                }
            }
        }
        None
    }

    pub(super) fn children(&self, parent: &Entry<'a>, tag: DwTag) -> Option<Vec<Entry<'a>>> {
        let unit = &self.units[parent.unit];
        let start = Some(parent.die.offset());
        let mut reader = unit.header.entries_raw(&unit.abbreviations, start).ok()?;
        let (mut children, mut die) = (Vec::new(), DebuggingInformationEntry::null());
        while children.len() <= MAX_PARAMETERS {
            reader.read_entry(&mut die).ok()?;
            self.spend(1 + die.attrs().len())?;
            if die.depth() == 1 && die.tag() == tag {
                self.spend(size_of_val(die.attrs()) / 8)?;
                children.push(Entry { unit: parent.unit, die: die.clone() });
            }
            if reader.next_depth() <= 0 {
                return Some(children);
            }
        }
        None
    }

    pub(super) fn type_of(&self, entry: &Entry<'a>) -> Option<Entry<'a>> {
        let (unit, offset): (_, UnitOffset) = match entry.die.attr_value(gimli::DW_AT_type)? {
            AttributeValue::UnitRef(offset) => (entry.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let after = self.units.partition_point(|unit| unit.header.offset().0 <= offset.0);
                let unit = after.checked_sub(1)?;
                (unit, offset.to_unit_offset(&self.units[unit].header)?)
            }
            _ => return None,
        };
        let Unit { header, abbreviations, .. } = &self.units[unit];
        let die = header.entry(abbreviations, offset).ok()?;
        let inline_text = die.attrs().iter().map(|attribute| match attribute.raw_value() {
            AttributeValue::String(text) => text.len() / 8,
            _ => 0,
        });
        self.spend(1 + die.attrs().len() + inline_text.sum::<usize>())?;
        Some(Entry { unit, die })
    }

    pub(super) fn text(&self, entry: &Entry<'a>, attribute: DwAt) -> Option<&'a str> {
        let unit = &self.units[entry.unit];
        let text = match entry.die.attr_value(attribute)? {
            AttributeValue::String(text) => Ok(text),
            AttributeValue::DebugStrRef(offset) => self.strings.get_str(offset),
            AttributeValue::DebugStrOffsetsIndex(index) => self
                .string_offsets
                .get_str_offset(unit.header.format(), unit.strings_base?, index)
                .and_then(|offset| self.strings.get_str(offset)),
            _ => return None,
        };
        // A string without an end was scanned at a cost that is not known, so that ends the walk.
        self.spend(text.map_or(usize::MAX, |text| text.len() / 4))?;
        text.ok()?.to_string().ok().filter(|text| !text.is_empty())
    }

    pub(super) fn spend(&self, steps: usize) -> Option<()> {
        let left = self.steps.get().checked_sub(steps as u64);
        self.steps.set(left.unwrap_or(0));
        left.map(drop)
    }
}
