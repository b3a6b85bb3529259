//! The variables of a stopped program in C, C++ or Rust, and expressions over them.
//!
//! An [`Expression`] is parsed once. A [`Scope`] evaluates it in one frame, and shows the [`Value`].

mod check;
mod device;
mod dwarf;
mod error;
mod evaluate;
mod float;
mod globals;
mod history;
mod lanes;
mod library;
mod linking;
mod members;
mod number;
mod parts;
mod registers;
mod returned;
mod returned_rust;
mod scope;
mod show;
mod span;
mod storage;
mod summary;
mod syntax;
mod thread_local;
mod transfer;
mod types;
mod value;
mod variables;
mod vector;

pub use check::{check_names_at, check_names_with};
pub use device::Buffers;
pub use error::ValueError;
pub use history::History;
pub use parts::{Part, Parts};
pub use scope::Scope;
pub use show::Format;
pub use span::{Span, Start};
pub use summary::{Bin, Occurrences, Quantity, Statistics, Summary, decode};
pub use syntax::Expression;
pub use types::Type;
pub use value::Value;
pub use variables::Variable;
