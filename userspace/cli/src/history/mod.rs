//! `acctrace history`.

pub(crate) mod lines;

use std::fmt::{self, Write as _};

use acctrace_agent::daemon::{Client, ClientError};
use acctrace_model::{
    history::History,
    text::{Safe, counted},
};
use serde::Serialize;

pub(crate) use self::lines::{count, span};
use crate::{arguments::ProcessId, printer::write_answer, socket};

const KERNELS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Show {
    #[command(flatten)]
    process: ProcessId,
    /// Write one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "history")]
struct Tagged<'a> {
    #[serde(flatten)]
    history: &'a History,
}

pub(crate) fn run(Show { process, json }: Show) -> anyhow::Result<u8> {
    let history = &fetch(&mut Client::connect(socket::path()?)?, process.id())?;
    let text =
        if json { serde_json::to_string(&Tagged { history })? + "\n" } else { text(history)? };
    write_answer(&text).map(|_| 0)
}

/// The pid of a process that has ended may be a thread's by now, so it comes first.
pub(crate) fn fetch(daemon: &mut Client, id: u32) -> Result<History, ClientError> {
    daemon.history(id).or_else(|error| match process_of(id) {
        pid if pid == id => Err(error),
        pid => daemon.history(pid),
    })
}

/// The id may be that of a thread.
pub(crate) fn process_of(id: u32) -> u32 {
    acctrace_symbols::Process(id).status().ok().and_then(|it| it.number("Tgid")).unwrap_or(id)
}

fn text(history: &History) -> Result<String, fmt::Error> {
    let mut text = lines::heading(history.pid, &history.process, &history.origin, &history.host);
    writeln!(text, " {}", lines::state(history))?;
    history.waits.iter().try_for_each(|wait| writeln!(text, "{}", lines::wait(history, wait)))?;
    lines::outcomes(history)
        .chain(lines::caveats(history))
        .try_for_each(|it| writeln!(text, "{it}"))?;
    if !history.kernels.is_empty() {
        writeln!(text, "\n{:>10}  KERNEL", "LAUNCHES")?;
    }
    for kernel in history.kernels.iter().take(KERNELS_SHOWN) {
        writeln!(
            text,
            "{:>10}  {}",
            count(kernel.launches, kernel.estimated_launches),
            Safe(&kernel.kernel)
        )?;
    }
    if let more @ 1.. = history.kernels.len().saturating_sub(KERNELS_SHOWN) {
        writeln!(text, "{:>10}  and {more} more; --json lists all", "")?;
    }
    for stream in &history.streams {
        let launches = counted(stream.launches, "launch", "launches");
        let suspects = counted(stream.suspects, "suspect", "suspects");
        writeln!(text, "\n{}: {launches} seen, {suspects}", lines::stream(stream))?;
        let cleared = stream.recent.len() - stream.recent_suspects().count();
        for (mark, part) in [(' ', 0..cleared), ('?', cleared..stream.recent.len())] {
            lines::launches(history, stream.recent.range(part))
                .iter()
                .try_for_each(|line| writeln!(text, "{mark} {line}"))?;
        }
    }
    Ok(text)
}
