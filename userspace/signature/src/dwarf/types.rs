//! The spelling, size and kind of a DWARF type.

use acctrace_model::parameter::{Parameter, ValueKind};
use acctrace_symbols::demangle;
use gimli::{AttributeValue, DwTag};

use super::entries::{Entries, Entry};

/// A chain of typedefs and qualifiers may be a loop.
const MAX_CHAIN: usize = 64;

/// `None` if the type cannot be followed to its end, so that its size cannot be checked.
pub(super) fn parameter<'a>(entries: &Entries<'a>, variable: &Entry<'a>) -> Option<Parameter> {
    let mut target = entries.type_of(variable)?;
    for _ in 0..MAX_CHAIN {
        let is_alias = matches!(
            target.die.tag(),
            gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_enumeration_type
        );
        if is_alias && target.die.has_attr(gimli::DW_AT_type) {
            target = entries.type_of(&target)?;
            continue;
        }
        let size = target.die.attr(gimli::DW_AT_byte_size).and_then(|size| size.udata_value());
        let mut parameter = Parameter::default();
        parameter.size = size.and_then(|size| size.try_into().ok());
        parameter.kind = kind(entries, &target, parameter.size);
        parameter.type_name = spelling(entries, variable);
        return Some(parameter);
    }
    None
}

fn kind<'a>(entries: &Entries<'a>, target: &Entry<'a>, size: Option<u32>) -> ValueKind {
    if let gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type = target.die.tag() {
        return ValueKind::Pointer;
    }
    // No encoding tells the 16-bit floats apart, and vectors are structures.
    let by_name = Parameter::of_type(entries.text(target, gimli::DW_AT_name).unwrap_or_default());
    if by_name.kind != ValueKind::Unknown && (by_name.size.is_none() || by_name.size == size) {
        return by_name.kind;
    }
    match (target.die.tag(), target.die.attr_value(gimli::DW_AT_encoding)) {
        (gimli::DW_TAG_base_type, Some(AttributeValue::Encoding(encoding))) => match encoding {
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => ValueKind::Signed,
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char => ValueKind::Unsigned,
            _ => ValueKind::Unknown,
        },
        _ => ValueKind::Unknown,
    }
}

/// Spelled as the demangler does. Functions, arrays and unnamed types are left to it.
fn spelling<'a>(entries: &Entries<'a>, variable: &Entry<'a>) -> Option<String> {
    let (mut target, mut suffix) = (entries.type_of(variable)?, String::new());
    for _ in 0..MAX_CHAIN {
        let Some(modifier) = modifier(target.die.tag()) else {
            // One compiler gives a lambda its mangled name.
            let name = demangle(entries.text(&target, gimli::DW_AT_name)?);
            entries.spend(name.len())?;
            return Some(name + &suffix);
        };
        // A qualifier of the parameter itself means nothing to the caller.
        if !suffix.is_empty() || !modifier.starts_with(' ') {
            suffix.insert_str(0, modifier);
        }
        if !target.die.has_attr(gimli::DW_AT_type) {
            return Some(format!("void{suffix}"));
        }
        target = entries.type_of(&target)?;
    }
    None
}

fn modifier(tag: DwTag) -> Option<&'static str> {
    Some(match tag {
        gimli::DW_TAG_pointer_type => "*",
        gimli::DW_TAG_reference_type => "&",
        gimli::DW_TAG_rvalue_reference_type => "&&",
        gimli::DW_TAG_const_type => " const",
        gimli::DW_TAG_volatile_type => " volatile",
        gimli::DW_TAG_restrict_type => " restrict",
        _ => return None,
    })
}
