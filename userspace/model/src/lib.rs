//! What every part of acctrace agrees on: events, the JSON format, patterns, and the interfaces
//! to back ends and targets. No I/O happens here.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!(
    "this processor or system is not supported yet: acctrace runs only on Linux for x86-64"
);

pub mod api;
pub mod argument;
pub mod backend;
pub mod condition;
pub mod demo;
mod family;
pub mod gate;
pub mod graph;
pub mod history;
pub mod kernel;
pub mod launch;
pub mod name;
pub mod naming;
pub mod operation;
pub mod origin;
pub mod parameter;
pub mod pattern;
pub mod record;
pub mod relay;
pub mod selection;
pub mod stack;
pub mod sync;
pub mod target;
pub mod text;
