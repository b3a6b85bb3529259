//! Reads reports and histories back: JSON Lines, and what jq has made of them.

use std::{fs::File, io::Read as _, iter, path::Path};

use acctrace_model::history::HISTORY_VERSION;
use serde::Deserialize;
use serde_json::{Deserializer, value::RawValue};

use super::report::{Report, VERSION};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// These two bound the memory: `{},` becomes a whole thread. Real values take over 8 bytes each.
const MAX_VALUES: usize = 32 << 20;
const MAX_REPORTS: usize = 1 << 17;
const CURE: &str =
    "give a pid, or what 'acctrace why --json' has written; 'acctrace open' reads snapshots";

#[derive(Deserialize)]
struct Label {
    #[serde(rename = "type")]
    kind: String,
    version: Option<serde_json::Number>,
}

/// An array's elements, or else the value itself.
fn records_in(value: &RawValue) -> impl Iterator<Item = &str> {
    let mut rest = value.get().strip_prefix('[').unwrap_or(value.get());
    iter::from_fn(move || {
        let mut values = Deserializer::from_str(rest).into_iter::<&RawValue>();
        let record = values.next()?.ok()?.get();
        rest = rest[values.byte_offset()..].trim_start().strip_prefix(',').unwrap_or("");
        Some(record)
    })
}

/// Other records are passed over.
pub(super) fn read(path: &Path) -> Result<Vec<Report>, String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let too_large =
        |limit| format!("{name} has more than {limit}; keep only the reports that matter");
    let read = File::open(path).and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read {name}: {error}; {CURE}"))? as u64 > MAX_FILE_BYTES
    {
        return Err(too_large("256 MiB"));
    } else if bytes.iter().filter(|byte| matches!(byte, b',' | b'{')).count() > MAX_VALUES {
        return Err(too_large("33 million values"));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let damaged = |error| format!("{name} is damaged or no report: {error}; {CURE}");
    let mut reports = Vec::new();
    for value in Deserializer::from_slice(bytes).into_iter::<&RawValue>() {
        for record in records_in(value.map_err(damaged)?) {
            let Ok(Label { kind, version }) = serde_json::from_str(record) else { continue };
            let (known, read): (_, fn(&str) -> _) = match &*kind {
                "why" => (VERSION, |it| serde_json::from_str(it)),
                "history" => {
                    (HISTORY_VERSION, |it| serde_json::from_str(it).map(Report::of_history))
                }
                _ => continue,
            };
            if version.and_then(|it| it.as_u64()) > Some(known.into()) {
                return Err(format!("{name} is of a later format; upgrade acctrace"));
            } else if reports.len() == MAX_REPORTS {
                return Err(too_large("131,072 reports"));
            }
            reports.push(read(record).map_err(damaged)?);
        }
    }
    if reports.is_empty() { Err(format!("{name} has no report; {CURE}")) } else { Ok(reports) }
}
