//! Totals for each function that allocates, frees, copies or waits.

use std::{cmp::Reverse, collections::BTreeMap};

use indexmap::Equivalent;
use serde::Serialize;

use crate::{event::Operation, table::Table};

const MAX_ERROR_NAMES: usize = 32;
const MAX_ERROR_NAME_BYTES: usize = 128;
const ORDER: [&str; 4] = ["alloc", "free", "copy", "sync"];

/// The kind, the function, and the direction or nothing.
#[derive(Hash)]
struct Key<'a>([&'a str; 3]);

impl Equivalent<[Box<str>; 3]> for Key<'_> {
    fn equivalent(&self, key: &[Box<str>; 3]) -> bool {
        self.0 == key.each_ref().map(|part| &**part)
    }
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Totals {
    pub(super) calls: u64,
    pub(super) captured: u64,
    pub(super) unfinished: u64,
    /// Of the calls that did not fail.
    pub(super) bytes: Option<u64>,
    pub(super) total_duration_ns: Option<u64>,
    pub(super) max_duration_ns: Option<u64>,
    pub(super) errors: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct OperationSummary<'a> {
    pub(super) operation: &'a str,
    pub(super) api: &'a str,
    pub(super) direction: Option<&'a str>,
    #[serde(flatten)]
    pub(super) totals: &'a Totals,
}

#[derive(Default)]
pub(super) struct Operations {
    rows: Table<[Box<str>; 3], Totals, 1024, { 1 << 20 }>,
    pub(super) unlisted: u64,
}

impl Operations {
    pub(super) fn add(&mut self, operation: &Operation<'_>) {
        let Operation { kind, api, direction, .. } = operation;
        let parts = [&**kind, &**api, direction.as_deref().unwrap_or_default()];
        let bytes = parts.iter().map(|part| part.len()).sum();
        match self.rows.number(&Key(parts), bytes, || (parts.map(Box::from), Totals::default())) {
            Some(number) => self.rows.value_mut(number).add(operation),
            None => self.unlisted += 1,
        }
    }

    /// By kind, and then the most time first.
    pub(super) fn list(&self) -> Vec<OperationSummary<'_>> {
        let mut list: Vec<_> = (self.rows.iter())
            .map(|([operation, api, direction], totals)| {
                let direction = Some(&**direction).filter(|text| !text.is_empty());
                OperationSummary { operation, api, direction, totals }
            })
            .collect();
        list.sort_by_key(|each| {
            let kind = ORDER.iter().position(|kind| *kind == each.operation);
            (kind, Reverse(each.totals.total_duration_ns))
        });
        list
    }
}

impl Totals {
    fn add(&mut self, operation: &Operation<'_>) {
        let failure = operation.failure();
        if let Some(name) = &failure {
            self.add_error(name);
        }
        if operation.captured {
            self.captured += 1;
            return;
        }
        let increase = |total: &mut Option<u64>, more: Option<u64>| {
            *total = more.map(|more| more.saturating_add(total.unwrap_or(0))).or(*total);
        };
        self.calls += 1;
        self.unfinished += u64::from(operation.unfinished);
        increase(
            &mut self.bytes,
            operation.bytes.map(|all| if failure.is_some() { 0 } else { all }),
        );
        increase(&mut self.total_duration_ns, operation.duration_ns);
        self.max_duration_ns = self.max_duration_ns.max(operation.duration_ns);
    }

    fn add_error(&mut self, name: &str) {
        if let Some(count) = self.errors.get_mut(name) {
            *count += 1;
            return;
        }
        let fits = self.errors.len() < MAX_ERROR_NAMES && name.len() <= MAX_ERROR_NAME_BYTES;
        *self.errors.entry(if fits { name } else { "other errors" }.into()).or_default() += 1;
    }
}
