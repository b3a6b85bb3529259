//! Summaries and exports of traces, live or saved. docs/report.md is the manual.
//!
//! A [`Reader`] turns a saved trace into [`Event`]s, and each [`Sink`] takes them as they come.
//! No table grows past a limit, and what does not fit is counted.

mod event;
mod export;
mod live;
mod read;
mod source;
mod summary;
mod table;

pub use event::{Event, Sink};
pub use export::{Perfetto, Profile};
pub use read::{ReadError, Reader, Remarks};
pub use summary::{Summary, SummaryRecord};
