//! The host stack of a launch.

use serde::Serialize;

use crate::target::Backtrace;

/// Written once, before the first launch that names its `id`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stack {
    pub id: u64,
    /// The innermost frame comes first.
    #[serde(flatten)]
    pub backtrace: Backtrace,
}

impl Stack {
    pub fn new(id: u64, backtrace: Backtrace) -> Self {
        Self { id, backtrace }
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Stack {}
