//! The operators, from the loosest to the tightest.

use super::{Binary, Derived, Node, TypeName, Unary, cursor::Parser};
use crate::{Value, error::Result};

#[derive(Clone, Copy)]
enum Infix {
    Plain(Binary),
    Logical(bool),
    Repeat,
}

/// Longer spellings come first. Each has its precedence in C, and in Rust.
const INFIX: [(&str, Infix, u8, u8); 19] = [
    ("||", Infix::Logical(true), 1, 1),
    ("&&", Infix::Logical(false), 2, 2),
    ("==", Infix::Plain(Binary::Equal), 6, 3),
    ("!=", Infix::Plain(Binary::NotEqual), 6, 3),
    ("<=", Infix::Plain(Binary::LessOrEqual), 7, 3),
    (">=", Infix::Plain(Binary::GreaterOrEqual), 7, 3),
    ("<<", Infix::Plain(Binary::ShiftLeft), 8, 8),
    (">>", Infix::Plain(Binary::ShiftRight), 8, 8),
    ("|", Infix::Plain(Binary::Or), 3, 4),
    ("^", Infix::Plain(Binary::Xor), 4, 5),
    ("&", Infix::Plain(Binary::And), 5, 6),
    ("<", Infix::Plain(Binary::Less), 7, 3),
    (">", Infix::Plain(Binary::Greater), 7, 3),
    ("@", Infix::Repeat, 9, 9),
    ("+", Infix::Plain(Binary::Add), 10, 10),
    ("-", Infix::Plain(Binary::Subtract), 10, 10),
    ("*", Infix::Plain(Binary::Multiply), 11, 11),
    ("/", Infix::Plain(Binary::Divide), 11, 11),
    ("%", Infix::Plain(Binary::Remainder), 11, 11),
];

const PREFIX: [(&str, Unary); 6] = [
    ("+", Unary::Plus),
    ("-", Unary::Negate),
    ("!", Unary::Not),
    ("~", Unary::Complement),
    ("*", Unary::Dereference),
    ("&", Unary::AddressOf),
];

const STEPS: [(&str, Binary); 2] = [("++", Binary::Add), ("--", Binary::Subtract)];

impl Parser<'_> {
    pub(super) fn sequence(&mut self) -> Result<Node> {
        let mut left = self.assignment()?;
        while self.eat(",") {
            left = Node::Sequence(self.operand(left)?, self.assignment()?.into());
        }
        Ok(left)
    }

    fn assignment(&mut self) -> Result<Node> {
        let left = self.infix(0)?;
        if self.eat("?") {
            let then = self.nested(Self::sequence)?;
            self.expect(":")?;
            let otherwise = self.nested(Self::assignment)?;
            return Ok(Node::Conditional(self.operand(left)?, then.into(), otherwise.into()));
        }
        let operator = match self.infix_ahead() {
            Some((spelling, Infix::Plain(operator), ..)) if self.eat(spelling) => Some(operator),
            _ => None,
        };
        if !self.eat("=") {
            return Ok(left);
        }
        self.assigns = true;
        Ok(Node::Assign(operator, self.operand(left)?, self.nested(Self::assignment)?.into()))
    }

    fn infix_ahead(&mut self) -> Option<(&'static str, Infix, u8, u8)> {
        let ahead = self.ahead();
        INFIX.into_iter().find(|(spelling, ..)| ahead.starts_with(spelling))
    }

    fn infix(&mut self, tighter_than: u8) -> Result<Node> {
        let mut left = self.prefixed()?;
        while self.eat_word(&["as"]).is_some() {
            let name = self.rust_type_name().ok_or_else(|| self.expected("a type"))?;
            left = Node::Cast(name, self.operand(left)?);
        }
        while let Some((spelling, infix, in_c, in_rust)) = self.infix_ahead() {
            let precedence = if self.dialect.is_rust { in_rust } else { in_c };
            let may_assign = matches!(infix, Infix::Plain(plain) if plain.holds(None).is_none());
            if precedence <= tighter_than
                || may_assign && self.rest[spelling.len()..].starts_with('=')
            {
                break;
            }
            self.is_ambiguous |= may_assign && in_c != in_rust;
            self.eat(spelling);
            let first = self.operand(left)?;
            let second = self.nested(|parser| parser.infix(precedence))?.into();
            left = match infix {
                Infix::Plain(operator) => Node::Binary(operator, first, second),
                Infix::Logical(decisive) => Node::Logical(decisive, first, second),
                Infix::Repeat => Node::Repeat(first, second),
            };
        }
        Ok(left)
    }

    fn prefixed(&mut self) -> Result<Node> {
        if let Some(operator) = self.step() {
            let one = Node::Literal(Value::integer(1, 4, true));
            return Ok(Node::Assign(Some(operator), self.prefix_operand()?, one.into()));
        }
        if let Some((_, operator)) = PREFIX.into_iter().find(|(spelling, _)| self.eat(spelling)) {
            return Ok(Node::Unary(operator, self.prefix_operand()?));
        }
        if self.eat_word(&["sizeof"]).is_some() {
            let is_type = |name: &TypeName| name.bare().is_none();
            return Ok(match self.attempt(|parser| parser.type_in_parentheses().filter(is_type)) {
                Some(name) => Node::SizeOf(Node::Type(name).into()),
                None => Node::SizeOf(self.prefix_operand()?),
            });
        }
        if self.eat("{") {
            let mut name = self.type_name().ok_or_else(|| self.expected("a type"))?;
            self.expect("}")?;
            name.derived.push(Derived::Pointer);
            let pointer = Node::Cast(name, self.prefix_operand()?);
            return Ok(Node::Unary(Unary::Dereference, self.operand(pointer)?));
        }
        match self.attempt(Self::cast) {
            Some(name) => Ok(Node::Cast(name, self.prefix_operand()?)),
            None => self.postfixed(),
        }
    }

    fn prefix_operand(&mut self) -> Result<Box<Node>> {
        let node = self.nested(Self::prefixed)?;
        self.operand(node)
    }

    fn step(&mut self) -> Option<Binary> {
        let (_, operator) = STEPS.into_iter().find(|(spelling, _)| self.eat(spelling))?;
        self.assigns = true;
        Some(operator)
    }

    fn type_in_parentheses(&mut self) -> Option<TypeName> {
        self.eat("(").then(|| self.type_name())?.filter(|_| self.eat(")"))
    }

    fn cast(&mut self) -> Option<TypeName> {
        let name = self.type_in_parentheses()?;
        let (ahead, start) = (self.ahead(), self.rest);
        let first = ahead.chars().next()?;
        let is_cast = if "+-*&".contains(first) {
            let may_be_variable = name.bare();
            self.is_ambiguous |= may_be_variable.is_some();
            may_be_variable.is_none_or(self.dialect.is_type)
        } else {
            let is_operator = ahead.starts_with("!=") || self.eat_word(&["as"]).is_some();
            !is_operator && (first.is_alphanumeric() || "_$('\"!~".contains(first))
        };
        self.rest = start;
        is_cast.then_some(name)
    }

    fn postfixed(&mut self) -> Result<Node> {
        let mut node = self.primary()?;
        loop {
            node = if self.eat("[") {
                let index = self.nested(Self::sequence)?;
                self.expect("]")?;
                Node::Index(self.operand(node)?, index.into())
            } else if self.eat(".") || self.eat("->") {
                Node::Member(self.operand(node)?, self.member_name()?)
            } else if self.eat("(") {
                Node::Call(self.operand(node)?, self.arguments()?)
            } else if let Some(operator) = self.step() {
                Node::Step(operator, self.operand(node)?)
            } else {
                return Ok(node);
            };
        }
    }

    fn arguments(&mut self) -> Result<Vec<Node>> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.nested(Self::assignment)?);
        }
        Ok(arguments)
    }
}
