//! The parameter types in an Itanium C++ symbol.
//!
//! The demangler prints a pack as one type, so that `T*...` comes out as `int, char*`. Every pack
//! expansion but a plain `T...` therefore needs care.

use acctrace_model::parameter::Parameter;
use acctrace_symbols::demangle;

const PACK_EXPANSION: &str = "Dp";
/// Each one costs a run of the demangler.
const MAX_INTRICATE_PACKS: usize = 16;

pub(crate) struct Signature {
    pub(crate) parameters: Vec<Parameter>,
    /// Otherwise an unknown number of parameters follow.
    pub(crate) is_whole: bool,
}

impl Signature {
    pub(crate) fn of(symbol: &str) -> Option<Self> {
        // Compilers add suffixes such as `.kd` and `.intern.HASH`.
        let symbol = symbol.split('.').next().filter(|symbol| symbol.starts_with("_Z"))?;
        let packs = symbol.match_indices(PACK_EXPANSION).map(|(start, _)| start);
        let packs = packs.filter(|start| !symbol[start + PACK_EXPANSION.len()..].starts_with('T'));
        for (nested, start) in packs.enumerate() {
            if nested == MAX_INTRICATE_PACKS {
                return None;
            }
            // Only where a parameter may begin does another type complete the symbol.
            let (before, pack) = symbol.split_at(start);
            if let Some(mut types) = printed_types(&format!("{before}b")) {
                types.pop();
                let expanded = expand(before, &pack[PACK_EXPANSION.len()..], types.len());
                let is_whole = expanded.is_some();
                types.extend(expanded.into_iter().flatten());
                return Some(Self::new(&types, is_whole, nested > 0));
            }
        }
        let has_nested = symbol.split(PACK_EXPANSION).skip(1).any(|rest| !rest.starts_with('T'));
        Some(Self::new(&printed_types(symbol)?, true, has_nested))
    }

    fn new(types: &[String], is_whole: bool, may_be_misprinted: bool) -> Self {
        let parameters = types.iter().map(|spelling| {
            let mut parameter = Parameter::of_type(spelling);
            parameter.type_name.take_if(|name| may_be_misprinted && name.contains(['<', '(']));
            parameter
        });
        Self { parameters: parameters.collect(), is_whole }
    }
}

/// The types of a last parameter such as `T const*...`, which has `leading` others before it.
fn expand(before: &str, pattern: &str, leading: usize) -> Option<Vec<String>> {
    let pack = pattern.trim_start_matches(['P', 'K', 'V', 'r']);
    let index = pack.strip_prefix('T')?.strip_suffix('_')?;
    index.bytes().all(|digit| digit.is_ascii_digit()).then_some(())?;
    let modifiers = pattern[..pattern.len() - pack.len()].chars().rev();
    let suffix: String = modifiers
        .map(|modifier| match modifier {
            'P' => "*",
            'K' => " const",
            'V' => " volatile",
            _ => " restrict",
        })
        .collect();
    let types = printed_types(&format!("{before}{PACK_EXPANSION}{pack}"))?;
    // The modifiers of a function or an array do not go at its end.
    let modify = |each: &String| (!each.ends_with([')', ']'])).then(|| format!("{each}{suffix}"));
    types.get(leading..)?.iter().map(modify).collect()
}

fn printed_types(symbol: &str) -> Option<Vec<String>> {
    let name = demangle(symbol);
    let list = last_parentheses(name.strip_suffix(')').filter(|_| name != symbol)?)?;
    // These would upset the count of brackets, or of parameters.
    if ["operator<", "operator>", "operator->", "operator,", "..."].iter().any(|t| list.contains(t))
    {
        return None;
    }
    let (mut types, mut start, mut round, mut angle) = (Vec::new(), 0, 0_u32, 0_u32);
    for (index, character) in list.char_indices().chain([(list.len(), ',')]) {
        match character {
            '(' | '[' | '{' => round += 1,
            ')' | ']' | '}' => round = round.checked_sub(1)?,
            '<' if round == 0 => angle += 1,
            '>' if round == 0 => angle = angle.checked_sub(1)?,
            ',' if round == 0 && angle == 0 => {
                types.push(list[start..index].trim().to_owned());
                start = index + 1;
            }
            _ => {}
        }
    }
    // An empty pack leaves its comma behind.
    types.retain(|each| !each.is_empty());
    (start > list.len()).then_some(types)
}

/// What follows the last parenthesis that is still open.
fn last_parentheses(text: &str) -> Option<&str> {
    let mut depth = 1;
    let (start, _) = text.rmatch_indices(['(', ')']).find(|(_, parenthesis)| {
        depth += if *parenthesis == ")" { 1 } else { -1 };
        depth == 0
    })?;
    Some(&text[start + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn types(symbol: &str) -> Option<String> {
        let parameters = Signature::of(symbol)?.parameters.into_iter();
        let types: Vec<_> = parameters.map(|each| each.type_name.unwrap_or("?".into())).collect();
        Some(types.join("; "))
    }

    #[test]
    fn parameter_lists() {
        for (symbol, expected) in [
            ("_Z1fv", ""),
            ("_Z6matmulPKfS0_Pfi.kd", "float const*; float const*; float*; int"),
            ("_Z1fPFviiEPA4_f", "void (*)(int, int); float (*) [4]"),
            ("_ZN12_GLOBAL__N_11fENS_1AEi", "(anonymous namespace)::A; int"),
            ("_Z4eachIZ4mainEUliiE_EviT_", "int; main::{lambda(int, int)#1}"),
            ("_Z3sumIJEEvPdDpT_", "double*"),
            ("_Z3sumIJclfEEvPdDpT_", "double*; char; long; float"),
            ("_Z3sumIJlmEEvDpPKT_", "long const*; unsigned long const*"),
            ("_Z3sumIJEEviDpPT_", "int"),
            ("_Z1fIJlmEEv5TupleIJDpPT_EEi", "?; int"),
            ("_Z4Dpad3Dpif", "Dpi; float"),
        ] {
            assert_eq!(types(symbol).as_deref(), Some(expected), "{symbol}");
        }
    }

    #[test]
    fn names_from_pytorch() {
        let add = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIN3c104\
            HalfEEESt5arrayIPcLm3EEEEviT0_T1_";
        assert_eq!(
            types(add).unwrap(),
            "int; at::native::CUDAFunctor_add<c10::Half>; std::array<char*, (unsigned long)3>"
        );
        // `S6_` stands for `T0_`, which is `float` where it first appears, but the lambda here.
        let power = "_ZN2at6native29vectorized_elementwise_kernelILi4EZNS0_51_GLOBAL__N__7b48bba2_\
            12_PowKernel_cu_2f7922d3_2269929pow_tensor_scalar_kernel_implIffEEvRNS_18TensorIterator\
            BaseET0_EUlfE_St5arrayIPcLm2EEEEviS6_T1_";
        let power = types(power).unwrap();
        assert!(power.starts_with("int; "), "{power}");
        assert!(
            power.ends_with("{lambda(float)#1}; std::array<char*, (unsigned long)2>"),
            "{power}"
        );
    }

    #[test]
    fn names_without_a_parameter_list() {
        for symbol in ["", "f", "f(int)", "_Z(int)", "_ZN1a1bE", "_Z1fiz", "_ZDp", "_Z1éDpé"] {
            assert_eq!(types(symbol), None, "{symbol}");
        }
    }
}
