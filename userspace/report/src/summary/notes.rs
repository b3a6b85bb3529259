//! What a reader must know before trusting the counts.

use acctrace_model::text::{Safe, grouped};

use super::{Overview, units::grouped_count};

const LATE_PROCESSES_SHOWN: usize = 3;

pub(super) fn notes(overview: &Overview<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    for (cause, &count) in &overview.lost {
        let cause = cause.replace('_', " ");
        notes.push(format!(
            "{} lost ({})",
            grouped_count(count, "record was", "records were"),
            Safe(&cause)
        ));
    }
    if !overview.late.is_empty() {
        let mut shown: Vec<_> = (overview.late.iter().take(LATE_PROCESSES_SHOWN))
            .map(|late| format!("{} ({})", late.pid, Safe(late.process.unwrap_or("?"))))
            .collect();
        if let more @ 1.. = overview.late.len() - shown.len() {
            shown.push(format!("{more} more"));
        }
        notes.push(format!(
            "the probes came late to {} {}, so earlier launches may be missing",
            if overview.late.len() == 1 { "process" } else { "processes" },
            shown.join(", ")
        ));
    }
    let mut note = |count: u64, one: &str, many: &str, rest: &str| {
        notes.extend((count > 0).then(|| format!("{} {rest}", grouped_count(count, one, many))));
    };
    let unknown = "may have run more kernels than the trace knows of";
    note(overview.incomplete_replays, "graph replay", "graph replays", unknown);
    let unlisted = overview.unlisted_kernels.count + overview.unlisted_kernels.captured;
    let full = format!(
        "in the totals but in no row: the table is full at {} kernels; choose some with --kernel",
        grouped(overview.kernels as u64)
    );
    note(unlisted, "launch is", "launches are", &full);
    let full = "in no row: the table of operations is full";
    note(overview.unlisted_operations, "call is", "calls are", full);
    let warned = "given while tracing, so something may be missing";
    note(overview.warnings, "warning was", "warnings were", warned);
    notes
}
