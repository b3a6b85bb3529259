//! The values that were printed, and convenience variables.

use std::collections::{HashMap, VecDeque};

use crate::{
    Type, Value,
    error::{Result, invalid},
};

/// Of values and of variables. Each has at most a mebibyte.
const MAX_KEPT: usize = 1000;
const MAX_KEPT_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Default)]
pub struct History {
    values: VecDeque<Value>,
    forgotten: usize,
    variables: HashMap<String, Value>,
}

impl History {
    /// Returns the `N` of `$N`, which starts at 1.
    pub fn record(&mut self, value: Value) -> usize {
        self.values.push_back(value.detached());
        while self.values.len() > MAX_KEPT
            || size(self.values.iter()) > MAX_KEPT_BYTES && self.values.len() > 1
        {
            self.values.pop_front();
            self.forgotten += 1;
        }
        self.forgotten + self.values.len()
    }

    /// Whether `$name` is one of `$`, `$$`, `$$N` and `$N`.
    pub(crate) fn is_numbered(name: &str) -> bool {
        name.strip_prefix('$').unwrap_or(name).chars().all(|digit| digit.is_ascii_digit())
    }

    /// What has not been set is void.
    pub(crate) fn get(&self, name: &str) -> Result<Value> {
        let void = || Value::of_bytes(Type::void(), Vec::new());
        if !Self::is_numbered(name) {
            return Ok(self.variables.get(name).cloned().unwrap_or_else(void));
        }
        let last = self.forgotten + self.values.len();
        let number = match name.strip_prefix('$') {
            _ if last == 0 && matches!(name, "" | "$") => return Ok(void()),
            Some("") => last.checked_sub(1),
            Some(back) => back.parse().ok().and_then(|back| last.checked_sub(back)),
            None if matches!(name, "" | "0") => Some(last),
            None => name.parse().ok(),
        };
        let found =
            number.and_then(|number| self.values.get(number.checked_sub(self.forgotten + 1)?));
        found.cloned().ok_or_else(|| invalid(format!("the history has no value ${name}")))
    }

    pub(crate) fn set(&mut self, name: &str, value: Value) -> Result<()> {
        if Self::is_numbered(name) {
            return Err(invalid("a value of the history cannot be changed"));
        }
        let is_full =
            self.variables.len() >= MAX_KEPT || size(self.variables.values()) > MAX_KEPT_BYTES;
        if is_full && !self.variables.contains_key(name) {
            return Err(invalid("there are too many convenience variables; reuse one"));
        }
        self.variables.insert(name.into(), value.detached());
        Ok(())
    }
}

fn size<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    values.filter_map(Value::contents).map(<[u8]>::len).sum()
}
