//! A kernel's parameters: where they are, what they hold, and the code images that say so.

mod element;
mod image;
mod spelling;
mod value;

pub use element::{Element, ElementError};
pub use image::{ImageError, ImageFormat};
pub use value::{Number, Value, exact::ExactValue};

/// One parameter of a kernel. Each source knows only a part of this.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    pub name: Option<String>,
    pub type_name: Option<String>,
    /// Where it is in the packed buffer of all parameters.
    pub offset: Option<u32>,
    pub size: Option<u32>,
    pub kind: ValueKind,
}

/// How to read a parameter's bytes. An integer is as wide as the parameter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueKind {
    /// A structure, or a type that nothing has told.
    #[default]
    Unknown,
    Pointer,
    Signed,
    Unsigned,
    Bool,
    F16,
    BF16,
    F32,
    F64,
    Vector {
        lane: &'static ValueKind,
        lane_size: u8,
        lanes: u8,
    },
}

impl Parameter {
    /// A parameter of which only the place is known.
    pub fn at(offset: u32, size: u32) -> Self {
        Self { offset: Some(offset), size: Some(size), ..Self::default() }
    }

    /// Size and kind from a type as C, C++ or their GPU dialects spell it.
    pub fn of_type(type_name: &str) -> Self {
        let (kind, size) = spelling::classify(type_name).unwrap_or_default();
        Self { type_name: Some(type_name.to_owned()), size, kind, ..Self::default() }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn sized(self, size: u32) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Bytes that do not fit the type are shown as bytes.
    pub fn value(&self, bytes: &[u8]) -> Value {
        match self.size {
            Some(size) if size as usize != bytes.len() => Value::bytes(bytes),
            _ => Value::read(self.kind, bytes),
        }
    }
}
