//! The tree of a unit's scopes, and the addresses of those that are code.

use std::ops::Range;

use gimli::{Abbreviation, Attribute, AttributeValue, DwTag, UnitOffset, UnitRef};

use super::DwarfReader;

/// Attributes can take no bytes, so a unit's size is no limit on them.
pub(super) const MAX_ATTRIBUTES: usize = 128;
const MAX_DEPTH: usize = 512;
const MAX_SCOPES: usize = 4 << 20;
/// Many entries can share one long list.
const MAX_RANGES: usize = 4 << 20;

pub(super) struct Scope {
    pub(super) tag: DwTag,
    /// The scope's entry, and those within it.
    entries: Range<u32>,
    parent: Option<u32>,
    /// The index after its last descendant.
    next: u32,
    ranges: Range<u32>,
    /// A block without names of its own is no place of its own for a breakpoint.
    pub(super) has_names: bool,
}

#[derive(Default)]
pub(super) struct Outline {
    /// In the order of their entries.
    scopes: Vec<Scope>,
    ranges: Vec<Range<u64>>,
    /// The pieces of the functions that are not inlined, in order of address.
    functions: Vec<(Range<u64>, u32)>,
    pub(super) has_location_lists: bool,
}

impl Scope {
    pub(super) fn offset(&self) -> UnitOffset {
        UnitOffset(self.entries.start as usize)
    }
}

impl Outline {
    /// As much as can be read.
    pub(super) fn of(unit: UnitRef<DwarfReader>) -> Self {
        let mut outline = Self::default();
        let mut open = Vec::new();
        outline.read(unit, &mut open);
        for (index, _) in open {
            outline.close(index, u32::MAX);
        }
        outline.functions.sort_by_key(|(range, _)| range.start);
        outline.scopes.shrink_to_fit();
        outline.ranges.shrink_to_fit();
        outline
    }

    fn read(&mut self, unit: UnitRef<DwarfReader>, open: &mut Vec<(u32, isize)>) -> Option<()> {
        let mut entries = unit.entries_raw(None).ok()?;
        let (mut attributes, mut ranges_left) = (Vec::new(), MAX_RANGES);
        while !entries.is_empty() && open.len() < MAX_DEPTH && self.scopes.len() < MAX_SCOPES {
            let (offset, depth) = (entries.next_offset().0.try_into().ok()?, entries.next_depth());
            while let Some((index, _)) = open.pop_if(|(_, outer)| *outer >= depth) {
                self.close(index, offset);
            }
            let Some(kind) = entries.read_abbreviation().ok()? else { continue };
            let (tag, parent) = (kind.tag(), open.last().map(|(index, _)| *index));
            (kind.attributes().len() <= MAX_ATTRIBUTES).then_some(())?;
            self.has_location_lists |= has_location_list(kind);
            if let Some(parent) = parent.filter(|_| gives_a_name(tag)) {
                self.scopes[parent as usize].has_names = true;
            }
            let has = |name| kind.attributes().iter().any(|each| each.name() == name);
            let (index, first) = (self.scopes.len() as u32, self.ranges.len());
            if is_code(tag) && (has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges)) {
                attributes.clear();
                entries.read_attributes(kind.attributes(), &mut attributes).ok()?;
                self.read_ranges(unit, &attributes, &mut ranges_left);
            } else {
                entries.skip_attributes(kind.attributes()).ok()?;
                let is_function = tag == gimli::DW_TAG_subprogram && !has(gimli::DW_AT_declaration);
                if !kind.has_children() || !is_function && !is_named_scope(tag) {
                    continue;
                }
            }
            if tag == gimli::DW_TAG_subprogram {
                self.functions.extend(self.ranges[first..].iter().map(|at| (at.clone(), index)));
            }
            let (entries, ranges) = (offset..offset, first as u32..self.ranges.len() as u32);
            self.scopes.push(Scope { tag, entries, parent, next: 0, ranges, has_names: false });
            open.push((index, depth));
        }
        Some(())
    }

    fn read_ranges(
        &mut self,
        unit: UnitRef<DwarfReader>,
        attributes: &[Attribute<DwarfReader>],
        left: &mut usize,
    ) -> Option<()> {
        let value = |name| attributes.iter().find(|each| each.name() == name).map(Attribute::value);
        // The linker moves what it has discarded to address 0.
        let mut add = |range: Range<u64>| {
            self.ranges.extend((range.start != 0 && !range.is_empty()).then_some(range));
        };
        if let Some(list) = value(gimli::DW_AT_ranges) {
            let mut list = unit.attr_ranges(list).ok()??;
            loop {
                *left = left.checked_sub(1)?;
                if let Some(range) = list.next_raw().ok()?.map(|raw| list.convert_raw(raw))?.ok()? {
                    add(range.begin..range.end);
                }
            }
        }
        let start = unit.attr_address(value(gimli::DW_AT_low_pc)?).ok()??;
        add(match value(gimli::DW_AT_high_pc)? {
            AttributeValue::Udata(length) => start..start.checked_add(length)?,
            end => start..unit.attr_address(end).ok()??,
        });
        Some(())
    }

    fn close(&mut self, index: u32, end: u32) {
        let next = self.scopes.len() as u32;
        let scope = &mut self.scopes[index as usize];
        (scope.entries.end, scope.next) = (end, next);
    }

    pub(super) fn ranges(&self, scope: &Scope) -> &[Range<u64>] {
        &self.ranges[scope.ranges.start as usize..scope.ranges.end as usize]
    }

    pub(super) fn scope(&self, offset: UnitOffset) -> Option<&Scope> {
        let at = self.scopes.binary_search_by_key(&offset, Scope::offset).ok()?;
        Some(&self.scopes[at])
    }

    /// The namespace, type or function in which an entry stands.
    pub(super) fn scope_of(&self, entry: UnitOffset) -> Option<(UnitOffset, DwTag)> {
        let before = self.scopes.partition_point(|scope| scope.offset() < entry).checked_sub(1);
        let parent = |scope: &&Scope| Some(&self.scopes[scope.parent? as usize]);
        std::iter::successors(before.map(|at| &self.scopes[at]), parent)
            .filter(|scope| scope.tag != gimli::DW_TAG_lexical_block)
            .find(|scope| entry.0 < scope.entries.end as usize)
            .map(|scope| (scope.offset(), scope.tag))
    }

    /// The function at `address`, then the blocks and inlined functions in it, from the outside in.
    pub(super) fn scopes_at(&self, address: u64) -> Vec<&Scope> {
        let after = self.functions.partition_point(|(range, _)| range.start <= address);
        let function = self.functions[..after].last().filter(|(at, _)| at.contains(&address));
        let Some(&(_, index)) = function else { return Vec::new() };
        let mut found = vec![&self.scopes[index as usize]];
        let (mut at, mut end) = (index + 1, found[0].next);
        while at < end {
            let scope = &self.scopes[at as usize];
            let is_inner = is_code(scope.tag) && scope.tag != gimli::DW_TAG_subprogram;
            if is_inner && self.ranges(scope).iter().any(|range| range.contains(&address)) {
                found.push(scope);
                (at, end) = (at + 1, scope.next);
            } else {
                at = scope.next;
            }
        }
        found
    }
}

fn is_code(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block
    )
}

fn is_named_scope(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
    )
}

fn gives_a_name(tag: DwTag) -> bool {
    !matches!(
        tag,
        gimli::DW_TAG_lexical_block | gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site
    )
}

fn has_location_list(kind: &Abbreviation) -> bool {
    kind.attributes().iter().any(|each| {
        each.name() == gimli::DW_AT_location
            && matches!(each.form(), gimli::DW_FORM_sec_offset | gimli::DW_FORM_loclistx)
    })
}
