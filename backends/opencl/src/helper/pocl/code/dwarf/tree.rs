//! The entries of one unit, held so that they can be written in another order.

use gimli::{
    AttributeValue, DebuggingInformationEntry, DwAt, UnitOffset, UnitRef, constants::*,
    write::UnitEntryId,
};

use super::Reader;

const MAX_TYPE_DEPTH: u32 = 32;

pub(super) struct Node<'a> {
    pub(super) id: UnitEntryId,
    pub(super) parent: Option<UnitEntryId>,
    pub(super) entry: DebuggingInformationEntry<Reader<'a>>,
}

/// In the order of the file.
pub(super) struct Tree<'a, 'b> {
    pub(super) unit: UnitRef<'b, Reader<'a>>,
    pub(super) nodes: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr_value(name)?.udata_value()
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.entry.attr(name).is_some()
    }
}

impl<'a> Tree<'a, '_> {
    fn position(&self, offset: UnitOffset) -> Option<usize> {
        self.nodes.binary_search_by_key(&offset, |node| node.entry.offset).ok()
    }

    pub(super) fn follow(&self, node: &Node<'a>, name: DwAt) -> Option<&Node<'a>> {
        let AttributeValue::UnitRef(offset) = node.entry.attr_value(name)? else { return None };
        Some(&self.nodes[self.position(offset)?])
    }

    pub(super) fn origin<'n>(&'n self, node: &'n Node<'a>) -> &'n Node<'a> {
        self.follow(node, DW_AT_abstract_origin).unwrap_or(node)
    }

    pub(super) fn parent(&self, node: &Node<'a>) -> Option<&Node<'a>> {
        let before = &self.nodes[..self.position(node.entry.offset)?];
        before.iter().rfind(|each| Some(each.id) == node.parent)
    }

    pub(super) fn children(&self, node: &Node<'a>) -> impl Iterator<Item = &Node<'a>> {
        let after = self.position(node.entry.offset).map_or(&[][..], |at| &self.nodes[at + 1..]);
        let within = after.iter().take_while(|each| each.entry.depth > node.entry.depth);
        within.filter(|each| each.parent == Some(node.id))
    }

    pub(super) fn name(&self, node: &Node<'a>) -> Option<String> {
        let name = self.unit.attr_string(node.entry.attr_value(DW_AT_name)?).ok()?;
        Some(name.to_string_lossy().into())
    }

    /// Past typedefs and qualifiers.
    pub(super) fn type_of(&self, node: &Node<'a>) -> Option<&Node<'a>> {
        let chain = std::iter::successors(self.follow(node, DW_AT_type), |each| {
            self.follow(each, DW_AT_type)
        });
        let aliases =
            [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type];
        chain.take(MAX_TYPE_DEPTH as usize).find(|each| !aliases.contains(&each.entry.tag))
    }

    pub(super) fn bytes(&self, of_type: &Node<'a>, depth: u32) -> Option<u64> {
        of_type.number(DW_AT_byte_size).or_else(|| match of_type.entry.tag {
            gimli::DW_TAG_pointer_type => Some(8),
            gimli::DW_TAG_array_type if depth < MAX_TYPE_DEPTH => {
                let element = self.bytes(self.type_of(of_type)?, depth + 1)?;
                (self.children(of_type))
                    .try_fold(element, |bytes, range| bytes.checked_mul(range.number(DW_AT_count)?))
            }
            _ => None,
        })
    }
}
