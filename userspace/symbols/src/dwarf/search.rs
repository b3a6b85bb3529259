//! Definitions by name.

use std::{ops::ControlFlow, sync::Arc};

use gimli::{Section as _, UnitOffset};

use super::{
    DebugInfo, DwarfUnit,
    candidates::{Traces, Words, contains, entries_of},
    file::{DwarfFile, Header},
    matching::Wanted,
};
use crate::{
    deadline::Deadline,
    query::{Fit, Query},
};

/// Every unit has its own copy of a type, and each answer keeps its unit in memory.
const MAX_TYPES: usize = 16;
const MAX_OTHERS: usize = 128;
/// From a declaration to a definition, and on to its inlined copies.
const MAX_ROUNDS: usize = 3;
const BYTES_BETWEEN_RELEASES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameKind {
    /// One that has code of its own.
    Function,
    /// A variable outside of functions, a constant member of a class, or an enumerator.
    Variable,
    Type,
}

type Visit<'a> = &'a mut dyn FnMut(&DwarfUnit, UnitOffset, Fit) -> ControlFlow<()>;

struct Search<'a> {
    wanted: Wanted<'a>,
    visit: Visit<'a>,
    /// Entries with the name, to which other units may refer.
    origins: Words,
}

impl DebugInfo {
    /// The definitions whose qualified names end in `name`: first those for which that is the whole
    /// name. Of very many, such as the copies of a type, only some are given.
    pub fn find(&self, name: &str, kind: NameKind) -> Vec<(DwarfUnit, UnitOffset)> {
        let limit = if kind == NameKind::Type { MAX_TYPES } else { MAX_OTHERS };
        let (mut whole, mut endings) = (Vec::new(), Vec::new());
        let _ = self.search(&Query::new(name), kind, &mut |unit, offset, fit| {
            let found = if fit == Fit::Whole { &mut whole } else { &mut endings };
            let tag = unit.entry(offset).map(|entry| entry.tag());
            if found.len() < limit && tag != Some(gimli::DW_TAG_inlined_subroutine) {
                found.push((unit.clone(), offset));
            }
            if whole.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        [whole, endings].concat()
    }

    /// This visits the inlined copies of functions too.
    pub(super) fn search(&self, query: &Query, kind: NameKind, visit: Visit) -> ControlFlow<()> {
        let wanted = Wanted { query, kind, deadline: Deadline::start() };
        let mut search = Search { wanted, visit, origins: Words::default() };
        if let Some(supplement) = &self.file.supplement {
            search.file(supplement, None)?;
        }
        let mut rest = search.file(&self.file, None)?;
        for _ in 0..MAX_ROUNDS {
            let origins = std::mem::take(&mut search.origins);
            if origins.is_empty() || kind == NameKind::Type || !self.refers_across_units() {
                break;
            }
            let refers = |each: &Header| origins.occur_in(&entries_of(each));
            rest = search.units(&self.file, rest, None, refers)?;
        }
        for skeleton in self.skeletons().iter().filter_map(|each| self.file.passing_unit(each)) {
            wanted.in_time()?;
            let split = self.full(&skeleton);
            if split != skeleton {
                search.file(&split.file, Some(&split))?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Whether an abstract origin or a specification may be in another unit or file.
    fn refers_across_units(&self) -> bool {
        let abbreviations = self.file.dwarf.debug_abbrev.reader();
        // `DW_FORM_ref_addr`, `DW_FORM_ref_sup4` and `DW_FORM_GNU_ref_alt`.
        let forms: [&[u8]; 3] = [&[0x10], &[0x1c], &[0xa0, 0x3e]];
        [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification].iter().any(|name| {
            forms.iter().any(|form| contains(abbreviations, &[&[name.0 as u8], *form].concat()))
        })
    }
}

impl Search<'_> {
    /// Gives the units that were not read. `split` stands for the file's one compilation unit.
    fn file<'a>(
        &mut self,
        file: &'a Arc<DwarfFile>,
        split: Option<&DwarfUnit>,
    ) -> ControlFlow<(), Vec<&'a Header>> {
        let Some(traces) = Traces::of(file, self.wanted.query.stem()) else {
            return ControlFlow::Continue(Vec::new());
        };
        self.units(file, file.headers().iter().collect(), split, |each| traces.are_in(file, each))
    }

    fn units<'a>(
        &mut self,
        file: &Arc<DwarfFile>,
        headers: Vec<&'a Header>,
        split: Option<&DwarfUnit>,
        may_have: impl Fn(&Header) -> bool,
    ) -> ControlFlow<(), Vec<&'a Header>> {
        let (mut rest, mut bytes) = (Vec::new(), 0);
        for header in headers {
            self.wanted.in_time()?;
            let split = split.filter(|unit| unit.parsed.unit.type_() == header.type_());
            if !may_have(header) {
                rest.push(header);
            } else if let Some(unit) = split.cloned().or_else(|| file.passing_unit(header)) {
                self.unit(&unit)?;
            }
            bytes += header.unit_length();
            if bytes > BYTES_BETWEEN_RELEASES {
                bytes = 0;
                file.release();
            }
        }
        ControlFlow::Continue(rest)
    }

    fn unit(&mut self, unit: &DwarfUnit) -> ControlFlow<()> {
        for (offset, is_definition) in self.wanted.entries_in(unit) {
            self.wanted.in_time()?;
            self.origins.add(unit.parsed.unit.offset().0 + offset.0);
            if is_definition && let Some(fit) = self.wanted.fit(unit, offset) {
                (self.visit)(unit, offset, fit)?;
            }
        }
        ControlFlow::Continue(())
    }
}
