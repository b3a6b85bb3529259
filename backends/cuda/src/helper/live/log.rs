//! The log of all dealings with the driver, as JSON Lines, for a user who has asked for it.

use std::{
    fs::{File, OpenOptions},
    io::Write as _,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use acctrace_helper::{Given, Outcome};
use serde_json::{Value, json};

const MAX_LOG_BYTES: usize = 64 << 20;
const MAX_VALUE_BYTES: usize = 4096;

static LOG: OnceLock<(File, Instant)> = OnceLock::new();
static WRITTEN: AtomicUsize = AtomicUsize::new(0);

pub(super) fn open() -> Outcome<()> {
    let Some(path) = Given::get().log.as_ref().filter(|_| LOG.get().is_none()) else {
        return Ok(());
    };
    let file = OpenOptions::new().append(true).create(true).open(path).map_err(|error| {
        format!(
            "cannot write {}: {error}; set ACCTRACE_HELPER_LOG to a path that the process can write",
            path.display()
        )
    })?;
    LOG.get_or_init(|| (file, Instant::now()));
    Ok(())
}

/// `fields` gives an object.
pub(super) fn write(kind: &str, fields: impl FnOnce() -> Value) {
    let Some((file, started)) = LOG.get() else { return };
    if WRITTEN.load(Ordering::Relaxed) >= MAX_LOG_BYTES {
        return;
    }
    let mut record = fields();
    (record["type"], record["t"]) = (kind.into(), started.elapsed().as_secs_f64().into());
    let mut line = format!("{record}\n");
    if WRITTEN.fetch_add(line.len(), Ordering::Relaxed) + line.len() >= MAX_LOG_BYTES {
        line += "{\"type\":\"full\"}\n";
    }
    let _ = (&*file).write_all(line.as_bytes());
}

/// Without the zeros at the end.
pub(super) fn bytes(all: &[u8]) -> Value {
    let shown = &all[..all.len().min(MAX_VALUE_BYTES)];
    let end = shown.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    let hex: String = shown[..end].iter().map(|byte| format!("{byte:02x}")).collect();
    json!({ "bytes": all.len(), "hex": hex })
}
