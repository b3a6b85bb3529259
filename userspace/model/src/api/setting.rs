//! The environment that makes a runtime build kernels for debugging.

use std::{ffi::OsString, fmt};

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Setting {
    pub variable: &'static str,
    value: &'static str,
    is_appended: bool,
}

impl Setting {
    /// The user's own value wins.
    pub const fn unless_set(variable: &'static str, value: &'static str) -> Self {
        Self { variable, value, is_appended: false }
    }

    /// It follows the user's own value, after a space.
    pub const fn appended(variable: &'static str, value: &'static str) -> Self {
        Self { variable, value, is_appended: true }
    }

    pub fn applied_to(&self, own: Option<OsString>) -> OsString {
        match own {
            Some(mut own) if self.is_appended => {
                own.extend([" ", self.value].map(OsString::from));
                own
            }
            own => own.unwrap_or_else(|| self.value.into()),
        }
    }
}

/// As a shell takes it.
impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if self.value.contains(' ') { "'" } else { "" };
        write!(out, "{}={quote}{}{quote}", self.variable, self.value)
    }
}
