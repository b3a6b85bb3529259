//! Entries of a file can share their tables and names, so its size does not limit a search's work.

use std::time::{Duration, Instant};

const MAX_SEARCH_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn has_passed(self) -> bool {
        self.0.elapsed() > MAX_SEARCH_TIME
    }
}

pub(crate) fn in_time<T>(items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let deadline = Deadline::start();
    items.take_while(move |_| !deadline.has_passed())
}
