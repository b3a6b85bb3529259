//! Functions that make handles, move memory or wait.

use super::{GraphEffect, Group};
use crate::{backend::HandleType, operation::Direction};

/// Exported functions that share a signature and an effect.
///
/// Arguments are numbered by the 8-byte slots of the C ABI. Unless its `output` is `Returned`, a
/// function returns a result code, of which 0 is success.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Function {
    pub symbols: &'static [&'static str],
    pub effect: Effect,
    pub input: Input,
    pub output: Output,
    pub stream: Option<u8>,
}

impl Function {
    pub const fn new(effect: Effect, symbols: &'static [&'static str]) -> Self {
        Self { symbols, effect, input: Input::None, output: Output::None, stream: None }
    }

    pub const fn copy(direction: Way, bytes: &'static [Value], symbols: &'static [&str]) -> Self {
        Self::new(Effect::Copy { direction, bytes }, symbols)
    }

    pub const fn graph(effect: GraphEffect, symbols: &'static [&str]) -> Self {
        Self::new(Effect::Graph(effect), symbols)
    }

    pub const fn without_result(self) -> Self {
        Self { output: Output::Void, ..self }
    }

    pub const fn reading(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Its output goes behind the pointer in that argument.
    pub const fn storing(self, pointer: u8) -> Self {
        Self { output: Output::Stored(pointer), ..self }
    }

    /// It returns its output, and may store a result code behind that argument.
    pub const fn returning(self, code: Option<u8>) -> Self {
        Self { output: Output::Returned { code }, ..self }
    }

    pub const fn on_stream(self, stream: u8) -> Self {
        Self { stream: Some(stream), ..self }
    }
}

/// Memory behind a pointer argument that is copied at the call.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Input {
    None,
    Text(u8),
    Struct {
        pointer: u8,
        bytes: u16,
    },
    /// Another argument has the length.
    Sized {
        pointer: u8,
        length: u8,
    },
}

impl Input {
    pub const fn at(pointer: u8, bytes: u16) -> Self {
        Self::Struct { pointer, bytes }
    }
}

/// The handle or address that a function makes.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Output {
    None,
    /// Not even a result code.
    Void,
    Stored(u8),
    /// Null means failure.
    Returned {
        code: Option<u8>,
    },
}

/// One integer of a call.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Value {
    Argument(u8),
    /// At that offset in the function's `Input`.
    Input(u16),
}

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Effect {
    /// The output is a kernel of that module, named by the input.
    Create {
        handle_type: &'static HandleType,
        module: Option<u8>,
    },
    /// That argument stands for a kernel of that module from now on, named by the input.
    Register {
        handle_type: &'static HandleType,
        handle: u8,
        module: u8,
    },
    /// The output is another handle for the kernel in that argument.
    Derive {
        handle_type: &'static HandleType,
        from: u8,
        from_type: &'static HandleType,
    },
    /// The output is a module, made from the image at that argument, or else from the file that
    /// the input names.
    LoadModule {
        image: Option<u8>,
    },
    /// The kernel is the first argument and the index the second. The value is the input, or else
    /// the third argument itself.
    SetArgument {
        handle_type: &'static HandleType,
    },
    /// The size is the product of `bytes`. The address is the output, or else the first argument.
    Allocate {
        bytes: &'static [Value],
    },
    /// Takes a reference to the allocation in the first argument.
    Retain,
    /// Drops a reference to the allocation in that argument.
    Free {
        address: u8,
    },
    Copy {
        direction: Way,
        bytes: &'static [Value],
    },
    Sync,
    Graph(GraphEffect),
}

/// How a copy says which way it goes.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Way {
    Unstated,
    Fixed(Direction),
    /// That argument is an index into `Direction`'s variants; any other value leaves it open.
    Kind(u8),
}

impl Way {
    pub const UP: Self = Self::Fixed(Direction::HostToDevice);
    pub const DOWN: Self = Self::Fixed(Direction::DeviceToHost);
    pub const ACROSS: Self = Self::Fixed(Direction::DeviceToDevice);
}

impl Effect {
    pub fn group(&self) -> Group {
        match self {
            Self::Create { .. }
            | Self::Register { .. }
            | Self::Derive { .. }
            | Self::LoadModule { .. } => Group::Names,
            Self::SetArgument { .. } => Group::Arguments,
            Self::Allocate { .. } | Self::Retain | Self::Free { .. } => Group::Memory,
            Self::Copy { .. } => Group::Copies,
            Self::Sync => Group::Syncs,
            Self::Graph(_) => Group::Graphs,
        }
    }
}
