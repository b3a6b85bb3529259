//! What the spelling of a type says about its values, on a 64-bit Linux host.

use super::ValueKind::{self, BF16, Bool, F16, F32, F64, Pointer, Signed, Unsigned, Vector};

const QUALIFIERS: &str = "const volatile restrict __restrict __restrict__ struct global __global \
    constant __constant local __local private __private generic __generic";

/// The kind, and the size where all languages agree on it.
pub(super) fn classify(spelling: &str) -> Option<(ValueKind, Option<u32>)> {
    let spaced = spelling.replace('*', " * ").replace('&', " & ");
    let words: Vec<_> = spaced
        .split_whitespace()
        .filter(|word| !QUALIFIERS.split(' ').any(|qualifier| qualifier == *word))
        .collect();
    if is_pointer(&words) {
        return Some((Pointer, Some(8)));
    }
    let name = words.join(" ");
    match scalar(&name) {
        Some((kind, size)) => Some((*kind, Some(size.into()))),
        None => vector(&name),
    }
}

fn is_pointer(words: &[&str]) -> bool {
    match words {
        // A pointer to a member holds an offset.
        [.., before, "*" | "&"] => !before.ends_with("::"),
        // `float (*) [4]` and `void (*)(int)`.
        _ => words.concat().split_once("(*)").is_some_and(|(before, after)| {
            before.matches(['<', '(', '{']).count() == before.matches(['>', ')', '}']).count()
                && after.ends_with([')', ']'])
        }),
    }
}

fn scalar(name: &str) -> Option<(&'static ValueKind, u8)> {
    Some(match name.strip_prefix("std::").unwrap_or(name) {
        "bool" | "_Bool" => (&Bool, 1),
        "int8_t" => (&Signed, 1),
        "int16_t" => (&Signed, 2),
        "int32_t" | "wchar_t" => (&Signed, 4),
        "int64_t" | "ssize_t" | "ptrdiff_t" | "intptr_t" | "longlong" => (&Signed, 8),
        "__int128" | "__int128_t" => (&Signed, 16),
        "uint8_t" | "uchar" | "char8_t" => (&Unsigned, 1),
        "uint16_t" | "ushort" | "char16_t" => (&Unsigned, 2),
        "uint32_t" | "uint" | "char32_t" => (&Unsigned, 4),
        "uint64_t" | "ulong" | "ulonglong" | "size_t" | "uintptr_t" => (&Unsigned, 8),
        "unsigned __int128" | "__int128 unsigned" | "__uint128_t" => (&Unsigned, 16),
        "half" | "__half" | "_Float16" | "__fp16" | "c10::Half" | "cutlass::half_t" => (&F16, 2),
        "__nv_bfloat16" | "nv_bfloat16" | "__hip_bfloat16" | "hip_bfloat16" | "__bf16" => {
            (&BF16, 2)
        }
        "bfloat16_t" | "c10::BFloat16" | "cutlass::bfloat16_t" => (&BF16, 2),
        "float" => (&F32, 4),
        "double" => (&F64, 8),
        _ => return integer(name),
    })
}

/// The keywords may come in any order, as in `long unsigned int`.
fn integer(name: &str) -> Option<(&'static ValueKind, u8)> {
    name.split(' ').try_fold((&Signed, 4), |(kind, size), word| match word {
        "int" | "signed" => Some((kind, size)),
        "unsigned" => Some((&Unsigned, size)),
        "char" => Some((kind, 1)),
        "short" => Some((kind, 2)),
        "long" => Some((kind, 8)),
        _ => None,
    })
}

fn vector(name: &str) -> Option<(ValueKind, Option<u32>)> {
    let inside = |template: &str| name.strip_prefix(template)?.strip_suffix('>');
    let (lane, lanes) = if let Some(arguments) = inside("HIP_vector_type<") {
        let (lane, lanes) = arguments.split_once(", ")?;
        (lane, lanes.trim_start_matches("(unsigned int)").trim_end_matches(['u', 'U']))
    } else if let Some(part) = inside("c10::complex<") {
        (part, "2")
    } else if name == "dim3" {
        return Some((Vector { lane: &Unsigned, lane_size: 4, lanes: 3 }, Some(12)));
    } else if let Some(lane) = name.strip_suffix("162") {
        return pack(scalar(&format!("{lane}16"))?, 2);
    } else {
        let lane = name.trim_end_matches(|character: char| character.is_ascii_digit());
        (lane, &name[lane.len()..])
    };
    pack(scalar(lane)?, lanes.parse().ok().filter(|lanes| matches!(lanes, 1..=4 | 8 | 16))?)
}

fn pack(
    (lane, lane_size): (&'static ValueKind, u8),
    lanes: u8,
) -> Option<(ValueKind, Option<u32>)> {
    // One dialect pads vectors of three. Only there are `int8` and `float16` sure to be vectors.
    let size = matches!(lanes, 1 | 2 | 4).then_some(u32::from(lane_size) * u32::from(lanes));
    Some((Vector { lane, lane_size, lanes }, size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_spellings() {
        let vector = |lane, lane_size, lanes| Vector { lane, lane_size, lanes };
        for (spelling, kind, size) in [
            ("float const*", Pointer, Some(8)),
            ("const __global float *restrict", Pointer, Some(8)),
            ("Box<int>* const", Pointer, Some(8)),
            ("void (*)(int)", Pointer, Some(8)),
            ("float (*) [4]", Pointer, Some(8)),
            ("uint", Unsigned, Some(4)),
            ("long unsigned int", Unsigned, Some(8)),
            ("const signed char", Signed, Some(1)),
            ("std::int64_t", Signed, Some(8)),
            ("bool", Bool, Some(1)),
            ("__half", F16, Some(2)),
            ("c10::BFloat16", BF16, Some(2)),
            ("float4", vector(&F32, 4, 4), Some(16)),
            ("float3", vector(&F32, 4, 3), None),
            ("__nv_bfloat162", vector(&BF16, 2, 2), Some(4)),
            ("HIP_vector_type<unsigned int, 2u>", vector(&Unsigned, 4, 2), Some(8)),
        ] {
            assert_eq!(classify(spelling), Some((kind, size)), "{spelling}");
        }
    }

    #[test]
    fn unknown_spellings() {
        for spelling in [
            "",
            "*",
            "Pair",
            "long double",
            "Box<int*>",
            "Box<void (*)(int)>",
            "int Pair::*",
            "run(void (*)(int))::{lambda(int*)#1}",
            "float32",
            "int [4]",
        ] {
            assert_eq!(classify(spelling), None, "{spelling}");
        }
    }
}
