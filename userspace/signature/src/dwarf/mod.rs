//! The names and types of a kernel's parameters, from the DWARF of its code object.

mod entries;
mod types;

use acctrace_model::parameter::{Parameter, ValueKind};
use entries::{Entries, Entry};

use crate::{
    describe::sizes_agree,
    image::{Budget, DeviceElf},
};

/// Adds to `layout` what the DWARF says, if there is any and it agrees on the count and sizes.
/// `offset_relocation` is the machine's type for a 32-bit absolute relocation.
pub fn add_debug_info(
    layout: &mut [Parameter],
    elf: &DeviceElf<'_>,
    offset_relocation: u32,
    symbol: &str,
    budget: &mut Budget,
) {
    let declared = declared(elf, offset_relocation, symbol, &mut budget.debug_steps);
    let declared = declared.filter(|all| all.len() == layout.len() && sizes_agree(layout, all));
    for (placed, declared) in layout.iter_mut().zip(declared.into_iter().flatten()) {
        placed.name = declared.name.or(placed.name.take());
        placed.type_name = declared.type_name.or(placed.type_name.take());
        if declared.kind != ValueKind::Unknown {
            placed.kind = declared.kind;
        }
    }
}

fn declared(
    elf: &DeviceElf<'_>,
    offset_relocation: u32,
    symbol: &str,
    steps: &mut u64,
) -> Option<Vec<Parameter>> {
    let [info, abbreviations, strings, string_offsets] =
        [".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets"]
            .map(|name| elf.relocated(name, offset_relocation, steps));
    let (info, abbreviations) = (info?, abbreviations?);
    let (strings, string_offsets) = (strings?, string_offsets?);
    let entries = Entries::new(&info, &abbreviations, &strings, &string_offsets, steps)?;
    let kernel = entries.find(|entry| is_definition_of(&entries, entry, symbol))?;
    let parameters = entries.children(&kernel, gimli::DW_TAG_formal_parameter)?;
    parameters
        .iter()
        .map(|entry| {
            let mut parameter = types::parameter(&entries, entry)?;
            parameter.name = entries.text(entry, gimli::DW_AT_name).map(str::to_owned);
            Some(parameter)
        })
        .collect()
}

fn is_definition_of<'a>(entries: &Entries<'a>, entry: &Entry<'a>, symbol: &str) -> bool {
    // Only a function with C linkage goes by its plain name.
    let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
    entry.die.tag() == gimli::DW_TAG_subprogram
        && !entry.die.has_attr(gimli::DW_AT_declaration)
        && names
            .into_iter()
            .find(|name| entry.die.has_attr(*name))
            .is_some_and(|name| entries.text(entry, name) == Some(symbol))
}
