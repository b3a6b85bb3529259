//! Restores what PoCL loses when it makes each private variable an array over the block.
//!
//! Parameters have become variables, and the order is reversed. Elements may have padding that
//! their type does not show. Variables in local memory hang under a function without a name.

use gimli::{
    AttributeValue,
    constants::*,
    write::{self, Address, ConvertResult, ConvertUnit, ConvertUnitEntry, UnitEntryId},
};

use super::{
    Reader,
    signature::Signatures,
    tree::{Node, Tree},
};

/// Not one of the processor's. It holds the work-item's number in its block.
pub(crate) const LANE_REGISTER: u16 = 1000;
/// The x86-64 ABI aligns arrays of this size and more to it.
const LARGE_ARRAY_BYTES: u64 = 16;

pub(crate) struct Local {
    pub(crate) name: String,
    pub(crate) bytes: Option<u64>,
}

impl<'a> Tree<'a, '_> {
    /// The type of a variable that PoCL has made an array. Only its arrays state a lower bound.
    fn block_array(&self, node: &Node<'a>) -> Option<&Node<'a>> {
        let array =
            self.type_of(self.origin(node)).filter(|_| node.entry.tag == DW_TAG_variable)?;
        (self.children(array).filter(|range| range.has(DW_AT_lower_bound)).count() == 3)
            .then_some(array)
    }

    fn padding(&self, array: &Node<'a>) -> Option<u64> {
        let element = self.type_of(array).filter(|each| each.entry.tag == DW_TAG_array_type)?;
        let bytes = self.bytes(element, 0).filter(|bytes| *bytes > LARGE_ARRAY_BYTES)?;
        Some(bytes.checked_next_multiple_of(LARGE_ARRAY_BYTES)? - bytes).filter(|it| *it > 0)
    }

    fn is_parameter(&self, node: &Node<'a>, signatures: &mut Signatures) -> Option<bool> {
        let variable = self.origin(node);
        let function = self.parent(variable).filter(|it| it.entry.tag == DW_TAG_subprogram)?;
        let AttributeValue::FileIndex(file) = function.entry.attr_value(DW_AT_decl_file)? else {
            return None;
        };
        let declared = |node| Some((self.name(node)?, node.number(DW_AT_decl_line)?));
        Some(signatures.declares(self.unit, file, declared(function)?, declared(variable)?))
    }

    /// The kernel at `entry`, and the nameless function whose variables are declared in it.
    fn kernel_and_shadow(&self, entry: u64, last_line: u64) -> Option<(UnitEntryId, &Node<'a>)> {
        let functions = || self.nodes.iter().filter(|node| node.entry.tag == DW_TAG_subprogram);
        let start = Some(AttributeValue::Addr(entry));
        let kernel = functions().find(|node| node.entry.attr_value(DW_AT_low_pc) == start)?;
        let (file, first_line) =
            (kernel.entry.attr_value(DW_AT_decl_file), kernel.number(DW_AT_decl_line)?);
        let shadows = functions().filter(|node| node.entry.attrs.is_empty()).filter_map(|node| {
            let variable = self.children(node).find(|it| it.entry.tag == DW_TAG_variable)?;
            let line = variable.number(DW_AT_decl_line)?;
            let is_within = variable.entry.attr_value(DW_AT_decl_file) == file
                && (first_line..=last_line).contains(&line);
            is_within.then_some((line, node))
        });
        Some((kernel.id, shadows.min_by_key(|(line, _)| *line)?.1))
    }
}

/// `entry` is the kernel's, in the file.
pub(super) fn convert<'a, 'b>(
    unit: &mut ConvertUnit<'b, Reader<'a>>,
    mut read: ConvertUnitEntry<'b, Reader<'a>>,
    entry: u64,
    last_line: u64,
) -> ConvertResult<Vec<Local>> {
    let root = unit.unit.root();
    let mut nodes = vec![Node { id: root, parent: None, entry: read.read_entry.clone() }];
    while let Some(Some(id)) = unit.read_entry(&mut read)? {
        nodes.push(Node { id, parent: read.parent.or(Some(root)), entry: read.read_entry.clone() });
    }
    let tree = Tree { unit: unit.read_unit, nodes };
    let (adoption, mut signatures) =
        (tree.kernel_and_shadow(entry, last_line), Signatures::default());
    let (arrays, others): (Vec<_>, Vec<_>) =
        tree.nodes.iter().partition(|node| tree.block_array(node).is_some());
    for node in others.into_iter().chain(arrays.into_iter().rev()) {
        let array = tree.block_array(node);
        if let Some(parent) = node.parent {
            let adopter = adoption.filter(|(_, shadow)| shadow.id == parent).map(|it| it.0);
            let is_parameter = array.and_then(|_| tree.is_parameter(node, &mut signatures));
            let tag =
                if is_parameter == Some(true) { DW_TAG_formal_parameter } else { node.entry.tag };
            unit.unit.add_reserved(node.id, adopter.unwrap_or(parent), tag);
        }
        for attribute in &node.entry.attrs {
            let same = |address| Some(Address::Constant(address));
            let mut value = unit.convert_attribute_value(tree.unit, attribute, &same)?;
            if let write::AttributeValue::Exprloc(location) = &mut value
                && let Some(padding) = array.and_then(|array| tree.padding(array))
            {
                location.op_breg(gimli::Register(LANE_REGISTER), 0);
                location.op_constu(padding);
                [DW_OP_mul, DW_OP_plus].into_iter().for_each(|each| location.op(each));
            }
            unit.unit.get_mut(node.id).set(attribute.name(), value);
        }
    }
    let adopted = adoption.into_iter().flat_map(|(_, shadow)| tree.children(shadow));
    let locals = adopted.filter(|it| it.entry.tag == DW_TAG_variable && !it.has(DW_AT_location));
    let describe = |node: &Node<'a>| {
        let bytes = tree.type_of(node).and_then(|of_type| tree.bytes(of_type, 0));
        Some(Local { name: tree.name(node)?, bytes })
    };
    Ok(locals.filter_map(describe).collect())
}
