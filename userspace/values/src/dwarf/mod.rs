//! Reading DWARF: its entries, their names, and the programs that locate a variable.

mod blocks;
mod die;
mod entry_value;
mod heterogeneous;
mod interpreter;
mod location;
mod operand;
mod outline;
mod path;
mod spared;

use gimli::{DwTag, constants::*};

pub(crate) use self::{
    blocks::Blocks,
    die::{Attribute, Code, Die, Language},
    location::Constant,
    outline::Outline,
    path::split_path,
};

/// How many entries of one name are looked at.
pub(crate) const MAX_NAMESAKES: usize = 1024;

pub(crate) fn names_type(tag: DwTag) -> bool {
    is_record(tag) || [DW_TAG_base_type, DW_TAG_typedef, DW_TAG_enumeration_type].contains(&tag)
}

pub(crate) fn is_record(tag: DwTag) -> bool {
    [DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type].contains(&tag)
}
