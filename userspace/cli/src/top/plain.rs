//! A snapshot as plain text.

use acctrace_model::text::{counted, grouped};

use super::{
    columns::{self, Column, Content, GAP},
    look::{Look, clock, scaled},
    rows::Snapshot,
};

/// Where there is no terminal to ask.
pub(super) const WIDTH: usize = 200;

pub(super) fn totals(snapshot: &Snapshot) -> String {
    let Snapshot { launches, processes, kernels, captured, .. } = snapshot;
    let captured = (*captured > 0).then(|| format!(", {} captured", grouped(*captured)));
    format!(
        "{} launches/s, {} in all, {}, {}{}",
        scaled(launches.rate),
        grouped(launches.count),
        counted(kernels.len() as u64, "kernel", "kernels"),
        counted(processes.len() as u64, "process", "processes"),
        captured.unwrap_or_default(),
    )
}

pub(super) fn losses(snapshot: &Snapshot) -> String {
    match (grouped(snapshot.lost), snapshot.unlisted) {
        (lost, 0) => format!("{lost} lost"),
        (lost, unlisted) => format!("{lost} lost, {} unlisted (table full)", grouped(unlisted)),
    }
}

pub(super) fn tables(snapshot: &Snapshot, look: Look, width: usize, max_rows: usize) -> String {
    let Snapshot { processes, kernels, elapsed_ns, .. } = snapshot;
    format!("{}  {}, {}\n", clock(*elapsed_ns), totals(snapshot), losses(snapshot))
        + &table(columns::of_processes(processes), processes, look, width, max_rows)
        + &table(columns::of_kernels(), kernels, look, width, max_rows)
}

fn table<Row>(
    mut columns: Vec<Column<Row>>,
    all: &[Row],
    look: Look,
    width: usize,
    max_rows: usize,
) -> String {
    if all.is_empty() {
        return String::new();
    }
    let (rows, rest) = all.split_at(all.len().min(max_rows));
    columns.retain(|column| !matches!(column.content, Content::Trend(_)));
    let columns = columns::fitted(columns, rows, width);
    let line = |cell: &dyn Fn(&Column<Row>) -> String| {
        let cells: Vec<_> = columns.iter().map(cell).collect();
        format!("{}\n", cells.join(&" ".repeat(GAP)).trim_end())
    };
    let mut text = line(&|column| column.padded(column.title));
    text.extend(rows.iter().map(|row| line(&|column| column.cell(row, look))));
    text.extend((!rest.is_empty()).then(|| format!("and {} more\n", rest.len())));
    text
}
