//! Types. All but the members of a record are read at once, so a type has no cycles.

mod builtin;
mod called;
mod describe;
mod name;
mod read;
mod record;

use std::{fmt, sync::Arc};

pub(crate) use self::{
    builtin::as_gcc_spells,
    record::{Layout, Member, Position, Record},
};
use crate::{
    dwarf::{Die, Language},
    float::Float,
    number::Shape,
};

/// A type of the program's, or one that an expression has made.
#[derive(Clone)]
pub struct Type(Arc<(Kind, Language)>);

pub(crate) enum Kind {
    Void,
    Base {
        name: String,
        class: Class,
        size: u64,
    },
    /// `sigil` is `*`, `&` or `&&`. Rust names its pointers, which are all `*`.
    Pointer {
        target: Type,
        sigil: &'static str,
        name: Option<String>,
        /// The `DW_AT_address_class` of what it points to.
        class: Option<u64>,
        size: u64,
    },
    MemberPointer {
        class: Type,
        target: Type,
    },
    Array {
        element: Type,
        length: Option<u64>,
        is_vector: bool,
    },
    Function {
        returns: Type,
        parameters: Vec<Type>,
        is_variadic: bool,
    },
    Alias {
        die: Die,
        target: Type,
    },
    Qualified {
        word: &'static str,
        target: Type,
    },
    Record(Box<Record>),
    Enum {
        die: Die,
        size: u64,
        is_signed: bool,
    },
    /// What it is called. Nothing more is known.
    Unknown(String),
}

impl Kind {
    fn pointer(target: Type, sigil: &'static str, name: Option<String>) -> Self {
        Self::Pointer { target, sigil, name, class: None, size: 8 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Integer { is_signed: bool },
    Character { is_signed: bool },
    Boolean,
    Float(Float),
    Complex(Float),
}

impl Type {
    pub(crate) fn new(kind: Kind, language: Language) -> Self {
        Self(Arc::new((kind, language)))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.0
    }

    pub(crate) fn is_rust(&self) -> bool {
        self.0.1 == Language::Rust
    }

    /// Without aliases and qualifiers, and complete if its definition has been found.
    pub(crate) fn plain(&self) -> &Self {
        match self.kind() {
            Kind::Alias { target, .. } | Kind::Qualified { target, .. } => target.plain(),
            Kind::Record(record) => record.definition().unwrap_or(self),
            _ => self,
        }
    }

    pub fn is_void(&self) -> bool {
        matches!(self.plain().kind(), Kind::Void) || self.is_rust() && self.to_string() == "()"
    }

    pub(crate) fn size(&self) -> Option<u64> {
        match self.plain().kind() {
            Kind::Base { size, .. } | Kind::Enum { size, .. } | Kind::Pointer { size, .. } => {
                Some(*size)
            }
            Kind::MemberPointer { target, .. } if target.is_function() => Some(16),
            Kind::MemberPointer { .. } => Some(8),
            Kind::Array { element, length: Some(3), is_vector: true } => {
                element.size()?.checked_mul(4)
            }
            Kind::Array { element, length, .. } => element.size()?.checked_mul((*length)?),
            Kind::Record(record) => record.size(),
            _ => None,
        }
    }

    pub(crate) fn class(&self) -> Option<Class> {
        match self.plain().kind() {
            Kind::Base { class, .. } => Some(*class),
            _ => None,
        }
    }

    /// How it takes part in arithmetic, if it can.
    pub(crate) fn shape(&self) -> Option<Shape> {
        let (size, is_signed) = match *self.plain().kind() {
            Kind::Base { class: Class::Float(format), .. } => return Some(Shape::Float(format)),
            Kind::Base { class: Class::Boolean, size, .. } => (size, false),
            Kind::Base {
                class: Class::Integer { is_signed } | Class::Character { is_signed },
                size,
                ..
            }
            | Kind::Enum { size, is_signed, .. } => (size, is_signed),
            Kind::Pointer { size, .. } => (size, false),
            Kind::MemberPointer { ref target, .. } if !target.is_function() => (8, true),
            _ => return None,
        };
        (1..=16).contains(&size).then_some(Shape::Integer { size, is_signed })
    }

    pub(crate) fn record(&self) -> Option<&Record> {
        match self.plain().kind() {
            Kind::Record(record) => Some(record),
            _ => None,
        }
    }

    /// For the types that stand for what is not known.
    pub(crate) fn is_called(&self, wanted: &str) -> bool {
        matches!(self.kind(), Kind::Unknown(name) if name == wanted)
    }

    pub(crate) fn is_vector(&self) -> bool {
        matches!(self.plain().kind(), Kind::Array { is_vector: true, .. })
    }

    pub(crate) fn is_function(&self) -> bool {
        matches!(self.plain().kind(), Kind::Function { .. })
    }

    pub(crate) fn pointee(&self) -> Option<&Self> {
        match self.plain().kind() {
            Kind::Pointer { target, .. } => Some(target),
            _ => None,
        }
    }

    pub(crate) fn is_reference(&self) -> bool {
        matches!(self.plain().kind(), Kind::Pointer { sigil: "&" | "&&", .. })
    }

    pub(crate) fn elements(&self) -> Option<(&Self, Option<u64>)> {
        match self.plain().kind() {
            Kind::Array { element, length, .. } => Some((element, *length)),
            _ => None,
        }
    }

    pub(crate) fn pointer_to(&self) -> Self {
        Self::new(Kind::pointer(self.clone(), "*", None), self.0.1)
    }

    pub(crate) fn address_class(&self) -> Option<u64> {
        match self.plain().kind() {
            Kind::Pointer { class, .. } => *class,
            _ => None,
        }
    }

    pub(crate) fn vector_of(&self, length: u64) -> Self {
        let kind = Kind::Array { element: self.clone(), length: Some(length), is_vector: true };
        Self::new(kind, self.0.1)
    }

    pub(crate) fn array_of(&self, length: Option<u64>) -> Self {
        Self::new(Kind::Array { element: self.clone(), length, is_vector: false }, self.0.1)
    }

    /// How many types it is made from, one within the other.
    pub(crate) fn depth(&self) -> usize {
        match self.kind() {
            Kind::Pointer { target, .. }
            | Kind::Qualified { target, .. }
            | Kind::Array { element: target, .. } => target.depth() + 1,
            _ => 0,
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
