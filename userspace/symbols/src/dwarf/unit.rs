//! A unit, the references out of it, and the names of its entries.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::{Arc, OnceLock},
};

use gimli::{AttributeValue, DebugInfoOffset, DwAt, Unit, UnitOffset, UnitRef, UnitType};

use super::{
    DwarfReader,
    calls::{Call, calls_in},
    file::DwarfFile,
    lines::Lines,
    outline::Outline,
};
use crate::query::Part;

const MAX_REFERENCES: usize = 8;
const MAX_SCOPES: usize = 64;

pub(super) type Entry = gimli::DebuggingInformationEntry<DwarfReader>;

/// A unit of debug information, which keeps its file alive. Clones are cheap.
#[derive(Clone)]
pub struct DwarfUnit {
    pub(super) file: Arc<DwarfFile>,
    pub(super) parsed: Arc<Parsed>,
}

pub(super) struct Parsed {
    pub(super) unit: Unit<DwarfReader>,
    pub(super) split: OnceLock<Option<DwarfUnit>>,
    outline: OnceLock<Outline>,
    lines: OnceLock<Lines>,
    calls: OnceLock<Vec<Call>>,
}

impl Parsed {
    pub(super) fn new(unit: Unit<DwarfReader>) -> Arc<Self> {
        let (split, outline, lines, calls) = Default::default();
        Arc::new(Self { unit, split, outline, lines, calls })
    }
}

/// What an entry is called, by itself or through the entries that it completes.
pub(super) struct Naming {
    pub(super) name: Option<DwarfReader>,
    pub(super) symbol: Option<DwarfReader>,
    /// Its members can be named without it.
    is_open_scope: bool,
    /// The entry whose parents are the scopes.
    declared: (DwarfUnit, UnitOffset),
}

impl DwarfUnit {
    pub fn unit_ref(&self) -> UnitRef<'_, DwarfReader> {
        self.parsed.unit.unit_ref(&self.file.dwarf)
    }

    /// The entry that a reference of any form leads to.
    pub fn resolve(&self, reference: AttributeValue<DwarfReader>) -> Option<(Self, UnitOffset)> {
        let in_file = |file: &Arc<DwarfFile>, offset: DebugInfoOffset| {
            let header = file.header_around(offset)?;
            Some((file.unit(header)?, offset.to_unit_offset(header)?))
        };
        match reference {
            AttributeValue::UnitRef(offset) => Some((self.clone(), offset)),
            AttributeValue::DebugInfoRef(offset) => {
                match offset.to_unit_offset(&self.parsed.unit) {
                    Some(offset) => Some((self.clone(), offset)),
                    None => in_file(&self.file, offset),
                }
            }
            AttributeValue::DebugInfoRefSup(at) => in_file(self.file.supplement.as_ref()?, at),
            AttributeValue::DebugTypesRef(signature) => {
                let unit = self.file.type_unit(signature)?;
                match unit.parsed.unit.type_() {
                    UnitType::Type { type_offset, .. }
                    | UnitType::SplitType { type_offset, .. } => Some((unit, type_offset)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The name of an entry with its namespaces and classes, such as `ns::Class::member`.
    pub fn qualified_name(&self, offset: UnitOffset) -> Option<String> {
        self.naming(offset)?.qualified()
    }

    pub(super) fn entry(&self, offset: UnitOffset) -> Option<Entry> {
        self.parsed.unit.entry(offset).ok()
    }

    pub(super) fn root(&self) -> Option<Entry> {
        self.entry(self.parsed.unit.root_offset())
    }

    pub(super) fn string(&self, entry: &Entry, name: DwAt) -> Option<DwarfReader> {
        self.unit_ref().attr_string(entry.attr_value(name)?).ok()
    }

    pub(super) fn outline(&self) -> &Outline {
        self.parsed.outline.get_or_init(|| Outline::of(self.unit_ref()))
    }

    pub(super) fn lines(&self) -> &Lines {
        self.parsed.lines.get_or_init(|| Lines::of(self.unit_ref()))
    }

    pub(super) fn calls(&self) -> &[Call] {
        self.parsed.calls.get_or_init(|| calls_in(self.unit_ref()))
    }

    pub(super) fn naming(&self, offset: UnitOffset) -> Option<Naming> {
        let declared = (self.clone(), offset);
        let mut naming = Naming { name: None, symbol: None, is_open_scope: false, declared };
        let mut is_class = false;
        for _ in 0..MAX_REFERENCES {
            let (unit, offset) = &naming.declared;
            let Some(entry) = unit.entry(*offset) else { break };
            naming.name = naming.name.or_else(|| unit.string(&entry, gimli::DW_AT_name));
            naming.symbol = (naming.symbol)
                .or_else(|| unit.string(&entry, gimli::DW_AT_linkage_name))
                .or_else(|| unit.string(&entry, gimli::DW_AT_MIPS_linkage_name));
            naming.is_open_scope |= entry.has_attr(gimli::DW_AT_export_symbols)
                || entry.tag() == gimli::DW_TAG_enumeration_type;
            is_class |= entry.has_attr(gimli::DW_AT_enum_class);
            let links =
                [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_signature];
            match links.into_iter().find_map(|link| unit.resolve(entry.attr_value(link)?)) {
                Some(next) => naming.declared = next,
                None => break,
            }
        }
        naming.is_open_scope &= !is_class;
        Some(naming)
    }

    fn identity(&self) -> (*const DwarfFile, gimli::SectionId, usize) {
        let header = &self.parsed.unit.header;
        (Arc::as_ptr(&self.file), header.section(), header.offset().0)
    }
}

impl Naming {
    /// The scopes from the outermost on, then the name. Also whether one scope is a function.
    pub(super) fn path(&self) -> Option<(Vec<Part>, bool)> {
        let mut parts = vec![Part { name: self.name.as_ref()?.text(), may_be_left_out: false }];
        let (mut at, mut is_local) = (self.declared.clone(), false);
        for _ in 0..MAX_SCOPES {
            let Some((offset, tag)) = at.0.outline().scope_of(at.1) else { break };
            let scope = at.0.naming(offset)?;
            is_local |= matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine);
            match scope.name.map(|name| name.text()) {
                Some(name) => {
                    let may_be_left_out = scope.is_open_scope || name.starts_with("{impl#");
                    parts.push(Part { name, may_be_left_out });
                }
                None if tag == gimli::DW_TAG_namespace => parts.push(Part::anonymous_namespace()),
                None => {}
            }
            at = scope.declared;
        }
        parts.reverse();
        Some((parts, is_local))
    }

    pub(super) fn qualified(&self) -> Option<String> {
        Some(Vec::from_iter(self.path()?.0.into_iter().map(|part| part.name)).join("::"))
    }
}

impl PartialEq for DwarfUnit {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for DwarfUnit {}

impl Hash for DwarfUnit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for DwarfUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "DwarfUnit({:#x})", self.parsed.unit.offset().0)
    }
}
