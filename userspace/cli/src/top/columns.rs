//! The columns of both tables, and which of them fit.

use acctrace_model::text::{Safe, grouped};

use super::{
    look::{Look, scaled},
    order::SortKey,
    rows::{HISTORY, KernelRow, Meter, ProcessRow},
};

pub(super) const GAP: usize = 2;
const WIDEST_DETAIL: usize = 24;
/// Other columns go before the name gets less than this, or than two fifths of the width.
const NARROWEST_NAME: usize = 12;

pub(super) enum Content<Row> {
    Number(fn(&Row) -> String),
    Detail(fn(&Row) -> String),
    Trend(fn(&Row) -> &Meter),
    /// Takes the room that is left.
    Name(fn(&Row) -> String),
}

pub(super) struct Column<Row> {
    pub(super) title: &'static str,
    pub(super) key: Option<SortKey>,
    pub(super) content: Content<Row>,
    pub(super) width: usize,
    /// The column with the least goes first.
    worth: u8,
}

impl<Row> Column<Row> {
    fn new(title: &'static str, key: Option<SortKey>, worth: u8, content: Content<Row>) -> Self {
        Self { title, key, content, width: 0, worth }
    }

    pub(super) fn padded(&self, text: &str) -> String {
        match self.content {
            Content::Number(_) => format!("{text:>0$}", self.width),
            _ => format!("{text:0$}", self.width),
        }
    }

    pub(super) fn cell(&self, row: &Row, look: Look) -> String {
        self.padded(&match self.content {
            Content::Number(text) | Content::Detail(text) | Content::Name(text) => {
                look.fit(&text(row), self.width)
            }
            Content::Trend(meter) => look.sparkline(&meter(row).history, self.width),
        })
    }
}

fn process_name(name: &str, exited: bool) -> String {
    format!("{}{}", Safe(name), if exited { " (exited)" } else { "" })
}

fn known(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".into())
}

pub(super) fn of_kernels() -> Vec<Column<KernelRow>> {
    use Content::*;
    let column = Column::<KernelRow>::new;
    vec![
        column("PID", Some(SortKey::Pid), 4, Number(|row| row.pid.to_string())),
        column("PROCESS", None, 2, Detail(|row| process_name(&row.process, row.exited))),
        column("RATE/s", Some(SortKey::Rate), 6, Number(|row| scaled(row.launches.rate))),
        column("TREND", None, 3, Trend(|row| &row.launches)),
        column("COUNT", Some(SortKey::Count), 5, Number(|row| grouped(row.launches.count))),
        column("GRID / BLOCK", None, 1, Detail(|row| row.last_shape.brief())),
        column("KERNEL", Some(SortKey::Name), 7, Name(|row| row.subject.title())),
    ]
}

/// What no process has a value for gets no column.
pub(super) fn of_processes(rows: &[ProcessRow]) -> Vec<Column<ProcessRow>> {
    use Content::*;
    let column = Column::<ProcessRow>::new;
    let wait =
        |row: &ProcessRow| known(row.wait_share.map(|share| format!("{:.0}%", share * 100.0)));
    let copy = |row: &ProcessRow| known(row.copied.as_ref().map(|bytes| scaled(bytes.rate) + "B"));
    let pod = |row: &ProcessRow| known(row.origin.pod.as_ref().map(|pod| Safe(pod).to_string()));
    let container = |row: &ProcessRow| {
        known(
            row.origin.container.as_ref().map(|id| Safe(id).to_string().chars().take(12).collect()),
        )
    };
    let rank = |row: &ProcessRow| known(row.origin.rank.map(|rank| rank.to_string()));
    let mut columns = vec![
        column("PID", Some(SortKey::Pid), 10, Number(|row| row.pid.to_string())),
        column("RUNTIME", None, 1, Detail(|row| row.backend.into())),
        column("RATE/s", Some(SortKey::Rate), 11, Number(|row| scaled(row.launches.rate))),
        column("TREND", None, 4, Trend(|row| &row.launches)),
        column("COUNT", Some(SortKey::Count), 9, Number(|row| grouped(row.launches.count))),
        column("WAIT", None, 7, Number(wait)),
        column("COPY/s", None, 6, Number(copy)),
        column("ERRORS", None, 8, Number(|row| known(row.errors.map(grouped)))),
        column("RANK", None, 5, Number(rank)),
        column("CONTAINER", None, 2, Detail(container)),
        column("POD", None, 3, Detail(pod)),
        column(
            "PROCESS",
            Some(SortKey::Name),
            12,
            Name(|row| process_name(&row.process, row.exited)),
        ),
    ];
    columns.retain(|column| match (column.key, &column.content) {
        (None, Number(text) | Detail(text)) => rows.iter().any(|row| text(row) != "-"),
        _ => true,
    });
    columns
}

/// Gives the columns their widths for these rows, and drops those that do not fit.
pub(super) fn fitted<Row>(
    mut columns: Vec<Column<Row>>,
    rows: &[Row],
    width: usize,
) -> Vec<Column<Row>> {
    for column in &mut columns {
        let widest = |text: fn(&Row) -> String| {
            rows.iter().map(|row| text(row).chars().count()).max().unwrap_or(0)
        };
        // A mark for the order may follow the title.
        let title = column.title.len() + usize::from(column.key.is_some());
        column.width = match column.content {
            Content::Number(text) => widest(text).max(title),
            Content::Detail(text) => widest(text).clamp(title, WIDEST_DETAIL),
            Content::Trend(_) => (width / 8).clamp(8, HISTORY),
            Content::Name(text) => widest(text).clamp(title, NARROWEST_NAME.max(width * 2 / 5)),
        };
    }
    let needed = |columns: &[Column<Row>]| -> usize {
        columns.iter().map(|column| column.width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    while columns.len() > 1 && needed(&columns) > width {
        let least = columns.iter().map(|column| column.worth).min();
        columns.retain(|column| Some(column.worth) != least);
    }
    let needed = needed(&columns);
    if let Some(name) = columns.last_mut() {
        name.width = name.width + width - needed;
    }
    columns
}
