//! A map with a limit.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};

/// Rows keep their numbers. It takes at most `ROWS`, whose keys own at most `BYTES` together.
pub(crate) struct Table<K, V, const ROWS: usize, const BYTES: usize = { 16 << 20 }> {
    rows: IndexMap<K, V, RandomState>,
    bytes: usize,
}

impl<K, V, const ROWS: usize, const BYTES: usize> Default for Table<K, V, ROWS, BYTES> {
    fn default() -> Self {
        Self { rows: IndexMap::default(), bytes: 0 }
    }
}

impl<K: Hash + Eq, V, const ROWS: usize, const BYTES: usize> Table<K, V, ROWS, BYTES> {
    pub(crate) fn find(&self, key: &(impl Hash + Equivalent<K> + ?Sized)) -> Option<usize> {
        self.rows.get_index_of(key)
    }

    /// The number of the row for `key`, which is made if it is new and `bytes` more fit.
    pub(crate) fn number(
        &mut self,
        key: &(impl Hash + Equivalent<K> + ?Sized),
        bytes: usize,
        make: impl FnOnce() -> (K, V),
    ) -> Option<usize> {
        self.find(key).or_else(|| {
            (self.rows.len() < ROWS && self.bytes + bytes <= BYTES).then(|| {
                self.bytes += bytes;
                let (key, value) = make();
                self.rows.insert_full(key, value).0
            })
        })
    }

    pub(crate) fn key(&self, number: usize) -> &K {
        self.rows.get_index(number).expect("the table gave this number").0
    }

    pub(crate) fn value(&self, number: usize) -> &V {
        &self.rows[number]
    }

    pub(crate) fn value_mut(&mut self, number: usize) -> &mut V {
        &mut self.rows[number]
    }

    pub(crate) fn iter(&self) -> indexmap::map::Iter<'_, K, V> {
        self.rows.iter()
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn clear(&mut self) {
        self.rows.clear();
        self.bytes = 0;
    }
}

impl<K: Hash + Eq + Copy, V: Default, const ROWS: usize, const BYTES: usize>
    Table<K, V, ROWS, BYTES>
{
    pub(crate) fn number_of(&mut self, key: K) -> Option<usize> {
        self.number(&key, 0, || (key, V::default()))
    }
}

impl<V: Default, const ROWS: usize, const BYTES: usize> Table<Box<str>, V, ROWS, BYTES> {
    pub(crate) fn intern(&mut self, text: &str) -> Option<usize> {
        self.number(text, text.len(), || (text.into(), V::default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_limit_refuses_only_new_rows() {
        let mut table = Table::<Box<str>, (), 3, 6>::default();
        let numbers = ["ab", "too long", "c", "d", "e", "ab"].map(|text| table.intern(text));
        assert_eq!(numbers, [Some(0), None, Some(1), Some(2), None, Some(0)]);
    }
}
