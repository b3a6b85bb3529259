//! Splits source into words, and reads through them.

use super::{Compiler, Result};

const PAIRS: [&str; 14] =
    ["<=", ">=", "==", "!=", "&&", "||", "<<", ">>", "+=", "-=", "*=", "/=", "++", "--"];

/// Each with its line. The last one is empty.
pub(super) fn split(source: &str) -> Vec<(&str, u32)> {
    let (mut tokens, mut rest, mut line) = (Vec::new(), source, 1);
    while let Some(first) = rest.chars().next() {
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let in_token = |c: char| in_word(c) || c == '.' && first.is_ascii_digit();
        let (length, counts) = match rest.get(..2).unwrap_or_default() {
            "//" => (rest.find('\n'), false),
            "/*" => (rest[2..].find("*/").map(|end| end + 4), false),
            pair if PAIRS.contains(&pair) => (Some(2), true),
            _ if in_word(first) => (rest.find(|c| !in_token(c)), true),
            _ => (Some(first.len_utf8()), !first.is_whitespace()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        tokens.extend(counts.then_some((token, line)));
        line += token.matches('\n').count() as u32;
    }
    tokens.push(("", line));
    tokens
}

impl<'a> Compiler<'a> {
    pub(super) fn peek(&self) -> &'a str {
        self.tokens[self.at].0
    }

    pub(super) fn line(&self) -> u32 {
        self.tokens[self.at].1
    }

    pub(super) fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.at += usize::from(!token.is_empty());
        token
    }

    pub(super) fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && !self.take().is_empty()
    }

    pub(super) fn expected(&self, what: &str) -> String {
        match self.peek() {
            "" => format!("expected {what} before the end of the file"),
            found => format!("expected {what} before '{}'", found.escape_debug()),
        }
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        let is_name = self.peek().starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if is_name { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    /// Items between commas, up to and with `end`.
    pub(super) fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
