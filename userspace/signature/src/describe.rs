//! Joins the types in a kernel's name with a layout.

use acctrace_model::parameter::{Parameter, ValueKind};

use crate::mangled::Signature;

/// Above this, compilers and architectures differ on where a parameter goes.
const MAX_PORTABLE_ALIGNMENT: u32 = 16;

/// Adds the types in a mangled name to `layout`, unless a count or a size contradicts them.
/// Without a layout the name is all there is, and offsets end at the first type of unknown size.
pub fn describe(symbol: &str, layout: Option<Vec<Parameter>>) -> Option<Vec<Parameter>> {
    let signature = Signature::of(symbol);
    let Some(mut layout) = layout else {
        return signature.filter(|found| found.is_whole).map(|found| packed(found.parameters));
    };
    if let Some(Signature { parameters, is_whole }) = signature
        && (parameters.len() == layout.len() || !is_whole && parameters.len() < layout.len())
        && sizes_agree(&layout, &parameters)
    {
        layout.iter_mut().zip(parameters).for_each(|(placed, typed)| add_type(placed, typed));
    }
    Some(layout)
}

pub(crate) fn sizes_agree(a: &[Parameter], b: &[Parameter]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.size.zip(b.size).is_none_or(|(a, b)| a == b))
}

/// A type from DWARF stays, since it is spelled as in the source, unless only the name's
/// namespaces reveal what it is.
fn add_type(placed: &mut Parameter, typed: Parameter) {
    let tells_more = placed.kind == ValueKind::Unknown && typed.kind != ValueKind::Unknown;
    if tells_more {
        placed.kind = typed.kind;
    }
    if tells_more || placed.type_name.is_none() {
        placed.type_name = typed.type_name;
    }
    placed.size = placed.size.or(typed.size);
}

fn packed(mut parameters: Vec<Parameter>) -> Vec<Parameter> {
    let mut end = 0_u32;
    for parameter in &mut parameters {
        // The types that a spelling reveals are aligned to their size.
        let Some(size @ ..=MAX_PORTABLE_ALIGNMENT) = parameter.size else { break };
        if !size.is_power_of_two() {
            break;
        }
        let offset = end.next_multiple_of(size);
        (parameter.offset, end) = (Some(offset), offset + size);
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCALE: &str = "_Z5scalecPf4Pairi";

    fn layout(places: &[(u32, u32)]) -> Option<Vec<Parameter>> {
        Some(places.iter().map(|&(offset, size)| Parameter::at(offset, size)).collect())
    }

    #[test]
    fn a_name_alone_places_parameters_up_to_the_first_unknown_type() {
        let found = describe(SCALE, None).unwrap();
        assert_eq!(
            found.iter().map(|each| (each.offset, each.size)).collect::<Vec<_>>(),
            [(Some(0), Some(1)), (Some(8), Some(8)), (None, None), (None, Some(4))]
        );
        assert_eq!(describe("scale", None), None);
    }

    #[test]
    fn a_layout_that_agrees_gains_types() {
        let found = describe(SCALE, layout(&[(0, 1), (8, 8), (16, 12), (28, 4)])).unwrap();
        assert_eq!((found[2].type_name.as_deref(), found[2].size), (Some("Pair"), Some(12)));
        assert_eq!((found[3].kind, found[3].offset), (ValueKind::Signed, Some(28)));
    }

    #[test]
    fn a_layout_that_disagrees_is_left_alone() {
        for places in [&[(0, 1), (8, 8), (16, 12)][..], &[(0, 1), (8, 8), (16, 8), (24, 8)]] {
            assert_eq!(describe(SCALE, layout(places)), layout(places));
        }
    }

    #[test]
    fn only_the_types_before_an_intricate_pack_are_told() {
        let symbol = "_Z1fIJicEEvPfDp3BoxIT_E";
        let found = describe(symbol, layout(&[(0, 8), (8, 4), (12, 1)])).unwrap();
        let types: Vec<_> = found.iter().map(|each| each.type_name.as_deref()).collect();
        assert_eq!(types, [Some("float*"), None, None]);
        assert_eq!(describe(symbol, None), None);
    }
}
