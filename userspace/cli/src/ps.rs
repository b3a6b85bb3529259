//! `acctrace ps`: who uses which runtime.

use std::{
    collections::HashMap,
    io::{self, IsTerminal as _},
};

use acctrace_agent::{MappedRuntime, RuntimeUser, Survey, daemon::WatchedProcess, survey};
use acctrace_model::{
    name::shortened,
    origin::Origin,
    text::{Safe, counted},
};
use nix::unistd::{Uid, User};
use serde::Serialize;

use crate::{
    backends::{self, BACKENDS},
    history::{count, span},
    printer::{status, write_answer},
    scope::check_proc,
    socket,
};

const HEADINGS: [&str; 13] = [
    "PID",
    "USER",
    "NAME",
    "BACKEND",
    "CONTAINER",
    "POD",
    "RANK",
    "WATCH",
    "LAUNCHES",
    "WAITING",
    "LAST KERNEL",
    "LIBRARY",
    "COMMAND",
];
const KERNEL_WIDTH: usize = 32;
const UNKNOWN: &str = "-";
const MAX_COMMAND_ON_TERMINAL: usize = 80;
/// One odd path must not push every other row's command off the screen.
const MAX_PADDING: usize = 64;

/// One for each runtime of each process.
#[derive(Serialize)]
#[serde(tag = "type", rename = "process")]
struct Row<'a> {
    pid: u32,
    uid: u32,
    user: Option<String>,
    process: &'a str,
    backend: &'static str,
    path: &'a str,
    #[serde(flatten)]
    origin: &'a Origin,
    command: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    daemon: Option<&'a WatchedProcess>,
}

pub(crate) fn run(json: bool) -> anyhow::Result<u8> {
    check_proc()?;
    backends::warn_of_skipped_plugins();
    let Survey { users, unseen, .. } = survey(&BACKENDS)?;
    let watched = socket::daemon_if_any().map(|mut daemon| daemon.processes()).transpose();
    let watched = watched.inspect_err(|error| status!("warning: {error}")).ok().flatten();
    let rows = rows(&users, watched.as_deref().unwrap_or_default());
    let text = if json { json_lines(&rows, unseen)? } else { table(&rows) };
    if !write_answer(&text)? {
        return Ok(0);
    }
    if rows.is_empty() {
        status!("found no process that uses an accelerator runtime");
    }
    if unseen > 0 {
        let cure = if Uid::effective().is_root() {
            "that takes CAP_SYS_PTRACE"
        } else {
            "use sudo to see all"
        };
        status!("could not look into {}; {cure}", counted(unseen as u64, "process", "processes"));
    }
    Ok(0)
}

fn rows<'a>(users: &'a [RuntimeUser], watched: &'a [WatchedProcess]) -> Vec<Row<'a>> {
    let (mut names, mut rows) = (HashMap::new(), Vec::new());
    for RuntimeUser { pid, uid, name, command, origin, runtimes, .. } in users {
        let user =
            names.entry(*uid).or_insert_with(|| Some(User::from_uid((*uid).into()).ok()??.name));
        rows.extend(runtimes.iter().map(|MappedRuntime { backend, path, .. }| Row {
            pid: *pid,
            uid: *uid,
            user: user.clone(),
            process: name,
            backend,
            path,
            origin,
            command,
            daemon: watched.iter().find(|process| process.pid == *pid),
        }));
    }
    rows
}

fn json_lines(rows: &[Row<'_>], unseen: usize) -> serde_json::Result<String> {
    let mut text = String::new();
    for row in rows {
        text += &(serde_json::to_string(row)? + "\n");
    }
    if unseen > 0 {
        text += &format!("{{\"type\":\"unseen\",\"count\":{unseen}}}\n");
    }
    Ok(text)
}

/// Leaves out the columns that no row has a value for.
fn table(rows: &[Row<'_>]) -> String {
    let cells: Vec<_> = rows.iter().map(cells).collect();
    let width = |column: usize| {
        let widest =
            cells.iter().filter_map(|row| Some(row[column].as_ref()?.chars().count())).max();
        Some((column, widest?.clamp(HEADINGS[column].len(), MAX_PADDING)))
    };
    let columns: Vec<_> = (0..HEADINGS.len()).filter_map(width).collect();
    let headings = (!rows.is_empty()).then(|| HEADINGS.map(|heading| Some(heading.to_owned())));
    let line = |row: &[Option<String>; HEADINGS.len()]| {
        let padded = |&(column, width): &(usize, usize)| {
            format!("{:width$}  ", row[column].as_deref().unwrap_or(UNKNOWN))
        };
        columns.iter().map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    headings.iter().chain(&cells).map(line).collect()
}

fn cells(row: &Row<'_>) -> [Option<String>; HEADINGS.len()] {
    let mut command = row.command.join(" ");
    if io::stdout().is_terminal() && command.chars().count() > MAX_COMMAND_ON_TERMINAL {
        command = command.chars().take(MAX_COMMAND_ON_TERMINAL - 1).chain(['…']).collect();
    }
    [
        Some(row.pid.to_string()),
        Some(row.user.clone().unwrap_or_else(|| row.uid.to_string())),
        Some(row.process.into()),
        Some(row.backend.into()),
        row.origin.container.as_ref().map(|id| format!("{id:.12}")),
        row.origin.pod.clone(),
        row.origin.rank.map(|rank| rank.to_string()),
        row.daemon.map(|it| it.watch.name().into()),
        row.daemon.map(|it| count(it.launches, it.estimated_launches)),
        row.daemon.and_then(|it| it.waiting_ns).map(span),
        row.daemon.and_then(|it| Some(shortened(it.last_kernel.as_ref()?, KERNEL_WIDTH).into())),
        Some(row.path.into()),
        Some(command),
    ]
    .map(|cell| cell.map(|text| Safe(&text).to_string()))
}
