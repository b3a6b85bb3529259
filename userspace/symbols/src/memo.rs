//! Answers that are kept, up to a limit.

use std::{collections::HashMap, hash::Hash, sync::Mutex};

use acctrace_model::sync::lock;

const MAX_ANSWERS: usize = 4096;

pub(crate) struct Memo<K, V>(Mutex<HashMap<K, V, foldhash::fast::RandomState>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// Other threads are not held up while `work_out` runs.
    pub(crate) fn get(&self, key: K, work_out: impl FnOnce() -> V) -> V {
        if let Some(answer) = lock(&self.0).get(&key) {
            return answer.clone();
        }
        let answer = work_out();
        let mut answers = lock(&self.0);
        if answers.len() >= MAX_ANSWERS {
            answers.clear();
        }
        answers.insert(key, answer.clone());
        answer
    }
}
