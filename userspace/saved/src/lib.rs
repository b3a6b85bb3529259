//! Processes in files: snapshots and ELF cores, read and written.

mod about;
mod capture;
mod core_file;
mod destination;
mod dump;
mod elf;
mod error;
mod files;
mod format;
mod library;
mod memory;
mod open;
mod search;
mod snapshot;
mod staged;
mod sudo;
mod sys;
mod thread;

pub use about::{About, FatalSignal};
pub use capture::Capture;
pub use core_file::Core;
pub use destination::{Destination, Pending, Written};
pub use dump::write_core;
pub use error::SavedError;
pub use open::{Opened, open};
pub use search::OpenOptions;
pub use snapshot::write_snapshot;
pub use staged::Staged;
pub use sudo::invoking_user;
