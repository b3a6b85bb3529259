//! Fetches debug information from debuginfod. No process may be held meanwhile.

use std::{ops::ControlFlow, path::PathBuf};

use acctrace_model::text::{Safe, safe_path};
use acctrace_symbols::AddressSpace;

use crate::{printer::status, signals};

pub(crate) fn fetch(space: &AddressSpace) {
    let mut announced = PathBuf::new();
    let report = space.fetch_debug_files(|progress| {
        if progress.bytes > 0 && announced != progress.module {
            announced = progress.module.into();
            let size =
                progress.total_bytes.map(|bytes| format!(" ({})", indicatif::HumanBytes(bytes)));
            status!(
                "fetching the debug information of {}{}",
                safe_path(&announced),
                size.unwrap_or_default()
            );
        }
        if signals::was_asked_to_end() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let mut reasons: Vec<_> = report.failed.iter().map(|(_, error)| error.to_string()).collect();
    reasons.dedup();
    reasons.iter().for_each(|reason| status!("warning: debuginfod: {}", Safe(reason)));
}
