//! The entries of one unit that have a certain name.

use std::{collections::HashMap, ops::ControlFlow};

use gimli::{Abbreviation, AttributeValue, UnitOffset};

use super::{DwarfReader, DwarfUnit, NameKind, outline::MAX_ATTRIBUTES};
use crate::{
    deadline::Deadline,
    name_syntax::stem,
    query::{Fit, Query},
};

const MAX_ENTRIES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) query: &'a Query,
    pub(super) kind: NameKind,
    pub(super) deadline: Deadline,
}

impl Wanted<'_> {
    pub(super) fn in_time(&self) -> ControlFlow<()> {
        if self.deadline.has_passed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Those with the last part of the name, and whether each is a definition.
    pub(super) fn entries_in(&self, unit: &DwarfUnit) -> Vec<(UnitOffset, bool)> {
        let mut found = Vec::new();
        self.read(unit, &mut found);
        found
    }

    fn read(&self, unit: &DwarfUnit, found: &mut Vec<(UnitOffset, bool)>) -> Option<()> {
        let mut entries = unit.parsed.unit.entries_raw(None).ok()?;
        // Inlined copies are many, and have few origins.
        let mut origins = HashMap::new();
        while !entries.is_empty() && found.len() < MAX_ENTRIES {
            let offset = entries.next_offset();
            let Some(kind) = entries.read_abbreviation().ok()? else { continue };
            (kind.attributes().len() <= MAX_ATTRIBUTES).then_some(())?;
            let Some(is_definition) = self.role(kind) else {
                entries.skip_attributes(kind.attributes()).ok()?;
                continue;
            };
            self.in_time().continue_value()?;
            let mut is_named = false;
            for specification in kind.attributes() {
                let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
                let is_link = links.contains(&specification.name());
                if !is_link && specification.name() != gimli::DW_AT_name {
                    entries.skip_attributes(&[*specification]).ok()?;
                    continue;
                }
                let through_link = || self.is_stem(unit.naming(offset).and_then(|each| each.name));
                is_named |= match entries.read_attribute(*specification).ok()?.value() {
                    AttributeValue::UnitRef(at) if !is_named => {
                        *origins.entry(at).or_insert_with(through_link)
                    }
                    _ if is_link => through_link(),
                    name => self.is_stem(unit.unit_ref().attr_string(name).ok()),
                };
            }
            found.extend(is_named.then_some((offset, is_definition)));
        }
        Some(())
    }

    fn is_stem(&self, name: Option<DwarfReader>) -> bool {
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

    pub(super) fn fit(&self, unit: &DwarfUnit, offset: UnitOffset) -> Option<Fit> {
        let naming = unit.naming(offset)?;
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
