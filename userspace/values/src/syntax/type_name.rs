//! Types as casts spell them.

use super::cursor::Parser;

const MAX_DERIVED: usize = 16;
const QUALIFIERS: [&str; 2] = ["const", "volatile"];
const BUILTIN_WORDS: [&str; 10] =
    ["unsigned", "signed", "long", "short", "int", "char", "float", "double", "void", "__int128"];

pub(crate) struct TypeName {
    pub(crate) base: Base,
    /// Each applies to the result of those before it.
    pub(crate) derived: Vec<Derived>,
}

pub(crate) enum Base {
    /// Spelled with keywords, as `unsigned long` is.
    Builtin(String),
    /// After `struct`, `class`, `union` or `enum`.
    Tagged(String),
    Named(String),
}

pub(crate) enum Derived {
    Qualified(&'static str),
    Pointer,
    Reference,
    Array(u64),
}

impl TypeName {
    /// The name, if an expression could be spelled the same: `a`, or `a[3]`.
    pub(super) fn bare(&self) -> Option<&str> {
        let Base::Named(name) = &self.base else { return None };
        let only_arrays = self.derived.iter().all(|each| matches!(each, Derived::Array(_)));
        (only_arrays && !name.ends_with('>')).then_some(name)
    }
}

impl Parser<'_> {
    pub(super) fn type_name(&mut self) -> Option<TypeName> {
        let mut derived = self.qualifiers();
        let base = if self.eat_word(&["struct", "class", "union", "enum"]).is_some() {
            Base::Tagged(self.path(true)?)
        } else {
            let words: Vec<_> = std::iter::from_fn(|| self.eat_word(&BUILTIN_WORDS)).collect();
            match words.is_empty() {
                true if self.ahead().starts_with('\'') && self.literal_ahead() => return None,
                true => Base::Named(self.path(true)?),
                false => Base::Builtin(words.join(" ")),
            }
        };
        derived.extend(self.pointers());
        let inner = self.attempt(|parser| {
            let inner = parser.eat("(").then(|| parser.pointers())?;
            (!inner.is_empty() && parser.eat(")")).then_some(inner)
        });
        let lengths: Vec<_> = std::iter::from_fn(|| self.attempt(Self::array_length)).collect();
        derived.extend(lengths.into_iter().rev().map(Derived::Array));
        derived.extend(inner.into_iter().flatten());
        (derived.len() <= MAX_DERIVED).then_some(TypeName { base, derived })
    }

    /// What follows `as`.
    pub(super) fn rust_type_name(&mut self) -> Option<TypeName> {
        let mut derived = Vec::new();
        while self.eat("*") || self.eat("&") {
            self.eat_word(&["const", "mut"]);
            derived.push(Derived::Pointer);
        }
        // No primitive type has arguments, so the `<` in `a as i32 < b` compares.
        let base = Base::Named(self.path(!derived.is_empty())?);
        (derived.len() <= MAX_DERIVED).then_some(TypeName { base, derived })
    }

    fn literal_ahead(&mut self) -> bool {
        let start = self.rest;
        let is_literal = matches!(self.literal(), Ok(Some(_)));
        self.rest = start;
        is_literal
    }

    fn qualifiers(&mut self) -> Vec<Derived> {
        let next = || QUALIFIERS.into_iter().find(|word| self.eat_word(&[word]).is_some());
        std::iter::from_fn(next).map(Derived::Qualified).collect()
    }

    fn pointers(&mut self) -> Vec<Derived> {
        let mut derived = self.qualifiers();
        while self.eat("*") {
            derived.push(Derived::Pointer);
            derived.extend(self.qualifiers());
        }
        derived.extend(self.eat("&").then_some(Derived::Reference));
        derived
    }

    fn array_length(&mut self) -> Option<u64> {
        self.eat("[").then(|| self.ahead())?;
        self.take_while(|digit| digit.is_ascii_digit()).parse().ok().filter(|_| self.eat("]"))
    }
}
