//! All of a runtime beyond its launches, described as data like the [`Backend`] itself.

mod function;
mod graph;
mod group;
mod setting;

pub use self::{function::*, graph::*, group::*, setting::Setting};
use crate::{
    backend::{Backend, Field, HandleType},
    parameter::ImageFormat,
};

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Api {
    pub backend: &'static Backend,
    pub functions: &'static [&'static [Function]],
    /// The backend's unloading functions that unload only the module in their first argument.
    pub module_unloads: &'static [&'static str],
    pub passing: &'static [Passing],
    pub parameters: &'static [ParameterQuery],
    pub images: Option<&'static dyn ImageFormat>,
    pub extent: Option<ExtentQuery>,
    pub graphs: Option<&'static Graphs>,
    /// Result codes with their names.
    pub errors: &'static [(i32, &'static str)],
    /// The name of result 0.
    pub success: Option<&'static str>,
    /// What `--device-debug` puts into a command's environment.
    pub debug_settings: &'static [Setting],
    /// The waits that last until all streams are done.
    pub device_syncs: &'static [&'static str],
    pub faults: Option<FaultTracepoint>,
}

/// Where a kernel driver reports the faults of its devices. The last three name its fields.
#[derive(Debug, Clone, Copy)]
pub struct FaultTracepoint {
    /// Below tracefs's `events`.
    pub event: &'static str,
    /// What the vendor calls the code.
    pub code_name: &'static str,
    pub code: &'static str,
    pub device: &'static str,
    pub message: &'static str,
}

impl Api {
    /// A runtime of which only the launches are known.
    pub const fn new(backend: &'static Backend) -> Self {
        Self {
            backend,
            functions: &[],
            module_unloads: &[],
            passing: &[],
            parameters: &[],
            images: None,
            extent: None,
            graphs: None,
            errors: &[],
            success: None,
            debug_settings: &[],
            device_syncs: &[],
            faults: None,
        }
    }

    /// Whether launching a handle of this type replays a graph.
    pub fn is_graph(&self, handle_type: &HandleType) -> bool {
        self.graphs.is_some_and(|graphs| std::ptr::eq(graphs.executable, handle_type))
    }

    pub fn error_name(&self, code: i32) -> Option<&'static str> {
        self.errors.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
    }
}

/// How launch functions get their kernel's arguments.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Passing {
    /// An array of pointers, one to each argument. If that is null, `extra` may be a list of tags
    /// and values, in which tag 1 has all arguments in one buffer.
    InCall { symbols: &'static [&'static str], array: Option<Field>, extra: Option<Field> },
    /// Earlier calls have set them on the handle.
    OnHandle { symbols: &'static [&'static str] },
}

impl Passing {
    pub fn symbols(&self) -> &'static [&'static str] {
        let (Self::InCall { symbols, .. } | Self::OnHandle { symbols }) = self;
        symbols
    }
}

/// How to ask a runtime about a kernel's parameters. In each, 0 is success.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum ParameterQuery {
    /// `int function(handle, size_t index, size_t *offset, size_t *size)`, which returns `end`
    /// past the last parameter.
    Layout { function: &'static str, end: i32 },
    /// `int count.0(handle, count.1, size, buffer, NULL)` gives a 32-bit count, and
    /// `int function(handle, index, query, size, buffer, NULL)` the texts.
    Info { count: (&'static str, u64), function: &'static str, type_name: u64, name: u64 },
}

/// How to ask a runtime about an allocation that is older than the tracer. In each, 0 is success.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum ExtentQuery {
    /// `int function(address *start, size_t *bytes, address)`.
    ByAddress(&'static str),
    /// `int function(handle, query, size, size_t *bytes, NULL)`.
    ByHandle { function: &'static str, query: u64 },
}

/// A table for `Api::errors`: a prefix, then each code with the rest of its name.
#[macro_export]
macro_rules! result_names {
    ($prefix:literal: $($code:literal $name:ident,)*) => {
        &[$(($code, concat!($prefix, stringify!($name)))),*]
    };
}
