//! Patterns that choose kernels by name.

use std::{fmt, str::FromStr};

use regex::{Regex, RegexBuilder};
use serde::Serialize;

use crate::{
    family::FAMILIES,
    kernel::{Kernel, KernelName},
    text::Safe,
};

/// The longest name that is demangled fits.
const MAX_BYTES: usize = 256 << 10;
/// A class of two bytes, such as `\w`, takes kilobytes while the expression is compiled.
const MAX_REGEX_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PatternError {
    #[error("the pattern is empty; give a part of a kernel's name, or '*' for every launch")]
    Empty,
    #[error("{}; mend the regular expression, or leave out 're:' to match plain text", cause(.0))]
    Regex(#[from] regex::Error),
    #[error("the pattern has more than {} KiB; give a part of the name, or several patterns", .0 >> 10)]
    TooLong(usize),
}

/// The last line of the error; those before it only repeat the expression.
fn cause(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    rule: Rule,
    /// The family that the pattern names: each glob as written, and compiled.
    family: Vec<(&'static str, Regex)>,
}

#[derive(Debug, Clone)]
enum Rule {
    Everything,
    Part(String),
    Exact(String),
    Glob(Regex),
    Regex(Regex),
}

/// Why a kernel was chosen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Match {
    pub pattern: String,
    pub reason: String,
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let (prefix, body) = ["re:", "name:", "="]
            .into_iter()
            .find_map(|prefix| Some((prefix, text.strip_prefix(prefix)?)))
            .unwrap_or(("", text));
        let limit = if prefix == "re:" { MAX_REGEX_BYTES } else { MAX_BYTES };
        let rule = match prefix {
            _ if body.len() > limit => return Err(PatternError::TooLong(limit)),
            _ if body.trim().is_empty() => return Err(PatternError::Empty),
            "re:" => Rule::Regex(ignoring_case(body)?),
            "=" => Rule::Exact(body.to_owned()),
            _ if body.bytes().all(|byte| byte == b'*') => Rule::Everything,
            _ if body.contains(['*', '?']) => Rule::Glob(glob(body)?),
            _ => Rule::Part(body.to_lowercase()),
        };
        let family = FAMILIES
            .iter()
            .filter(|(family, _)| family.eq_ignore_ascii_case(text))
            .flat_map(|(_, members)| members.iter().map(|member| Ok((*member, glob(member)?))))
            .collect::<Result<_, regex::Error>>()?;
        Ok(Self { text: text.to_owned(), rule, family })
    }
}

impl Pattern {
    pub fn matches(&self, kernel: &Kernel) -> Option<Match> {
        let reason = match (&self.rule, kernel.name()) {
            (Rule::Everything, _) => "it matches every launch".to_owned(),
            (_, name) => self.reason_for(name?)?,
        };
        Some(Match { pattern: self.text.clone(), reason })
    }

    fn reason_for(&self, name: &KernelName) -> Option<String> {
        let spellings = name.spellings();
        let any = |test: &dyn Fn(&str) -> bool| spellings.iter().any(|spelling| test(spelling));
        let (found, reason) = match &self.rule {
            Rule::Everything => (true, "it matches every launch"),
            Rule::Part(part) => (any(&|s| s.to_lowercase().contains(part)), "the name contains it"),
            Rule::Exact(exact) => (any(&|s| s == exact), "the name is exactly that"),
            Rule::Glob(glob) => (any(&|s| glob.is_match(s)), "the name fits the glob"),
            Rule::Regex(regex) => (any(&|s| regex.is_match(s)), "the name fits the expression"),
        };
        if found {
            return Some(reason.to_owned());
        }
        let (member, _) = self.family.iter().find(|(_, glob)| any(&|s| glob.is_match(s)))?;
        Some(format!("the {} family includes {member}", self.text.to_lowercase()))
    }

    /// How much the name, or its closest word, resembles the pattern: from 0 to 1.
    pub fn resemblance(&self, name: &KernelName) -> f64 {
        let body = self.text.trim_start_matches("re:").trim_start_matches("name:");
        let wanted = body.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '_', "");
        let qualified = name.qualified().to_lowercase();
        (qualified.split("::").chain(qualified.split([':', '_'])))
            .map(|word| strsim::normalized_damerau_levenshtein(&wanted, word))
            .fold(0.0, f64::max)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", Safe(&self.text))
    }
}

/// The first of `patterns` that matches.
pub fn first_match(patterns: &[Pattern], kernel: &Kernel) -> Option<Match> {
    patterns.iter().find_map(|pattern| pattern.matches(kernel))
}

fn glob(text: &str) -> Result<Regex, regex::Error> {
    let body = regex::escape(text).replace(r"\*", ".*").replace(r"\?", ".");
    ignoring_case(&format!("(?s)^{body}$"))
}

fn ignoring_case(expression: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(expression).case_insensitive(true).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATE: &str = "void (anonymous namespace)::ops::MatMul<float, (bool)1>(float*, int)";

    fn name(demangled: &str) -> KernelName {
        KernelName { demangled: demangled.into(), symbol: "_Z3raw".into(), source: "test" }
    }

    fn find(pattern: &str, demangled: &str) -> Option<Match> {
        pattern.parse::<Pattern>().unwrap().matches(&Kernel::Named(name(demangled)))
    }

    #[test]
    fn rules() {
        for (pattern, kernel, expected) in [
            ("matmul", TEMPLATE, true),
            ("_z3r", "other", true),
            ("matmul", "softmax", false),
            ("MATMUL", "ampere_sgemm_128x64_nn", true),
            ("matmul", "nvjet_hsh_256x128", true),
            ("matmul", "Cijk_Ailk_Bljk_SB", true),
            ("matmul", "not_nvjet_x", false),
            ("name:matmul", "ampere_sgemm_128x64_nn", false),
            ("name:matmul", "my_matmul", true),
            ("convolution", "convert_half", false),
            ("=MatMul", TEMPLATE, true),
            ("=ops::MatMul", TEMPLATE, true),
            ("=matmul", TEMPLATE, false),
            ("=matmul", "matmul_tiled", false),
            ("=f(float*)", "f(float*)", true),
            ("mat*", TEMPLATE, true),
            ("mat?ul", "matmul", true),
            ("mul*", "matmul", false),
            ("a.b*", "axb", false),
            ("re:^s?gemm_[0-9]+$", "SGEMM_64", true),
            ("re:^gemm", "sgemm", false),
        ] {
            assert_eq!(find(pattern, kernel).is_some(), expected, "{pattern} on {kernel}");
        }
    }

    #[test]
    fn a_family_match_says_which_member() {
        let found = find("matmul", "volta_sgemm").unwrap();
        assert_eq!(found.reason, "the matmul family includes *gemm*");
    }

    #[test]
    fn only_a_lone_star_matches_an_unnamed_kernel() {
        let matches = |text: &str| text.parse::<Pattern>().unwrap().matches(&Kernel::unnamed("x"));
        assert!(matches("*").is_some());
        assert!(matches("x").is_none() && matches("re:.*").is_none());
    }

    #[test]
    fn bad_patterns_are_refused() {
        for text in ["", " ", "=", "name:", "re:", "re:(", "re:a{99999999}"] {
            assert!(text.parse::<Pattern>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_typo_resembles_the_name_it_was_meant_to_be() {
        let pattern: Pattern = "matmlu".parse().unwrap();
        assert!(pattern.resemblance(&name("tiled_matmul_f16")) > 0.8);
        assert!(pattern.resemblance(&name("softmax")) < 0.3);
    }
}
