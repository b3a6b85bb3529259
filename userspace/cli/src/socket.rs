//! Where the daemon listens.

use std::{
    env,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use acctrace_agent::daemon::{Client, ClientError};

use crate::{arguments::UsageError, printer::status};

const USUAL: &str = "/run/acctrace/socket";
pub(crate) const NONE: &str = "none";

static CHOSEN: OnceLock<PathBuf> = OnceLock::new();

pub(crate) fn choose(option: Option<PathBuf>) {
    let variable = || env::var_os("ACCTRACE_SOCKET").filter(|it| !it.is_empty()).map(PathBuf::from);
    option.or_else(variable).map(|path| CHOSEN.set(path));
}

pub(crate) fn path() -> Result<&'static Path, UsageError> {
    match CHOSEN.get() {
        Some(path) if path == NONE => {
            Err(UsageError("this needs a socket other than 'none'".into()))
        }
        chosen => Ok(chosen.map_or(USUAL.as_ref(), |path| path)),
    }
}

/// For a command that can do without one.
pub(crate) fn daemon_if_any() -> Option<Client> {
    let warn = |error: &ClientError| {
        if CHOSEN.get().is_some() || !matches!(error, ClientError::Absent(_)) {
            status!("warning: {error}. acctrace goes on without it");
        }
    };
    Client::connect(path().ok()?).inspect_err(warn).ok()
}
