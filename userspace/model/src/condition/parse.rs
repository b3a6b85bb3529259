//! From text to a condition.

use std::str::FromStr;

use super::{Comparison, Condition, Count, Expression, MAX_COMPARISONS, Search, Sought, Subject};
use crate::{
    parameter::{Element, Number},
    text::Safe,
};

const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 32;
const EQUAL: [bool; 3] = [false, true, false];
const UNEQUAL: [bool; 3] = [true, false, true];
/// The longer ones come first.
const OPERATORS: [(&str, [bool; 3]); 7] = [
    ("==", EQUAL),
    ("!=", UNEQUAL),
    ("<=", [true, true, false]),
    (">=", [false, true, true]),
    ("<", [true, false, false]),
    (">", [false, false, true]),
    ("=", EQUAL),
];

#[derive(Debug, thiserror::Error)]
#[error("{0}; a condition looks like 'grid.x >= 64 && hits % 100 == 0'")]
pub struct ConditionError(String);

impl FromStr for Condition {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        if text.len() > MAX_BYTES {
            return Err(ConditionError(format!("it has more than {} KiB", MAX_BYTES >> 10)));
        }
        let mut parser = Parser { rest: text.trim() };
        let root = parser.any(0)?;
        if !parser.rest.is_empty() {
            return Err(parser.expected("&& or ||"));
        }
        if root.comparisons().len() > MAX_COMPARISONS {
            return Err(ConditionError(format!("it has more than {MAX_COMPARISONS} comparisons")));
        }
        Ok(Self { text: text.trim().to_owned(), root })
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Expression, ConditionError> {
        let mut parts = vec![self.all(depth)?];
        while self.take("||") || self.take_word("or") {
            parts.push(self.all(depth)?);
        }
        Ok(Expression::Any(parts))
    }

    fn all(&mut self, depth: usize) -> Result<Expression, ConditionError> {
        let mut parts = vec![self.one(depth)?];
        while self.take("&&") || self.take_word("and") {
            parts.push(self.one(depth)?);
        }
        Ok(Expression::All(parts))
    }

    fn one(&mut self, depth: usize) -> Result<Expression, ConditionError> {
        if depth > MAX_DEPTH {
            return Err(ConditionError(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        if self.take("!") || self.take_word("not") {
            return Ok(self.one(depth + 1)?.negated());
        }
        let is_call = self.rest[self.word().len()..].trim_start().starts_with('(');
        let mut searches = [Sought::Nan, Sought::Infinity].into_iter();
        if let Some(sought) = searches.find(|each| is_call && self.take_word(each.function())) {
            return self.search(sought);
        }
        if !self.take("(") {
            return self.comparison();
        }
        let inner = self.any(depth + 1)?;
        if self.take(")") { Ok(inner) } else { Err(self.expected("')'")) }
    }

    /// `(NAME[@COUNT][, TYPE])`.
    fn search(&mut self, sought: Sought) -> Result<Expression, ConditionError> {
        let name = |word: &str| {
            let word = word.strip_prefix("args.").unwrap_or(word);
            is_identifier(word).then(|| word.to_owned())
        };
        let count =
            |word: &str| word.parse().ok().map(Count::Fixed).or(name(word).map(Count::Argument));
        self.take("(");
        let argument = self.parsed("the name of a parameter", name)?;
        let count =
            self.take("@").then(|| self.parsed("a count, or a parameter,", count)).transpose()?;
        let element = self.take(",").then(|| self.floating_type()).transpose()?;
        if !self.take(")") {
            return Err(self.expected("')'"));
        }
        let subject = Subject::Search(Search { sought, argument, count, element }.into());
        let value = Number::Integer(0);
        Ok(Expression::Compare(Comparison { subject, modulus: None, holds_when: UNEQUAL, value }))
    }

    fn floating_type(&mut self) -> Result<Element, ConditionError> {
        let name = self.rest.split(')').next().unwrap_or_default().trim_end();
        self.take(name);
        match name.parse::<Element>() {
            Ok(element) if element.is_float() => Ok(element),
            Ok(_) => Err(ConditionError("only floating-point types have NaN and Inf".into())),
            Err(error) => Err(ConditionError(error.to_string())),
        }
    }

    fn comparison(&mut self) -> Result<Expression, ConditionError> {
        let subject = self.subject()?;
        let modulus = self.take("%").then(|| {
            self.parsed("a whole number above 0", |word| word.parse().ok().filter(|by| *by > 0))
        });
        let modulus = modulus.transpose()?;
        let compare = |subject, holds_when, value| {
            Expression::Compare(Comparison { subject, modulus, holds_when, value })
        };
        let Some((_, holds_when)) = OPERATORS.into_iter().find(|(sign, _)| self.take(sign)) else {
            return match subject {
                Subject::Captured => Ok(compare(subject, UNEQUAL, Number::Integer(0))),
                _ => Err(self.expected("a comparison, such as == or >,")),
            };
        };
        let axis: fn(Option<usize>) -> Subject = match (&subject, number(self.word())) {
            (Subject::Grid(None), None) => Subject::Grid,
            (Subject::Block(None), None) => Subject::Block,
            _ => return Ok(compare(subject, holds_when, self.parsed("a number", number)?)),
        };
        let extents = self.parsed("a number, or a shape such as 16x16x1,", shape)?;
        let same = (0..3).map(|at| compare(axis(Some(at)), EQUAL, Number::Integer(extents[at])));
        match holds_when {
            EQUAL => Ok(Expression::All(same.collect())),
            UNEQUAL => Ok(Expression::All(same.collect()).negated()),
            _ => Err(ConditionError("shapes compare only with == and !=".into())),
        }
    }

    fn subject(&mut self) -> Result<Subject, ConditionError> {
        let axis = |name: &str| ["x", "y", "z"].iter().position(|axis| *axis == name);
        self.parsed("a name, such as grid.x, block, shared, stream, thread or hits,", |word| {
            Some(match word.split_once('.').unwrap_or((word, "")) {
                ("grid", "") => Subject::Grid(None),
                ("block", "") => Subject::Block(None),
                ("grid", name) => Subject::Grid(Some(axis(name)?)),
                ("block", name) => Subject::Block(Some(axis(name)?)),
                ("shared" | "shared_bytes", "") => Subject::SharedBytes,
                ("stream", "") => Subject::Stream,
                ("thread" | "tid", "") => Subject::Thread,
                ("pid", "") => Subject::Process,
                ("hits" | "hit", "") => Subject::Hits,
                ("captured", "") => Subject::Captured,
                ("args", name) if is_identifier(name) => Subject::Argument(name.into()),
                _ => Subject::Argument(is_identifier(word).then_some(word)?.into()),
            })
        })
    }

    /// Takes the next word, if `parse` accepts it.
    fn parsed<T>(
        &mut self,
        what: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, ConditionError> {
        let word = self.word();
        let value = parse(word).ok_or_else(|| self.expected(what))?;
        self.take(word);
        Ok(value)
    }

    fn word(&self) -> &'a str {
        let is_part = |character: char| character.is_alphanumeric() || "_.-+".contains(character);
        self.rest.split(|character| !is_part(character)).next().unwrap_or_default()
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn take_word(&mut self, word: &str) -> bool {
        self.word() == word && self.take(word)
    }

    fn expected(&self, what: &str) -> ConditionError {
        ConditionError(match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at '{}'", Safe(rest)),
        })
    }
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|first: char| !first.is_ascii_digit()) && !word.contains(['.', '-', '+'])
}

fn number(word: &str) -> Option<Number> {
    let whole = match (word, word.strip_prefix("0x")) {
        ("true", _) => Some(1),
        ("false", _) => Some(0),
        (_, Some(digits)) => i128::from_str_radix(digits, 16).ok(),
        _ => word.parse().ok(),
    };
    let fraction = || word.parse().ok().filter(|value: &f64| !value.is_nan()).map(Number::Float);
    whole.map(Number::Integer).or_else(fraction)
}

/// Axes that are left out are 1.
fn shape(word: &str) -> Option<[i128; 3]> {
    let mut extents = [1; 3];
    for (axis, extent) in word.split('x').enumerate() {
        *extents.get_mut(axis)? = extent.parse().ok()?;
    }
    Some(extents)
}
