//! Files for viewers that people already have.

mod flame_graph;
mod perfetto;
mod pprof;
mod profile;

use acctrace_model::text::Safe;

pub use self::{perfetto::Perfetto, profile::Profile};

/// Viewers print names to terminals and put them in XML, which has no place for these two either.
fn printable(name: &str) -> String {
    Safe(name).to_string().replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}
