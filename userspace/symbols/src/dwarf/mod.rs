//! A module's DWARF. Nothing is read until it is asked for, and then only the units concerned.

mod breakpoints;
mod calls;
mod candidates;
mod code;
mod file;
mod lines;
mod matching;
mod outline;
mod reader;
mod search;
mod split;
mod unit;

use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use gimli::{Reader as _, Section as _, UnitType};

pub(crate) use self::{calls::Callee, code::CodeUnit};
use self::{
    file::{DwarfFile, Header},
    split::Package,
};
pub use self::{reader::DwarfReader, search::NameKind, unit::DwarfUnit};
use crate::{Elf, deadline::in_time, debug_file::Origin};

const MAX_UNIT_RANGES: usize = 4 << 20;
/// How many ranges that start later are looked past. Those of different units rarely overlap.
const MAX_OVERLAPS: usize = 16;

/// Pieces of code with the offsets of their units, in order of address.
type UnitRanges = Vec<(Range<u64>, usize)>;

pub struct DebugInfo {
    file: Arc<DwarfFile>,
    origin: Origin,
    /// Of the file that has the DWARF.
    path: PathBuf,
    package: OnceLock<Option<Arc<Package>>>,
    skeletons: OnceLock<Vec<Header>>,
    listed: OnceLock<UnitRanges>,
    unlisted: OnceLock<UnitRanges>,
}

impl DebugInfo {
    pub(crate) fn new(elf: &Elf, path: PathBuf, supplement: Option<&Elf>, origin: Origin) -> Self {
        let (package, skeletons, listed, unlisted) = Default::default();
        Self {
            file: DwarfFile::of(elf, supplement),
            origin,
            path,
            package,
            skeletons,
            listed,
            unlisted,
        }
    }

    /// The unit with the code at one of the file's own addresses.
    pub fn unit_at(&self, address: u64) -> Option<DwarfUnit> {
        self.code_at(address).map(|code| code.entries)
    }

    pub(crate) fn code_at(&self, address: u64) -> Option<CodeUnit> {
        let within = |ranges: &UnitRanges| {
            let before = &ranges[..ranges.partition_point(|(range, _)| range.start <= address)];
            let mut near = before.iter().rev().take(MAX_OVERLAPS);
            let (last, unit) = near.find(|(range, _)| range.contains(&address))?;
            // Each unit that has a copy of an inline function claims the one that was kept.
            let same = &before[before.partition_point(|(range, _)| range.start < last.start)..];
            Some(same.first().filter(|(range, _)| range == last).map_or(*unit, |first| first.1))
        };
        let offset = within(self.listed()).or_else(|| within(self.unlisted()))?;
        Some(self.code_unit(self.file.unit_starting_at(offset)?))
    }

    fn code_unit(&self, unit: DwarfUnit) -> CodeUnit {
        CodeUnit { entries: self.full(&unit), lines: unit }
    }

    /// Builds the tables from addresses to units, and unpacks what frames are named from, if that
    /// takes no more than `spare_bytes`.
    pub(crate) fn prepare(&self, spare_bytes: &mut usize) {
        let files = [Some(&self.file.dwarf), self.file.dwarf.sup()].into_iter().flatten();
        let needed = files.flat_map(|dwarf| {
            [
                dwarf.debug_info.reader(),
                dwarf.debug_abbrev.reader(),
                dwarf.debug_addr.reader(),
                dwarf.debug_line.reader(),
                dwarf.debug_line_str.reader(),
                dwarf.debug_str.reader(),
                dwarf.debug_str_offsets.reader(),
                dwarf.ranges.debug_ranges().reader(),
                dwarf.ranges.debug_rnglists().reader(),
            ]
        });
        let packed = Vec::from_iter(needed.filter(|section| section.is_packed()));
        self.listed();
        if let Some(left) = spare_bytes.checked_sub(packed.iter().map(|each| each.len()).sum()) {
            *spare_bytes = left;
            packed.iter().for_each(|section| _ = section.bytes());
            self.unlisted();
        }
        self.file.release();
    }

    fn listed(&self) -> &UnitRanges {
        self.listed.get_or_init(|| {
            let lists = self.file.dwarf.debug_aranges.headers().map_while(Result::ok);
            sorted(lists.flat_map(|list| {
                let unit = list.debug_info_offset().0;
                list.entries().map_while(Result::ok).map(move |entry| (entry.range(), unit))
            }))
        })
    }

    /// From the first entry of each unit that `.debug_aranges` leaves out, as clang's does all.
    fn unlisted(&self) -> &UnitRanges {
        self.unlisted.get_or_init(|| {
            let lists = self.file.dwarf.debug_aranges.headers().map_while(Result::ok);
            let mut listed =
                Vec::from_iter(lists.take(MAX_UNIT_RANGES).map(|list| list.debug_info_offset().0));
            listed.sort_unstable();
            let units = in_time(self.file.headers().iter())
                .filter(|each| !matches!(each.type_(), UnitType::Type { .. }))
                .filter(|each| listed.binary_search(&each.offset().0).is_err())
                .filter_map(|header| self.file.passing_unit(header));
            sorted(units.flat_map(|unit| {
                let (ranges, offset) = (unit.unit_ref().unit_ranges(), unit.unit_ref().offset().0);
                self.file.release();
                ranges.into_iter().flatten().map_while(Result::ok).map(move |at| (at, offset))
            }))
        })
    }
}

fn sorted(ranges: impl Iterator<Item = (gimli::Range, usize)>) -> UnitRanges {
    let kept = ranges.take(MAX_UNIT_RANGES).filter(|(at, _)| 0 < at.begin && at.begin < at.end);
    let mut ranges = Vec::from_iter(kept.map(|(range, unit)| (range.begin..range.end, unit)));
    ranges.sort_unstable_by_key(|(range, unit)| (range.start, *unit));
    ranges.shrink_to_fit();
    ranges
}
