//! `acctrace why`: a process's history beside its stacks, or several of them lined up.

mod comparison;
mod file;
mod ranks;
mod report;
mod text;
mod threads;

use std::{ffi::OsString, path::Path, thread};

use acctrace_agent::daemon::Client;
use acctrace_model::text::Safe;

use self::report::Report;
use crate::{
    history::{fetch, process_of},
    printer::{status, write_answer},
    socket,
};

/// Ranks that wait for each other should be seen at about the same moment.
const STOPS_AT_ONCE: usize = 8;
const NO_DAEMON: &str = "no daemon is running; 'acctrace daemon' records launches, and 'why FILE' \
    reads what it has saved in history/ of its state folder";

#[derive(clap::Args)]
pub(crate) struct Why {
    /// A process, or a file from 'why --json' or 'history --json'; several are compared
    #[arg(value_name = "PID|FILE", required_unless_present = "pid")]
    subjects: Vec<OsString>,
    /// The same, as for the other commands
    #[arg(short, long)]
    pid: Vec<u32>,
    /// Leave out the stacks, for which a process is stopped for a moment
    #[arg(long)]
    no_stop: bool,
    /// Write JSON Lines
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Why { subjects, pid: mut pids, no_stop, json }: Why) -> anyhow::Result<u8> {
    let mut outcomes = Vec::new();
    for subject in subjects {
        match subject.to_str().and_then(|text| text.parse().ok()) {
            Some(pid) => pids.push(pid),
            None => match file::read(Path::new(&subject)) {
                Ok(reports) => outcomes.extend(reports.into_iter().map(Ok)),
                Err(error) => outcomes.push(Err(error)),
            },
        }
    }
    let mut daemon = (!pids.is_empty()).then(socket::daemon_if_any).flatten();
    for some in pids.chunks(STOPS_AT_ONCE) {
        outcomes.extend(examine(some, daemon.as_mut(), no_stop));
    }
    let has_failed = outcomes.iter().any(Result::is_err);
    let told =
        outcomes.into_iter().map(|it| it.inspect_err(|error| status!("error: {}", Safe(error))));
    let mut reports = Vec::from_iter(told.flatten());
    // The latest report of each process counts.
    reports.sort_by_key(|it| (it.origin.rank, it.host.clone(), it.pid, u64::MAX - it.unix_time_ns));
    reports.dedup_by_key(|it| (it.host.clone(), it.pid));
    let verdict = (reports.len() > 1).then(|| ranks::compare(&reports));
    let text = match (&verdict, json) {
        (_, true) => {
            let lines = reports
                .iter()
                .map(serde_json::to_string)
                .chain(verdict.iter().map(serde_json::to_string));
            lines.map(|line| line.map(|line| line + "\n")).collect::<Result<_, _>>()?
        }
        (Some(verdict), _) => comparison::of_ranks(&reports, verdict),
        (None, _) => reports.iter().map(text::of_one).collect::<String>(),
    };
    write_answer(&text).map(|_| has_failed.into())
}

fn examine(
    ids: &[u32],
    mut daemon: Option<&mut Client>,
    no_stop: bool,
) -> Vec<Result<Report, String>> {
    thread::scope(|scope| {
        let begin = |id: &u32| {
            let history = match &mut daemon {
                Some(daemon) => fetch(daemon, *id).map_err(|error| error.to_string()),
                None => Err(NO_DAEMON.into()),
            };
            let pid = history.as_ref().map_or_else(|_| process_of(*id), |it| it.pid);
            scope.spawn(move || Report::of_process(pid, history, no_stop))
        };
        let begun = Vec::from_iter(ids.iter().map(begin));
        begun.into_iter().filter_map(|it| it.join().ok()).collect()
    })
}
