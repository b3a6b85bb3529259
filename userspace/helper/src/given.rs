//! What acctrace gives a built-in helper when it starts it.

use std::{fs::File, path::PathBuf, sync::OnceLock};

use crate::Relay;

static GIVEN: OnceLock<Given> = OnceLock::new();

#[derive(Debug, Default)]
pub struct Given {
    /// The process's /proc/PID/mem, which a helper may lack the right to open. Unlike `Host` it
    /// works at any time, and after acctrace has gone.
    pub memory: Option<File>,
    /// Where the user wants a log of the calls to the vendor's library.
    pub log: Option<PathBuf>,
    pub relay: Option<Relay>,
}

impl Given {
    /// Before `serve`.
    pub fn install(self) {
        let _ = GIVEN.set(self);
    }

    pub fn get() -> &'static Self {
        GIVEN.get_or_init(Self::default)
    }
}
