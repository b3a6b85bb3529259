//! Back ends from outside acctrace. docs/plugins.md is the contract.

mod error;
mod folder;
mod manifest;
mod trust;

use std::path::PathBuf;

use acctrace_model::api::Api;

pub use self::{
    error::{Cause, ManifestError, PathError, Refusal},
    folder::Plugins,
    trust::{Trust, Trusted},
};

#[derive(Debug)]
#[non_exhaustive]
pub struct Plugin {
    pub api: &'static Api,
    pub manifest: PathBuf,
    /// It is checked when it is started, so a plugin traces without it.
    pub helper: Option<PathBuf>,
    pub is_mock: bool,
}
