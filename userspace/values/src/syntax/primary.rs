//! Names, and the other things that operators apply to.

use super::{
    Node,
    cursor::{Parser, is_in_word},
};
use crate::{Value, error::Result, types::Type};

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<Node> {
        if self.eat("(") {
            let inner = self.nested(Self::sequence)?;
            return self.expect(")").map(|()| inner);
        }
        if self.eat("$") {
            return Ok(Node::Dollar(self.take_while(|c| is_in_word(c) || c == '$').to_owned()));
        }
        if let Some(value) = self.literal()? {
            return Ok(Node::Literal(value));
        }
        if let Some(space) = self.attempt(|parser| parser.word().filter(|_| parser.eat("#"))) {
            let address = self.nested(Self::primary)?;
            return Ok(Node::InSpace(space.into(), self.operand(address)?));
        }
        if let Some(word) = self.eat_word(&["true", "false", "nullptr"]) {
            return Ok(Node::Literal(match word {
                "nullptr" => Value::pointer(0, None),
                _ => Value::of_bits(Type::boolean(), (word == "true").into()),
            }));
        }
        if self.eat_word(&["static_cast", "reinterpret_cast", "const_cast"]).is_some() {
            self.expect("<")?;
            let name = self.type_name().ok_or_else(|| self.expected("a type"))?;
            self.expect(">")?;
            let operand = self.nested(Self::primary)?;
            return Ok(Node::Cast(name, self.operand(operand)?));
        }
        self.path(false).map(Node::Name).ok_or_else(|| self.expected("a value"))
    }

    pub(super) fn member_name(&mut self) -> Result<String> {
        self.ahead();
        match self.take_while(|digit| digit.is_ascii_digit()) {
            "" => self.path(false).ok_or_else(|| self.expected("the name of a member")),
            // As rustc names the fields of a tuple.
            digits => Ok(format!("__{digits}")),
        }
    }

    /// A name with its qualifiers. Only a type's may end in template arguments.
    pub(super) fn path(&mut self, is_type: bool) -> Option<String> {
        self.attempt(|parser| {
            let mut path = String::from(if parser.eat("::") { "::" } else { "" });
            loop {
                path += parser.word().or_else(|| parser.attempt(Self::quoted_name))?;
                let arguments = parser.attempt(|parser| {
                    let arguments = parser.template_arguments()?;
                    (is_type || parser.ahead().starts_with("::")).then_some(arguments)
                });
                path += &arguments.unwrap_or_default();
                if !parser.eat("::") {
                    return Some(path);
                }
                path += "::";
            }
        })
    }

    /// Spaced as compilers space them.
    fn template_arguments(&mut self) -> Option<String> {
        let text = self.ahead().strip_prefix('<')?;
        let (mut spaced, mut depth, mut after_space) = (String::from("<"), 1, false);
        for (at, character) in text.char_indices() {
            match character {
                '<' => depth += 1,
                '>' => depth -= 1,
                ' ' => {
                    after_space = true;
                    continue;
                }
                '&' if spaced.ends_with('&') => return None,
                _ if is_in_word(character) || ",:*&[];-".contains(character) => {}
                _ => return None,
            }
            let last = spaced.chars().next_back()?;
            self.is_ambiguous |= last == '>' && character == '>';
            if matches!(last, ',' | ';')
                || last == '>' && character == '>' && !self.dialect.is_rust
                || after_space && is_in_word(last) && is_in_word(character)
            {
                spaced.push(' ');
            }
            spaced.push(character);
            after_space = false;
            if depth == 0 {
                self.rest = &text[at + 1..];
                return Some(spaced);
            }
        }
        None
    }
}

impl<'a> Parser<'a> {
    /// As in `'main.c'::count`.
    fn quoted_name(&mut self) -> Option<&'a str> {
        let name = self.eat("'").then(|| self.take_while(|character| character != '\''))?;
        (self.eat("'") && !name.is_empty()).then_some(name)
    }
}
