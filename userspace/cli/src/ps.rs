//! `acctrace ps`: who uses which runtime.

use std::{
    collections::HashMap,
    io::{self, IsTerminal as _, Write as _},
};

use acctrace_agent::{MappedRuntime, RuntimeUser, Survey, survey};
use acctrace_model::{
    origin::Origin,
    text::{Safe, counted},
};
use anyhow::anyhow;
use nix::unistd::{Uid, User};
use serde::Serialize;

use crate::{
    backends::{self, BACKENDS},
    printer::status,
    scope::check_proc,
};

const HEADINGS: [&str; 9] =
    ["PID", "USER", "NAME", "BACKEND", "CONTAINER", "POD", "RANK", "LIBRARY", "COMMAND"];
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
}

pub(crate) fn run(json: bool) -> anyhow::Result<u8> {
    check_proc()?;
    backends::warn_of_skipped_plugins();
    let Survey { users, unseen, .. } = survey(&BACKENDS)?;
    let rows = rows(&users);
    let text = if json { json_lines(&rows, unseen)? } else { table(&rows) };
    let mut output = io::stdout();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(0),
        result => result.map_err(|error| {
            anyhow!("cannot write to standard output: {error}; make room, or send it elsewhere")
        })?,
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

fn rows(users: &[RuntimeUser]) -> Vec<Row<'_>> {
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
    let line = |row: &[Option<String>; 9]| {
        let padded = |&(column, width): &(usize, usize)| {
            format!("{:width$}  ", row[column].as_deref().unwrap_or(UNKNOWN))
        };
        columns.iter().map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    headings.iter().chain(&cells).map(line).collect()
}

fn cells(row: &Row<'_>) -> [Option<String>; 9] {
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
        Some(row.path.into()),
        Some(command),
    ]
    .map(|cell| cell.map(|text| Safe(&text).to_string()))
}
