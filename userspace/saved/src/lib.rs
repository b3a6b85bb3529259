//! Processes in files: snapshots and ELF cores, read and written.

mod about;
mod core_file;
mod elf;
mod error;
mod files;
mod library;
mod search;
mod thread;

pub use about::{About, FatalSignal};
pub use core_file::Core;
pub use error::SavedError;
pub use search::OpenOptions;
