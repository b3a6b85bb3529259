//! Looking at JSON records.

use serde_json::Value;

pub fn of_type<'a>(records: &'a [Value], kind: &str) -> Vec<&'a Value> {
    records.iter().filter(|record| record["type"] == kind).collect()
}

/// A launch as `api kernel grid block shared stream`, the way the test programs announce theirs.
pub fn summary(launch: &Value) -> String {
    let fields = ["api", "kernel", "grid", "block", "shared_bytes", "stream"];
    fields.map(|field| launch[field].to_string().replace('"', "")).join(" ")
}
