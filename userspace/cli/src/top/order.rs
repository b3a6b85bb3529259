//! The order of rows.

use std::cmp::Ordering;

use super::rows::{Meter, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum SortKey {
    Rate,
    Count,
    Name,
    Pid,
}

#[derive(Clone, Copy)]
pub(super) struct Order {
    pub(super) key: SortKey,
    pub(super) reversed: bool,
}

/// A pid, a name and launches.
type Sortable<'a> = (u32, Option<&'a str>, &'a Meter);

impl Order {
    pub(super) fn is_descending(self) -> bool {
        matches!(self.key, SortKey::Rate | SortKey::Count) != self.reversed
    }

    pub(super) fn sort(self, snapshot: &mut Snapshot) {
        snapshot.kernels.sort_by(|a, b| {
            let [first, second] = [a, b].map(|row| (row.pid, row.subject.name(), &row.launches));
            self.compare(first, second).then(a.id.cmp(&b.id))
        });
        snapshot.processes.sort_by(|a, b| {
            let [first, second] = [a, b].map(|row| (row.pid, Some(&*row.process), &row.launches));
            self.compare(first, second)
        });
    }

    fn compare(self, a: Sortable<'_>, b: Sortable<'_>) -> Ordering {
        let (rate, count) = (b.2.rate.total_cmp(&a.2.rate), b.2.count.cmp(&a.2.count));
        let first = match self.key {
            SortKey::Rate => rate,
            SortKey::Count => count,
            SortKey::Name => {
                (a.1.is_none().cmp(&b.1.is_none())).then_with(|| as_read(a.1).cmp(as_read(b.1)))
            }
            SortKey::Pid => a.0.cmp(&b.0).then(rate),
        };
        let order = first.then(count).then(a.0.cmp(&b.0));
        if self.reversed { order.reverse() } else { order }
    }
}

/// A shortened name has no return type, so that must not decide its place.
fn as_read(name: Option<&str>) -> impl Iterator<Item = u8> {
    let name = name.unwrap_or_default().trim_start_matches("void ");
    name.bytes().map(|byte| byte.to_ascii_lowercase())
}
