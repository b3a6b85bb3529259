//! What the harnesses of the simulated GPUs share. See `stand-ins/gpu`.

use std::fs;

use crate::Workshop;

/// Names and contents, built once. Each test writes its own copies, which no other has probes in.
pub(crate) type Files = Vec<(&'static str, Vec<u8>)>;

impl Workshop {
    pub(crate) fn contents(&self, names: &[&'static str]) -> Files {
        names.iter().map(|name| (*name, fs::read(self.path(name)).unwrap())).collect()
    }

    pub(crate) fn install(&self, files: &Files) {
        files.iter().for_each(|(name, bytes)| fs::write(self.path(name), bytes).unwrap());
    }

    pub(crate) fn notes(&self) -> String {
        fs::read_to_string(self.path("notes")).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn assert_no_violation(&self) {
        let notes = self.notes();
        assert!(notes.lines().all(|line| line.starts_with("event: ")), "{notes}");
    }
}
