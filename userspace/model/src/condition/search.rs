//! `has_nan` and `has_inf`, which need the memory that an argument points to.

use std::fmt;

use super::{Comparison, Condition, Expression, Subject};
use crate::{launch::Launch, parameter::Element, text::Safe};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Search {
    pub sought: Sought,
    pub argument: String,
    /// With none, all up to the end of the allocation.
    pub count: Option<Count>,
    /// With none, the parameter's type tells.
    pub element: Option<Element>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sought {
    Nan,
    Infinity,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Count {
    Fixed(u64),
    Argument(String),
}

impl Sought {
    pub fn function(self) -> &'static str {
        if self == Self::Nan { "has_nan" } else { "has_inf" }
    }

    #[inline]
    pub fn is(self, number: f64) -> bool {
        if self == Self::Nan { number.is_nan() } else { number.is_infinite() }
    }
}

impl fmt::Display for Sought {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Nan { "NaN" } else { "Inf" })
    }
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.sought.function(), Safe(&self.argument))
    }
}

type Look<'a, E> = &'a mut dyn FnMut(&Search) -> Result<bool, E>;

impl Condition {
    /// If so, `holds` says only that it may hold, and `decide` has the last word.
    pub fn reads_memory(&self) -> bool {
        self.subjects().iter().any(|subject| matches!(subject, Subject::Search(_)))
    }

    /// `look` is asked only where the other terms leave the outcome open.
    pub fn decide<E>(&self, launch: &Launch, hit: u64, look: Look<'_, E>) -> Result<bool, E> {
        self.root.decide(launch, hit, look)
    }
}

impl Expression {
    fn decide<E>(&self, launch: &Launch, hit: u64, look: Look<'_, E>) -> Result<bool, E> {
        let at_worst = self.holds(launch, hit, false);
        if at_worst == self.holds(launch, hit, true) {
            return Ok(at_worst);
        }
        let (parts, decisive) = match self {
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
            Self::Compare(Comparison { subject: Subject::Search(search), holds_when, .. }) => {
                let [_, when_zero, when_greater] = *holds_when;
                return Ok(if look(search)? { when_greater } else { when_zero });
            }
            Self::Compare(_) => return Ok(at_worst),
        };
        for part in parts {
            if part.decide(launch, hit, look)? == decisive {
                return Ok(decisive);
            }
        }
        Ok(!decisive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Kernel;

    #[test]
    fn memory_is_read_only_where_it_matters() {
        let launch = Launch::new("backend", "api", Kernel::unnamed("why").into());
        for (text, may_hold, holds, asked) in [
            ("has_nan(bad)", true, true, "bad"),
            ("has_nan(good)", true, false, "good"),
            ("!has_nan(bad)", true, false, "bad"),
            ("not (has_inf(good) or hits == 1)", true, true, "good"),
            ("has_nan(bad) && hits == 1", false, false, ""),
            ("has_nan(good) || hits == 6", true, true, ""),
            (
                "has_nan(good@n, bf16) || has_inf(args.bad @ 16) || has_nan(other)",
                true,
                true,
                "goodbad",
            ),
            ("has_nan(bad) && hits == 1 || has_nan(good)", true, false, "good"),
        ] {
            let (condition, mut seen) = (text.parse::<Condition>().unwrap(), String::new());
            let decided = condition.decide(&launch, 6, &mut |search| {
                seen += &search.argument;
                Ok::<_, ()>(search.argument == "bad")
            });
            assert_eq!(
                (condition.holds(&launch, 6), decided, &*seen),
                (may_hold, Ok(holds), asked),
                "{text}"
            );
        }
    }
}
