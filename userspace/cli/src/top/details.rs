//! All that is known about the selected row, as lines that are safe for a terminal.

use std::cmp::Reverse;

use acctrace_model::text::{Safe, grouped};

use super::{
    look::scaled,
    rows::{KernelRow, ProcessRow},
};

pub(super) fn of_kernel(row: &KernelRow) -> Vec<String> {
    let mut lines = vec![row.subject.title()];
    lines.extend(row.subject.why_unnamed().map(|reason| Safe(reason).to_string()));
    lines.push(format!("in process {} ({})", row.pid, Safe(&row.process)));
    let mut shapes: Vec<_> = row.shapes.iter().collect();
    shapes.sort_by_key(|each| Reverse(each.count));
    let width = grouped(row.launches.count).len() + 2;
    let line = |count, text: String| format!("{:>width$}  {text}", grouped(count));
    lines.extend(shapes.iter().map(|each| line(each.count, each.shape.to_string())));
    let others = row.launches.count - shapes.iter().map(|each| each.count).sum::<u64>();
    lines.extend(
        (others > 0).then(|| line(others, format!("other shapes; last: {}", row.last_shape))),
    );
    lines
}

pub(super) fn of_process(row: &ProcessRow) -> Vec<String> {
    let facts = [
        ("runtime", Some(row.backend.to_owned())),
        ("container", row.origin.container.clone()),
        ("pod", row.origin.pod.clone()),
        ("rank", row.origin.rank.map(|rank| rank.to_string())),
        ("copied", row.copied.as_ref().map(|bytes| scaled(bytes.count as f64) + "B")),
        ("last error", row.last_error.clone()),
    ];
    let mut lines = vec![format!("process {} ({})", row.pid, Safe(&row.process))];
    lines.extend(
        facts.iter().filter_map(|(name, fact)| Some(format!("{name:12}{}", Safe(fact.as_ref()?)))),
    );
    lines
}
