//! Puts lanes or warps that are alike into few rows.

use std::{collections::HashMap, hash::Hash};

/// More ranges than this are gathered by what they have in common, gaps and all.
const MAX_RANGES: usize = 64;

/// `count` things between two numbers, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span<K> {
    pub(crate) key: K,
    pub(crate) first: u64,
    pub(crate) last: u64,
    pub(crate) count: u64,
}

impl<K> Span<K> {
    pub(crate) fn has_gaps(&self) -> bool {
        self.last.wrapping_sub(self.first) >= self.count
    }
}

/// `None` if that leaves too many. The spans are in order, and have no gaps.
pub(crate) fn joined<K: Eq>(spans: impl Iterator<Item = Span<K>>) -> Option<Vec<Span<K>>> {
    let mut rows: Vec<Span<K>> = Vec::new();
    for span in spans {
        match rows.last_mut() {
            Some(row) if row.key == span.key && row.last.wrapping_add(1) == span.first => {
                (row.last, row.count) = (span.last, row.count + span.count)
            }
            _ => rows.push(span),
        }
        (rows.len() <= MAX_RANGES).then_some(())?;
    }
    Some(rows)
}

/// One row for each key, in the order of their first appearance.
pub(crate) fn gathered<K: Eq + Hash + Copy>(spans: impl Iterator<Item = Span<K>>) -> Vec<Span<K>> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for span in spans {
        let place = *places.entry(span.key).or_insert_with(|| {
            rows.push(Span { count: 0, ..span });
            rows.len() - 1
        });
        let row = &mut rows[place];
        (row.first, row.last) = (row.first.min(span.first), row.last.max(span.last));
        row.count += span.count;
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(key: impl Fn(u64) -> u64) -> impl Iterator<Item = Span<u64>> {
        (0..1000).map(move |at| Span { key: key(at), first: at, last: at, count: 1 })
    }

    #[test]
    fn neighbours_are_joined_and_a_pattern_is_gathered() {
        let halves = joined(spans(|at| at / 600)).unwrap();
        assert_eq!(halves[1], Span { key: 1, first: 600, last: 999, count: 400 });
        assert!(!halves[1].has_gaps());
        assert_eq!(joined(spans(|_| 0).filter(|span| span.first != 5)).unwrap().len(), 2);
        assert_eq!(joined(spans(|at| at % 2)), None);
        let odd = gathered(spans(|at| at % 2))[1];
        assert_eq!(odd, Span { key: 1, first: 1, last: 999, count: 500 });
        assert!(odd.has_gaps());
    }
}
