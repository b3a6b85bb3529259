//! The parser's place in the text, and its limits.

use super::{Dialect, Node};
use crate::{ValueError, error::Result};

const MAX_NESTING: usize = 48;
/// Bounds the depth of the tree, which a chain such as `1+1+1` makes without any nesting.
const MAX_OPERATORS: usize = 200;

pub(super) fn beyond(limit: usize, unit: &str) -> ValueError {
    ValueError::Syntax(format!(
        "an expression may have {limit} {unit}; print its parts, and join them as $1 and $2"
    ))
}

pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    pub(super) dialect: Dialect<'a>,
    pub(super) is_ambiguous: bool,
    pub(super) assigns: bool,
    nesting: usize,
    operators: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(rest: &'a str, dialect: Dialect<'a>) -> Self {
        Self { rest, dialect, is_ambiguous: false, assigns: false, nesting: 0, operators: 0 }
    }

    pub(super) fn whole(&mut self) -> Result<Node> {
        let start = self.rest;
        if let Some(name) = self.type_name().filter(|name| name.bare().is_none())
            && self.ahead().is_empty()
        {
            return Ok(Node::Type(name));
        }
        self.rest = start;
        let node = self.sequence()?;
        if self.ahead().is_empty() { Ok(node) } else { Err(self.expected("an operator")) }
    }

    /// The text from the next token on.
    pub(super) fn ahead(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        self.rest
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.ahead().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|each| !wanted(each)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    pub(super) fn word(&mut self) -> Option<&'a str> {
        let starts = self.ahead().starts_with(|first: char| first.is_alphabetic() || first == '_');
        starts.then(|| self.take_while(is_in_word))
    }

    pub(super) fn eat_word(&mut self, words: &[&str]) -> Option<&'a str> {
        self.attempt(|parser| parser.word().filter(|word| words.contains(word)))
    }

    /// Consumes nothing unless `read` succeeds.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.rest;
        let found = read(self);
        if found.is_none() {
            self.rest = start;
        }
        found
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= MAX_NESTING {
            return Err(beyond(MAX_NESTING, "levels of nesting"));
        }
        self.nesting += 1;
        let found = read(self);
        self.nesting -= 1;
        found
    }

    pub(super) fn operand(&mut self, node: Node) -> Result<Box<Node>> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS {
            return Err(beyond(MAX_OPERATORS, "operators"));
        }
        Ok(Box::new(node))
    }

    pub(super) fn expected(&mut self, what: &str) -> ValueError {
        ValueError::Syntax(match self.ahead().chars().take(24).collect::<String>().as_str() {
            "" => format!("expected {what} at the end of the expression"),
            found => format!("expected {what} at '{found}'"),
        })
    }
}

pub(super) fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
