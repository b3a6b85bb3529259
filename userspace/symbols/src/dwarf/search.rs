//! Definitions by name.

use std::{collections::HashMap, sync::Arc};

use gimli::{Abbreviation, AttributeValue, Section as _, UnitOffset};

use super::{
    DebugInfo, DwarfUnit,
    candidates::{Traces, Words, contains, entries_of},
    file::{DwarfFile, Header},
    in_time,
    outline::MAX_ATTRIBUTES,
    unit::Naming,
};
use crate::query::{Fit, Query, stem};

/// Every unit has its own copy of a type.
const MAX_TYPES: usize = 16;
const MAX_FOUND: usize = 1 << 16;
/// From a declaration to a definition, and on to its inlined copies.
const MAX_ROUNDS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameKind {
    /// One that has code of its own.
    Function,
    /// A variable outside of functions, a constant member of a class, or an enumerator.
    Variable,
    Type,
}

pub(super) struct Found {
    pub(super) unit: DwarfUnit,
    pub(super) offset: UnitOffset,
    fit: Fit,
}

struct Search<'a> {
    query: &'a Query,
    kind: NameKind,
    found: Vec<Found>,
    whole_names: usize,
    /// Entries with the name, to which other units may refer.
    origins: Words,
}

impl DebugInfo {
    /// The definitions whose qualified names end in `name`: first those for which that is the whole
    /// name. Of the copies of a type, only some are given.
    pub fn find(&self, name: &str, kind: NameKind) -> Vec<(DwarfUnit, UnitOffset)> {
        let is_inlined = |each: &Found| {
            each.unit
                .entry(each.offset)
                .is_some_and(|e| e.tag() == gimli::DW_TAG_inlined_subroutine)
        };
        let found = self.search(&Query::new(name), kind).into_iter();
        found.filter(|each| !is_inlined(each)).map(|each| (each.unit, each.offset)).collect()
    }

    /// With the inlined copies of functions.
    pub(super) fn search(&self, query: &Query, kind: NameKind) -> Vec<Found> {
        let mut search =
            Search { query, kind, found: Vec::new(), whole_names: 0, origins: Words::default() };
        if query.stem().is_empty() {
            return Vec::new();
        }
        if let Some(supplement) = &self.file.supplement {
            search.file(supplement, None);
        }
        let mut rest = search.file(&self.file, None);
        for _ in 0..MAX_ROUNDS {
            let origins = std::mem::take(&mut search.origins);
            if origins.is_empty() || kind == NameKind::Type || !self.refers_across_units() {
                break;
            }
            rest = search.units(&self.file, rest, None, |each| origins.occur_in(&entries_of(each)));
        }
        if self.has_split_units() {
            let units = self.file.headers().iter().filter_map(|each| self.file.passing_unit(each));
            for skeleton in in_time(units).filter(|unit| unit.parsed.unit.dwo_id.is_some()) {
                let split = self.full(&skeleton);
                if split != skeleton && !search.has_enough() {
                    search.file(&split.file, Some(&split));
                }
            }
        }
        search.found.sort_by_key(|found| found.fit);
        search.found
    }

    /// Whether an abstract origin or a specification is ever in another unit or file.
    fn refers_across_units(&self) -> bool {
        let forms: [&[u8]; 3] = [&[0x10], &[0x1c], &[0xa0, 0x3e]];
        [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification].iter().any(|name| {
            forms.iter().any(|form| self.has_abbreviated(&[&[name.0 as u8], *form].concat()))
        })
    }

    /// Whether `DW_AT_dwo_name`, or GNU's, is used with one of the forms of a string.
    fn has_split_units(&self) -> bool {
        let names: [&[u8]; 2] = [&[0x76], &[0xb0, 0x42]];
        names.iter().any(|name| {
            [0x08, 0x0e, 0x1a, 0x1f, 0x25, 0x26]
                .iter()
                .any(|form| self.has_abbreviated(&[*name, &[*form]].concat()))
        })
    }

    fn has_abbreviated(&self, bytes: &[u8]) -> bool {
        contains(self.file.dwarf.debug_abbrev.reader(), bytes)
    }
}

impl Search<'_> {
    fn has_enough(&self) -> bool {
        self.found.len() >= MAX_FOUND
            || self.kind == NameKind::Type && self.whole_names >= MAX_TYPES
    }

    /// Returns the units that were not read. `split` stands for the one at its offset.
    fn file<'a>(&mut self, file: &'a Arc<DwarfFile>, split: Option<&DwarfUnit>) -> Vec<&'a Header> {
        let Some(traces) = Traces::of(file, self.query.stem()) else { return Vec::new() };
        self.units(file, file.headers().iter().collect(), split, |each| traces.are_in(file, each))
    }

    fn units<'a>(
        &mut self,
        file: &Arc<DwarfFile>,
        headers: Vec<&'a Header>,
        split: Option<&DwarfUnit>,
        may_have: impl Fn(&Header) -> bool,
    ) -> Vec<&'a Header> {
        let (mut rest, mut bytes) = (Vec::new(), 0);
        for header in in_time(headers.into_iter()) {
            if self.has_enough() {
                break;
            }
            let is_this = |unit: &&DwarfUnit| unit.parsed.unit.type_() == header.type_();
            if !may_have(header) {
                rest.push(header);
            } else if let Some(unit) =
                split.filter(is_this).cloned().or_else(|| file.passing_unit(header))
            {
                self.unit(&unit);
            }
            bytes += header.unit_length();
            if bytes > 2 << 20 {
                bytes = 0;
                file.release();
            }
        }
        rest
    }

    fn unit(&mut self, unit: &DwarfUnit) -> Option<()> {
        let mut entries = unit.parsed.unit.entries_raw(None).ok()?;
        // Inlined copies are many, and have few origins.
        let mut origins = HashMap::new();
        while !entries.is_empty() && !self.has_enough() {
            let offset = entries.next_offset();
            let Some(kind) = entries.read_abbreviation().ok()? else { continue };
            (kind.attributes().len() <= MAX_ATTRIBUTES).then_some(())?;
            let Some(is_definition) = self.role(kind) else {
                entries.skip_attributes(kind.attributes()).ok()?;
                continue;
            };
            let mut is_named = None;
            for specification in kind.attributes() {
                let is_link = match specification.name() {
                    gimli::DW_AT_name => false,
                    gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => true,
                    _ => {
                        entries.skip_attributes(&[*specification]).ok()?;
                        continue;
                    }
                };
                let value = entries.read_attribute(*specification).ok()?.value();
                let through_link = || unit.naming(offset).and_then(|naming| naming.name);
                is_named = Some(match value {
                    _ if is_named == Some(true) => true,
                    AttributeValue::UnitRef(at) => {
                        *origins.entry(at).or_insert_with(|| self.is_stem(through_link()))
                    }
                    _ if is_link => self.is_stem(through_link()),
                    name => self.is_stem(unit.unit_ref().attr_string(name).ok()),
                });
            }
            if is_named == Some(true) {
                self.origins.add(unit.parsed.unit.offset().0 + offset.0);
                if is_definition && let Some(fit) = self.fit(&unit.naming(offset)?) {
                    self.whole_names += usize::from(fit == Fit::Whole);
                    self.found.push(Found { unit: unit.clone(), offset, fit });
                }
            }
        }
        Some(())
    }

    fn is_stem(&self, name: Option<super::DwarfReader>) -> bool {
        let wanted = self.query.stem();
        name.is_some_and(|name| {
            name.bytes().starts_with(wanted.as_bytes()) && stem(&name.text()) == wanted
        })
    }

    /// For an entry of the kind that is sought, whether it is a definition.
    fn role(&self, entry: &Abbreviation) -> Option<bool> {
        let has = |name| entry.attributes().iter().any(|each| each.name() == name);
        Some(match (self.kind, entry.tag()) {
            (NameKind::Function, gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) => {
                has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges)
            }
            (NameKind::Variable, gimli::DW_TAG_variable | gimli::DW_TAG_enumerator) => {
                !has(gimli::DW_AT_declaration) || has(gimli::DW_AT_const_value)
            }
            (NameKind::Variable, gimli::DW_TAG_member) if has(gimli::DW_AT_declaration) => {
                has(gimli::DW_AT_const_value)
            }
            (
                NameKind::Type,
                gimli::DW_TAG_base_type
                | gimli::DW_TAG_typedef
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_union_type
                | gimli::DW_TAG_enumeration_type,
            ) => !has(gimli::DW_AT_declaration),
            _ => return None,
        })
    }

    fn fit(&self, naming: &Naming) -> Option<Fit> {
        let symbol = naming.symbol.as_ref().map(|symbol| symbol.text());
        let by_symbol = symbol.as_ref().and_then(|symbol| self.query.fit_symbol(symbol));
        let needs_symbol = self.query.mangled.is_some() || self.query.has_parameters();
        if needs_symbol && symbol.is_some() {
            return by_symbol;
        }
        let (path, is_local) = naming.path()?;
        let by_path = self.query.fit(&path);
        match self.kind {
            NameKind::Variable if is_local => by_path.filter(|fit| *fit == Fit::Whole),
            _ => by_path.into_iter().chain(by_symbol).min(),
        }
    }
}
