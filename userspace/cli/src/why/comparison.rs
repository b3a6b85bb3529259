//! `why` for several processes: their table, and which has diverged.

use acctrace_model::{name::shortened, text::Safe};

use super::{
    ranks::{Verdict, collectives},
    report::Report,
    text::{CELL_WIDTH, of_one},
};
use crate::history::{count, lines, span};

const RANKS_SHOWN: usize = 16;
const DIVERGED_SHOWN: usize = 4;

fn row(report: &Report) -> [String; 7] {
    let history = report.history.as_ref();
    let state = match (history.and_then(|it| it.end.as_ref()), report.waiting().first()) {
        (Some(end), _) => lines::ending(end),
        (_, Some((_, call))) => {
            let time = history
                .and_then(|it| Some(span(it.time_ns.saturating_sub(it.waits.first()?.time_ns))));
            format!("{} in {call}", time.as_deref().unwrap_or("waits"))
        }
        _ => "no wait".into(),
    };
    [
        report.origin.rank.map(|rank| rank.to_string()),
        Some(report.host.clone()),
        Some(report.pid.to_string()),
        history.map(|it| count(it.launches, it.estimated_launches)),
        collectives(report).map(|it| it.to_string()),
        Some(state),
        report.last_kernel().map(Into::into),
    ]
    .map(|cell| Safe(&shortened(cell.as_deref().unwrap_or("-"), CELL_WIDTH)).to_string())
}

fn table(reports: &[Report], verdict: &Verdict) -> Vec<String> {
    let is_diverged = |index: usize| verdict.diverged.iter().any(|it| it.index == index);
    let shown = (0..reports.len()).filter(|index| *index < RANKS_SHOWN || is_diverged(*index));
    let headings = ["RANK", "HOST", "PID", "LAUNCHES", "COLLECTIVES", "STATE", "LAST KERNEL"]
        .map(String::from);
    let rows = shown.map(|index| (is_diverged(index), row(&reports[index])));
    let rows = Vec::from_iter([(false, headings)].into_iter().chain(rows));
    let widths: [_; 7] =
        std::array::from_fn(|at| rows.iter().map(|it| it.1[at].chars().count()).max().unwrap_or(0));
    let line = |(is_marked, cells): &(bool, [String; 7])| {
        let cells = String::from_iter(
            cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")),
        );
        format!("{} {}", if *is_marked { '>' } else { ' ' }, cells.trim_end())
    };
    let more = Some(reports.len() + 1 - rows.len()).filter(|more| *more > 0);
    rows.iter()
        .map(line)
        .chain(more.map(|more| format!("  and {more} more; --json lists all")))
        .collect()
}

pub(super) fn of_ranks(reports: &[Report], verdict: &Verdict) -> String {
    let mut text = table(reports, verdict);
    text.push(String::new());
    for diverged in verdict.diverged.iter().take(DIVERGED_SHOWN) {
        let report = &reports[diverged.index];
        let who = report
            .origin
            .rank
            .map_or(format!("Process {}", report.pid), |rank| format!("Rank {rank}"));
        let kernel = Safe(report.last_kernel().unwrap_or("unknown"));
        text.push(format!(
            "{who} has diverged: it {}. Its last kernel is {kernel}.",
            Safe(&diverged.reason)
        ));
    }
    let Some(first) = verdict.diverged.first() else {
        let doubt = if verdict.counts_compared {
            ""
        } else {
            " Counts with launches missing were not compared."
        };
        return format!("{}\nNo rank stands out.{doubt}\n", text.join("\n"));
    };
    text.join("\n") + "\n\n" + &of_one(&reports[first.index])
}
