//! Conditions on launches, as `--if` takes them.

mod parse;
mod search;

use std::{cmp::Ordering, fmt};

pub use self::{
    parse::ConditionError,
    search::{Count, Search, Sought},
};
use crate::{launch::Launch, parameter::Number, text::Safe};

/// The most comparisons in one condition.
pub const MAX_COMPARISONS: usize = 32;

#[derive(Debug, Clone)]
pub struct Condition {
    text: String,
    root: Expression,
}

/// Negations are already folded into the comparisons.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Compare(Comparison),
}

/// It is false when its subject is not known.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Comparison {
    pub subject: Subject,
    pub modulus: Option<u32>,
    /// Whether it holds when the subject is less than, equal to and greater than `value`.
    pub holds_when: [bool; 3],
    pub value: Number,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// One axis, or the product of all three.
    Grid(Option<usize>),
    Block(Option<usize>),
    SharedBytes,
    Stream,
    Thread,
    Process,
    /// The launch's number among those that match the patterns, from 1.
    Hits,
    Captured,
    Argument(String),
    /// 1 if it finds something, and else 0.
    Search(Box<Search>),
}

impl Condition {
    pub fn expression(&self) -> &Expression {
        &self.root
    }

    /// A search of memory counts as met, be it negated or not.
    pub fn holds(&self, launch: &Launch, hit: u64) -> bool {
        self.root.holds(launch, hit, true)
    }

    pub fn subjects(&self) -> Vec<&Subject> {
        self.root.comparisons().into_iter().map(|comparison| &comparison.subject).collect()
    }

    /// The kernel arguments that it names.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.subjects().into_iter().filter_map(|subject| match subject {
            Subject::Argument(name) => Some(name.as_str()),
            Subject::Search(search) => Some(&search.argument),
            _ => None,
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Safe(&self.text).fmt(f)
    }
}

impl Expression {
    /// From left to right.
    pub fn comparisons(&self) -> Vec<&Comparison> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(Self::comparisons).collect()
            }
            Self::Compare(comparison) => vec![comparison],
        }
    }

    fn holds(&self, launch: &Launch, hit: u64, if_searched: bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(launch, hit, if_searched)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(launch, hit, if_searched)),
            Self::Compare(Comparison { subject: Subject::Search(_), .. }) => if_searched,
            Self::Compare(comparison) => comparison.holds(launch, hit).unwrap_or(false),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::All(parts) => Self::Any(parts.into_iter().map(Self::negated).collect()),
            Self::Any(parts) => Self::All(parts.into_iter().map(Self::negated).collect()),
            Self::Compare(comparison) => Self::Compare(Comparison {
                holds_when: comparison.holds_when.map(|holds| !holds),
                ..comparison
            }),
        }
    }
}

impl Comparison {
    fn holds(&self, launch: &Launch, hit: u64) -> Option<bool> {
        let subject = match (self.subject.of(launch, hit)?, self.modulus) {
            (Number::Integer(whole), Some(modulus)) => Number::Integer(whole % i128::from(modulus)),
            (_, Some(_)) => return None,
            (subject, None) => subject,
        };
        // A `float` argument of 0.1 is not the 0.1 that was typed, but that is what was meant.
        let value = match (subject, self.value) {
            (Number::Float(actual), Number::Float(typed)) if actual == f64::from(typed as f32) => {
                subject
            }
            _ => self.value,
        };
        let [less, equal, greater] = self.holds_when;
        Some(match subject.partial_cmp(&value) {
            Some(Ordering::Less) => less,
            Some(Ordering::Equal) => equal,
            Some(Ordering::Greater) => greater,
            None => less && greater,
        })
    }
}

impl Subject {
    fn of(&self, launch: &Launch, hit: u64) -> Option<Number> {
        let extent = |[x, y, z]: [u64; 3], axis: &Option<usize>| {
            axis.map_or(x.wrapping_mul(y).wrapping_mul(z), |axis| [x, y, z][axis])
        };
        let whole = match self {
            Self::Grid(axis) => extent(launch.grid?, axis),
            Self::Block(axis) => extent(launch.block?, axis),
            Self::SharedBytes => launch.shared_bytes?,
            Self::Stream => launch.stream?,
            Self::Thread => launch.tid.into(),
            Self::Process => launch.pid.into(),
            Self::Hits => hit,
            Self::Captured => launch.captured.into(),
            Self::Search(_) => return None,
            Self::Argument(name) => {
                return launch.arguments.as_ref()?.find(name)?.value.as_ref()?.as_number();
            }
        };
        Some(Number::Integer(whole.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Kernel;

    #[test]
    fn conditions() {
        let mut launch = Launch::new("backend", "api", Kernel::unnamed("why").into());
        (launch.grid, launch.block) = (Some([2, 3, 5]), Some([7, 1, 1]));
        (launch.stream, launch.tid) = (Some(0x10), 9);
        for (text, expected) in [
            ("grid.x == 2 && grid.y > 2 && grid.z <= 5", true),
            ("grid == 30 and block == 7", true),
            ("grid == 2x3x5", true),
            ("grid != 2x3x5", false),
            ("block = 7x1", true),
            ("stream == 0x10 && (thread == 1 || tid == 9)", true),
            ("thread == 1 || tid == 9 && stream == 1", false),
            ("!(grid.x < 2 || block.x != 7)", true),
            ("hits % 4 == 2", true),
            ("hits > -1.5", true),
            ("captured", false),
            ("not captured", true),
            ("shared == 0", false),
            ("!(shared == 0)", false),
            ("n > 3", false),
        ] {
            assert_eq!(text.parse::<Condition>().unwrap().holds(&launch, 6), expected, "{text}");
        }
    }

    #[test]
    fn mistakes_are_explained() {
        let deep = "(".repeat(10_000);
        let long = ["hits > 1"; 33].join(" || ");
        for (text, explanation) in [
            ("", "expected a name"),
            ("grid.w == 1", "grid.x"),
            ("grid.x", "expected a comparison"),
            ("grid.x == big", "expected a number"),
            ("grid > 2x3", "only with == and !="),
            ("shared == 2x3", "expected a number"),
            ("(hits > 1", "expected ')'"),
            ("hits > 1 hits", "expected && or ||"),
            ("hits % 0 == 1", "above 0"),
            ("has_nan()", "the name of a parameter"),
            ("has_nan(a, f33)", "f32 f16 bf16"),
            ("has_inf(a, i32)", "only floating-point"),
            ("has_nan(a@-1)", "a count"),
            ("has_nan(a", "expected ')'"),
            ("has_nan(a) == 1", "expected && or ||"),
            (&deep, "nested"),
            (&long, "32 comparisons"),
        ] {
            let error = text.parse::<Condition>().unwrap_err().to_string();
            assert!(error.contains(explanation), "{error}");
        }
    }
}
