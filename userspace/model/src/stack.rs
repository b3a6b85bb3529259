//! The host stack of a launch.

use std::sync::LazyLock;

use serde::{Serialize, Serializer, ser::SerializeStruct as _};

use crate::target::Backtrace;

/// Written once, before the first launch that names its `id`.
#[derive(Debug)]
pub struct Stack {
    pub id: u64,
    backtrace: LazyLock<Backtrace, Box<dyn FnOnce() -> Backtrace + Send>>,
}

impl Stack {
    /// Reading debug information can take seconds, so `frames` runs only when they are shown.
    pub fn new(id: u64, frames: impl FnOnce() -> Backtrace + Send + 'static) -> Self {
        Self { id, backtrace: LazyLock::new(Box::new(frames)) }
    }

    /// The innermost frame comes first.
    pub fn backtrace(&self) -> &Backtrace {
        &self.backtrace
    }
}

impl Serialize for Stack {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Stack", 3)?;
        record.serialize_field("id", &self.id)?;
        record.serialize_field("frames", &self.backtrace.frames)?;
        record.serialize_field("incomplete", &self.backtrace.incomplete)?;
        record.end()
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Stack {}
