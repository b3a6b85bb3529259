//! Lends the daemon's probes to a command, its guest.
//!
//! A guest gets the ring's entries for its processes, and keeps a ledger of its own. So it reads
//! and stops those processes with its own rights, and the daemon does neither for it.

mod guests;
mod probes;
mod serving;
mod uplink;
mod wire;

use std::hash::{DefaultHasher, Hash as _, Hasher as _};

use acctrace_model::api::Api;
use serde::{Deserialize, Serialize};

pub(crate) use self::{guests::Guests, uplink::Uplink, wire::daemons_name};
pub use self::{
    probes::SharedProbes,
    serving::{Guest, Invitation},
    wire::rewrite_frame,
};
use crate::{Mode, Settings, sites::Sites};

/// What a guest may do to the threads of its processes. The strongest claim gets them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Claim {
    Listen,
    /// They wait at a handle's first launch.
    Name,
    /// They wait at each match too.
    Break,
}

impl From<Mode> for Claim {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::RecordUnnamed => Self::Listen,
            Mode::Record { .. } => Self::Name,
            Mode::Break => Self::Break,
        }
    }
}

/// Equal where two programs mean the same by an entry of the ring.
pub fn build_fingerprint(apis: &[&'static Api]) -> String {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), wire::REVISION, crate::program::OBJECT).hash(&mut hasher);
    let sites = Sites::new(apis, &Settings::of_daemon().selection);
    sites.iter().for_each(|(_, site)| site.symbol.hash(&mut hasher));
    format!("{:016x}", hasher.finish())
}
