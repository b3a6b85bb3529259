//! Expressions as they are typed: C's, with a little of C++ and Rust.

mod cursor;
mod literal;
mod operators;
mod primary;
mod type_name;

use std::{fmt, str::FromStr, sync::Arc};

use acctrace_model::text::Safe;

use self::cursor::Parser;
pub(crate) use self::type_name::{Base, Derived, TypeName};
use crate::{Value, ValueError, error::Result};

const MAX_BYTES: usize = 4096;

/// An expression or the name of a type.
#[derive(Clone)]
pub struct Expression {
    text: Arc<str>,
    pub(crate) tree: Arc<Node>,
    /// How it reads depends on the frame, as `(a) - b` does on whether `a` is a type.
    pub(crate) is_ambiguous: bool,
    assigns: bool,
}

/// What a frame settles about the grammar.
#[derive(Clone, Copy)]
pub(crate) struct Dialect<'a> {
    pub(crate) is_type: &'a dyn Fn(&str) -> bool,
    pub(crate) is_rust: bool,
}

pub(crate) enum Node {
    Literal(Value),
    /// With its qualifiers, as in `a::b`.
    Name(String),
    /// What follows a `$`.
    Dollar(String),
    /// `SPACE#ADDRESS`.
    InSpace(String, Box<Node>),
    Type(TypeName),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<Node>, Box<Node>),
    /// `||` if true, else `&&`: the value of the left operand that decides the result.
    Logical(bool, Box<Node>, Box<Node>),
    Conditional(Box<Node>, Box<Node>, Box<Node>),
    Assign(Option<Binary>, Box<Node>, Box<Node>),
    /// `x++` or `x--`.
    Step(Binary, Box<Node>),
    Sequence(Box<Node>, Box<Node>),
    Repeat(Box<Node>, Box<Node>),
    Index(Box<Node>, Box<Node>),
    Member(Box<Node>, String),
    Call(Box<Node>, Vec<Node>),
    Cast(TypeName, Box<Node>),
    SizeOf(Box<Node>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Unary {
    Plus,
    Negate,
    Not,
    Complement,
    Dereference,
    AddressOf,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Binary {
    /// `None` unless this is a comparison. A NaN gives no `order`.
    pub(crate) fn holds(self, order: Option<std::cmp::Ordering>) -> Option<bool> {
        Some(match self {
            Self::Equal => order.is_some_and(|order| order.is_eq()),
            Self::NotEqual => order.is_none_or(|order| order.is_ne()),
            Self::Less => order.is_some_and(|order| order.is_lt()),
            Self::LessOrEqual => order.is_some_and(|order| order.is_le()),
            Self::Greater => order.is_some_and(|order| order.is_gt()),
            Self::GreaterOrEqual => order.is_some_and(|order| order.is_ge()),
            _ => return None,
        })
    }
}

impl Expression {
    /// Whether it has an assignment. Once that has run, a stack that was read before is stale.
    pub fn assigns(&self) -> bool {
        self.assigns
    }

    pub(crate) fn read_as(&self, dialect: Dialect) -> Result<Node> {
        Parser::new(&self.text, dialect).whole()
    }
}

impl FromStr for Expression {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() > MAX_BYTES {
            return Err(cursor::beyond(MAX_BYTES, "bytes"));
        }
        let mut parser = Parser::new(text, Dialect { is_type: &|_| false, is_rust: false });
        let tree = Arc::new(parser.whole()?);
        let Parser { is_ambiguous, assigns, .. } = parser;
        Ok(Self { text: text.into(), tree, is_ambiguous, assigns })
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Safe(&self.text).fmt(f)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.text).finish()
    }
}
