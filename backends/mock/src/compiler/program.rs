//! What the compiler makes.

use std::{fmt, ops::Range};

use crate::isa::{Instruction, Space};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Base {
    Void,
    Int,
    Float,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Scalar,
    Pointer,
    Array(u32),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Type {
    pub(crate) base: Base,
    /// It qualifies `base`.
    pub(crate) is_const: bool,
    pub(crate) shape: Shape,
}

impl Type {
    pub(crate) const INT: Self = Self { base: Base::Int, is_const: false, shape: Shape::Scalar };
    pub(crate) const FLOAT: Self = Self { base: Base::Float, ..Self::INT };

    pub(crate) fn bytes(self) -> u32 {
        match self.shape {
            Shape::Scalar => 4,
            Shape::Pointer => 8,
            Shape::Array(length) => 4 * length,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let qualifier = if self.is_const { "const " } else { "" };
        let star = if self.shape == Shape::Scalar { "" } else { " *" };
        write!(out, "{qualifier}{}{star}", format!("{:?}", self.base).to_lowercase())
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Home {
    Register(u8),
    Memory(Space, u32),
}

#[derive(Debug, Clone)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) line: u32,
    pub(crate) ty: Type,
    pub(crate) home: Home,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Scope {
    /// Indexes of `Program::code`.
    pub(crate) code: Range<usize>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) inner: Vec<Scope>,
}

/// There is no recursion, so a function's registers and local memory are fixed: they lie above
/// those of all the functions that it can call.
#[derive(Debug, Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) line: u32,
    pub(crate) is_kernel: bool,
    pub(crate) result: Type,
    /// Its first variables are the parameters.
    pub(crate) scope: Scope,
    pub(crate) parameter_count: usize,
    /// The register with the return address.
    pub(crate) link: u8,
    pub(crate) registers_end: u8,
    /// Also its canonical frame address, in the local space.
    pub(crate) local_end: u32,
    pub(crate) shared_bytes: u32,
}

impl Function {
    pub(crate) fn parameters(&self) -> &[Variable] {
        &self.scope.variables[..self.parameter_count]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub(crate) path: String,
    pub(crate) code: Vec<Instruction>,
    /// Each statement's first instruction, and its line.
    pub(crate) statements: Vec<(usize, u32)>,
    pub(crate) functions: Vec<Function>,
    pub(crate) constant_arrays: Vec<Variable>,
    pub(crate) constant_memory: Vec<u8>,
    /// The ELF code object.
    pub(crate) image: Vec<u8>,
}
