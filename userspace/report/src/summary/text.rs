//! The summary as people read it.

use std::fmt::{self, Write as _};

use acctrace_model::{
    launch::by,
    text::{Safe, grouped},
};

use super::{
    Overview, Summary,
    grid::{Page, Row, Style},
    kernels::{KernelSummary, ShapeCount, Unnamed},
    notes::notes,
    operations::OperationSummary,
    units::{duration, grouped_count, rounded, size},
};
use crate::event::Shape;

const SHAPES_SHOWN: usize = 3;

pub(super) fn write(
    out: &mut fmt::Formatter<'_>,
    summary: &Summary,
    width: Option<usize>,
    colour: bool,
) -> fmt::Result {
    let overview = summary.overview();
    let mut page = Page { out, width, colour };
    page.paragraph(Style::Bold, 0, &headline(&overview))?;
    if let Some(graphs) = about_graphs(&overview) {
        page.paragraph(Style::Plain, 0, &graphs)?;
    }

    let kernels = summary.kernels.list(&summary.source, overview.duration_ns);
    let with_backend = kernels.iter().any(|kernel| kernel.backend != kernels[0].backend);
    let with_host = overview.hosts.len() > 1;
    let rows = kernels.iter().map(|kernel| kernel_row(kernel, with_backend, with_host)).collect();
    page.table(&["RUNS", "RUNS/S", "IN GRAPHS", "CAPTURED"], "KERNEL", rows)?;

    let rows = summary.operations.list().iter().map(operation_row).collect();
    page.table(&["CALLS", "BYTES", "TOTAL", "LONGEST"], "OPERATION", rows)?;

    let notes = notes(&overview);
    if !notes.is_empty() {
        page.line(Style::Plain, "")?;
    }
    notes.iter().try_for_each(|note| page.paragraph(Style::Yellow, 0, &format!("note: {note}")))
}

fn headline(overview: &Overview<'_>) -> String {
    let time = duration(overview.duration_ns);
    if overview.launches == 0 {
        return format!("No launches in {time}");
    }
    let over = |is_over: bool| if is_over { "over " } else { "" };
    let unlisted = overview.unlisted_kernels;
    let mut line = format!(
        "{} of {}{} in {time}",
        grouped_count(overview.counts.count, "run", "runs"),
        over(unlisted.count + unlisted.captured > 0),
        grouped_count(overview.kernels as u64, "kernel", "kernels"),
    );
    if let Some(rate) = overview.per_second {
        let _ = write!(line, " ({} a second)", rounded(rate));
    }
    let processes = grouped_count(overview.processes as u64, "process", "processes");
    let _ = write!(line, ", by {}{processes}", over(overview.more_processes));
    let _ = match overview.hosts[..] {
        [] => Ok(()),
        [host] => write!(line, " on {}", Safe(host)),
        _ => write!(line, " on {} hosts", overview.hosts.len()),
    };
    line
}

fn about_graphs(overview: &Overview<'_>) -> Option<String> {
    let Overview { counts, replays, .. } = *overview;
    let replayed = (replays > 0).then(|| {
        let replays = grouped_count(replays, "graph replay", "graph replays");
        format!("{} of them in {replays}", grouped(counts.in_graphs))
    });
    let captured = (counts.captured > 0).then(|| {
        format!("{} only captured, not run", grouped_count(counts.captured, "launch", "launches"))
    });
    [replayed, captured].into_iter().flatten().reduce(|first, second| first + "; " + &second)
}

fn kernel_row(kernel: &KernelSummary<'_>, with_backend: bool, with_host: bool) -> Row {
    let mut name = Safe(kernel.kernel.unwrap_or_default()).to_string();
    let mut details = Vec::new();
    if let Some(Unnamed { handle, pid, host, unnamed_reason }) = kernel.unnamed {
        name = format!("<unnamed {handle:#x}> in {pid}");
        if let Some(host) = host.filter(|_| with_host) {
            let _ = write!(name, " on {}", Safe(host));
        }
        details.extend(unnamed_reason.map(|reason| Safe(reason).to_string()));
    }
    if with_backend {
        name = format!("{}: {name}", Safe(kernel.backend));
    }
    let counts = kernel.counts;
    let (shown, others) = kernel.shapes.split_at(kernel.shapes.len().min(SHAPES_SHOWN));
    details.extend(shown.iter().map(|&ShapeCount { shape, count }| match count == counts.count {
        true => describe(shape),
        false => format!("{}: {}", describe(shape), grouped_count(count, "run", "runs")),
    }));
    let rest = others.iter().map(|each| each.count).sum::<u64>() + kernel.unlisted_shapes;
    if rest > 0 {
        let shapes = match (others.len() as u64, kernel.unlisted_shapes) {
            (known, 0) => grouped_count(known, "more shape", "more shapes"),
            (0, _) => "shapes that there was no room to count".into(),
            (known, _) => format!("over {}", grouped_count(known, "more shape", "more shapes")),
        };
        details.push(format!("{shapes}: {}", grouped_count(rest, "run", "runs")));
    }
    let unless_zero = |count: u64| (count > 0).then(|| grouped(count));
    Row {
        cells: vec![
            Some(grouped(counts.count)),
            kernel.per_second.map(rounded),
            unless_zero(counts.in_graphs),
            unless_zero(counts.captured),
        ],
        name,
        details: details.into_iter().map(|detail| (Style::Dim, detail)).collect(),
    }
}

fn describe(Shape { grid, block, work_items, shared_bytes }: Shape) -> String {
    let mut text = format!("grid {} block {}", by(grid), by(block));
    if grid.is_none() && work_items.is_some() {
        let _ = write!(text, " work-items {}", by(work_items));
    }
    if let Some(bytes @ 1..) = shared_bytes {
        let _ = write!(text, " shared {bytes}");
    }
    text
}

fn operation_row(summary: &OperationSummary<'_>) -> Row {
    let &OperationSummary { operation, api, direction, totals } = summary;
    let mut name = format!("{} {}", Safe(operation), Safe(api));
    if let Some(direction) = direction {
        let _ = write!(name, ", {}", Safe(&direction.replace('_', " ")));
    }
    let mut details: Vec<_> = (totals.errors.iter())
        .map(|(error, &count)| (Style::Red, format!("{} failed: {}", grouped(count), Safe(error))))
        .collect();
    for (count, style, what) in [
        (totals.unfinished, Style::Yellow, "had not returned at the end"),
        (totals.captured, Style::Dim, "only captured"),
    ] {
        details.extend((count > 0).then(|| (style, format!("{} {what}", grouped(count)))));
    }
    let cells = vec![
        Some(grouped(totals.calls)),
        totals.bytes.map(size),
        totals.total_duration_ns.map(duration),
        totals.max_duration_ns.map(duration),
    ];
    Row { cells, name, details }
}
