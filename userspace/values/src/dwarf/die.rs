//! One entry of the debug information, with all that is needed to follow its references.

use std::iter;

use acctrace_symbols::{DwarfReader, DwarfUnit, Module};
use gimli::{
    AttributeValue, DebuggingInformationEntry, DwAt, DwLang, DwTag, Reader as _, UnitOffset,
    UnitRef,
};

use crate::error::{Result, damaged};

const MAX_ORIGINS: usize = 8;
const MAX_CHILDREN: usize = 1 << 16;
const MAX_NAME_BYTES: usize = 1 << 14;
pub(super) const MAX_RANGES: usize = 1 << 16;

pub(crate) type Attribute = AttributeValue<DwarfReader>;
pub(crate) type Code = gimli::Expression<DwarfReader>;

#[derive(Clone)]
pub(crate) struct Die {
    pub(crate) module: Module,
    owner: DwarfUnit,
    entry: DebuggingInformationEntry<DwarfReader>,
}

impl Die {
    pub(crate) fn new(module: &Module, owner: DwarfUnit, offset: UnitOffset) -> Result<Self> {
        let entry = owner.unit_ref().entry(offset)?;
        Ok(Self { module: module.clone(), owner, entry })
    }

    /// The root of the unit that has the code at `address`.
    pub(crate) fn unit_at(module: &Module, address: u64) -> Option<Self> {
        let owner = module.debug_info()?.unit_at(address.wrapping_sub(module.bias))?;
        let offset = owner.unit_ref().root_offset();
        Self::new(module, owner, offset).ok()
    }

    pub(crate) fn unit(&self) -> UnitRef<'_, DwarfReader> {
        self.owner.unit_ref()
    }

    /// Another entry of the same unit.
    pub(crate) fn at(&self, offset: UnitOffset) -> Result<Self> {
        Self::new(&self.module, self.owner.clone(), offset)
    }

    pub(crate) fn offset(&self) -> UnitOffset {
        self.entry.offset()
    }

    pub(crate) fn id(&self) -> (DwarfUnit, UnitOffset) {
        (self.owner.clone(), self.offset())
    }

    pub(crate) fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub(crate) fn own(&self, name: DwAt) -> Option<Attribute> {
        self.entry.attr_value(name)
    }

    pub(crate) fn resolve(&self, reference: Attribute) -> Result<Self> {
        let found = self.owner.resolve(reference);
        let (owner, offset) = found.ok_or_else(|| damaged("a reference leads nowhere"))?;
        Self::new(&self.module, owner, offset)
    }

    /// This entry, then those that it is an instance or the definition of.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        iter::successors(Some(self.clone()), Self::origin).take(MAX_ORIGINS)
    }

    pub(crate) fn origin(&self) -> Option<Self> {
        let links =
            [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_signature];
        self.resolve(links.into_iter().find_map(|link| self.own(link))?).ok()
    }

    /// Reads an attribute that may be inherited, with the entry that has it.
    pub(crate) fn with<T>(
        &self,
        name: DwAt,
        read: impl FnOnce(&Self, Attribute) -> T,
    ) -> Option<T> {
        if let Some(value) = self.own(name) {
            return Some(read(self, value));
        }
        let (value, holder) =
            self.origin()?.lineage().find_map(|die| Some((die.own(name)?, die)))?;
        Some(read(&holder, value))
    }

    pub(crate) fn follow(&self, name: DwAt) -> Option<Result<Self>> {
        self.with(name, Self::resolve)
    }

    pub(crate) fn number(&self, name: DwAt) -> Option<u64> {
        self.with(name, |_, value| value.udata_value())?
    }

    pub(crate) fn has(&self, name: DwAt) -> bool {
        self.with(name, |_, value| !matches!(value, Attribute::Flag(false))).unwrap_or(false)
    }

    pub(crate) fn is_declaration(&self) -> bool {
        matches!(self.own(gimli::DW_AT_declaration), Some(Attribute::Flag(true)))
    }

    pub(crate) fn text(&self, name: DwAt) -> Option<String> {
        self.with(name, |holder, value| {
            let text = holder.unit().attr_string(value).ok()?;
            let bytes = text.to_slice().ok()?;
            Some(String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME_BYTES)]).into_owned())
        })?
    }

    pub(crate) fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    /// As a symbol table has it.
    pub(crate) fn symbol(&self) -> Option<String> {
        let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
        names.into_iter().find_map(|name| self.text(name))
    }

    /// An address in the process.
    pub(crate) fn address(&self, name: DwAt) -> Option<u64> {
        Some(self.unit().attr_address(self.own(name)?).ok()??.wrapping_add(self.module.bias))
    }

    pub(crate) fn children(&self) -> Result<Vec<Self>> {
        let unit = self.unit();
        let mut tree = unit.entries_tree(Some(self.offset()))?;
        let (mut nodes, mut children) = (tree.root()?.children(), Vec::new());
        while let Some(node) = nodes.next()? {
            if children.len() >= MAX_CHILDREN {
                return Err(damaged("an entry has too many children"));
            }
            let (module, owner) = (self.module.clone(), self.owner.clone());
            children.push(Self { module, owner, entry: node.entry().clone() });
        }
        Ok(children)
    }

    /// Its code, by the file's addresses.
    pub(super) fn ranges(&self) -> impl Iterator<Item = gimli::Range> + use<> {
        let ranges = self.unit().die_ranges(&self.entry).into_iter().flatten();
        // The linker leaves what it has discarded at address 0.
        ranges.take(MAX_RANGES).map_while(Result::ok).filter(|range| range.begin != 0)
    }

    pub(crate) fn covers(&self, address: u64) -> bool {
        let address = address.wrapping_sub(self.module.bias);
        self.ranges().any(|range| (range.begin..range.end).contains(&address))
    }

    /// Where a function is entered. Its cold part may lie lower, but is listed later.
    pub(crate) fn entry_address(&self) -> Option<u64> {
        Some(self.ranges().next()?.begin.wrapping_add(self.module.bias))
    }

    pub(crate) fn is_by_gcc(&self) -> bool {
        let producer = |root: Self| root.text(gimli::DW_AT_producer);
        let root = self.at(self.unit().root_offset()).ok();
        root.and_then(producer).is_some_and(|producer| producer.starts_with("GNU "))
    }

    pub(crate) fn first_operation(&self, name: DwAt) -> Option<gimli::DwOp> {
        self.own(name)?.exprloc_value()?.0.read_u8().ok().map(gimli::DwOp)
    }

    /// For the root of a unit.
    pub(crate) fn pads_vectors(&self) -> bool {
        matches!(self.own(gimli::DW_AT_language), Some(Attribute::Language(gimli::DW_LANG_OpenCL)))
    }

    pub(crate) fn language(&self) -> Language {
        let unit = self.unit();
        let root = unit.entry(unit.root_offset()).ok();
        match root.and_then(|root| root.attr_value(gimli::DW_AT_language)) {
            Some(Attribute::Language(language)) => Language::of(language),
            _ => Language::Unstated,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Language {
    C,
    Cpp,
    Rust,
    /// As in a unit that dwz has made of the shared parts of others.
    Unstated,
}

impl Language {
    fn of(language: DwLang) -> Self {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
        match language {
            gimli::DW_LANG_Rust => Self::Rust,
            DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17 => Self::C,
            gimli::DW_LANG_OpenCL => Self::C,
            _ => Self::Cpp,
        }
    }
}
