//! The types of a kernel's parameters, of which only the names are known.

use acctrace_model::parameter::Element;

use super::{Class, Kind, Record, Type};
use crate::{
    Expression,
    dwarf::Language,
    float::Float,
    syntax::{Base, Node},
};

/// They say where a pointer points, which changes nothing here.
const SPACES: [&str; 6] = ["global", "constant", "local", "private", "generic", "restrict"];

impl Type {
    /// What is neither built in nor a number is a struct that the debug information may define.
    pub(crate) fn called(text: &str, pads_vectors: bool) -> Self {
        let by_name = |name: &str| {
            (Self::builtin(name, false).or_else(|| Self::of_kernel_language(name, pads_vectors)))
                .unwrap_or_else(|| Record::made_up(name, None, Vec::new()))
        };
        let words =
            text.split_whitespace().filter(|word| !SPACES.contains(&word.trim_matches('_')));
        let text = words.collect::<Vec<_>>().join(" ");
        let spelled = || match &*text.parse::<Expression>().ok()?.tree {
            Node::Type(name) => Self::spelled(name, |base| match base {
                Base::Builtin(_) => Err(()),
                Base::Tagged(name) | Base::Named(name) => Ok(by_name(name)),
            })
            .ok(),
            _ => None,
        };
        spelled().unwrap_or_else(|| by_name(&text))
    }

    /// `uchar`, `__half`, `float4` and their like, and short names such as `bf16`.
    pub(crate) fn of_kernel_language(name: &str, pads_vectors: bool) -> Option<Self> {
        let (element, lanes) = Element::spelled(name).or_else(|| Some((name.parse().ok()?, 1)))?;
        let size = element.size() as u64;
        let class = Float::of_element(element)
            .map_or(Class::Integer { is_signed: element.is_signed() }, Class::Float);
        let lane = || match class {
            Class::Float(format) => Self::float(format),
            _ => Self::integer(size, element.is_signed()),
        };
        let target = match lanes {
            1 => {
                let kind = Kind::Base { name: name.into(), class, size };
                return Some(Self::new(kind, Language::Unstated));
            }
            3 if !pads_vectors => return Some(Record::triple(name, &lane())),
            _ => lane().vector_of(lanes.into()),
        };
        Some(Record::standing_for(name, target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_names() {
        for (text, pads, name, size) in [
            ("global const float", true, "const float", Some(4)),
            ("const __global ulong", true, "const ulong", Some(8)),
            ("c10::BFloat16 const", false, "const c10::BFloat16", Some(2)),
            ("__nv_fp8_e4m3", false, "__nv_fp8_e4m3", Some(1)),
            ("float4", false, "float4", Some(16)),
            ("float3", false, "float3", Some(12)),
            ("float3", true, "float3", Some(16)),
            ("HIP_vector_type<int, 2u>", true, "HIP_vector_type<int, 2u>", Some(8)),
            ("struct Pair", true, "Pair", None),
        ] {
            let ty = Type::called(text, pads);
            assert_eq!((&*ty.to_string(), ty.size()), (name, size));
        }
    }
}
