//! `acctrace top`.

mod columns;
mod command_output;
mod details;
mod draw;
mod kernels;
mod keys;
mod live;
mod look;
mod order;
mod plain;
mod rows;
mod screen;
mod session;
mod tally;
#[cfg(test)]
mod tests;
mod view;

use std::time::Duration;

use acctrace_model::pattern::Pattern;
use crossbeam_channel::never;

pub(crate) use self::screen::{lend_screen, restore_screen};
use self::{
    command_output::CommandOutput,
    live::Live,
    look::Look,
    order::{Order, SortKey},
    rows::Snapshot,
    session::{Session, Turn},
};
use crate::{
    arguments::{Target, TimeLimit, time_limit},
    printer::{Printer, status},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 3600);
const KEYS: &str = "\
Keys: r, c, n and p sort by rate, count, name and pid, and R reverses. Arrows move, Enter shows \
details, Tab switches between kernels and processes, Space pauses and q quits.

When the output is no terminal, a table is printed for each interval. Under the live view, a \
COMMAND gets no input from the terminal, and its output is shown when the view closes.";

#[derive(clap::Args)]
#[command(after_help = KEYS)]
pub(crate) struct Top {
    /// Count only kernels that match; may be repeated
    #[arg(long = "kernel", value_name = "PATTERN")]
    patterns: Vec<Pattern>,
    /// Order the rows by this
    #[arg(long, value_name = "KEY", default_value = "rate")]
    sort: SortKey,
    /// Measure rates over this long
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    interval: Duration,
    /// Stop after this long, as in 500ms, 20s or 5m
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    duration: Option<TimeLimit>,
    /// Write JSON Lines, with one record for each interval
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    groups: crate::groups::Groups,
    #[command(flatten)]
    target: Target,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok();
    time.filter(|time| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(time))
        .ok_or("give a time from 50ms to 24h, as in 500ms or 2s")
}

pub(crate) fn run(top: Top) -> anyhow::Result<u8> {
    let is_live = !top.json && screen::is_available();
    let output = (is_live && !top.target.command.is_empty()).then(CommandOutput::create);
    let output = output.transpose()?;
    let mut session = match &output {
        Some(output) => output.inherited_during(|| Session::start(&top, is_live))?,
        None => Session::start(&top, is_live),
    }?;
    let (look, order) = (Look::from_environment(), Order { key: top.sort, reversed: false });
    let print = |printer: &mut Printer, mut snapshot: Snapshot| {
        order.sort(&mut snapshot);
        match printer.json {
            true => printer.json_line(&snapshot),
            false => printer.text(plain::tables(&snapshot, look, plain::WIDTH, usize::MAX) + "\n"),
        }
        printer.flush();
    };
    if !is_live {
        while let Some(turn) = session.next(&never()) {
            if let Turn::Sample(snapshot) = turn {
                print(&mut session.watch.printer, *snapshot);
            }
        }
        let last = session.conclude();
        print(&mut session.watch.printer, last);
        return session.watch.finish(0);
    }
    let shown = Live::new(&top, order, look, output.as_ref()).show(&mut session);
    let _relay = output.map(CommandOutput::relay);
    let status = session.watch.finish(shown.is_err().into());
    // A command's status counts for more than the failure of the view.
    shown.unwrap_or_else(|error| {
        status!("error: cannot use the terminal: {error}; try --json, or a pipe")
    });
    status
}
