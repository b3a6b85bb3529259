//! `acctrace doctor`: tries each thing that acctrace needs.

mod abilities;
mod fallback;
mod host;
mod runtimes;

use acctrace_model::text::Safe;
use acctrace_tracer::monotonic_ns;
use serde::Serialize;

use crate::{arguments::Output, printer::Printer};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    /// acctrace works without it.
    Note,
    Missing,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "check")]
struct Check {
    name: &'static str,
    status: Health,
    detail: String,
    fix: Option<String>,
}

impl Check {
    fn ok(name: &'static str, detail: impl ToString) -> Self {
        Self { name, status: Health::Ok, detail: detail.to_string(), fix: None }
    }

    fn lack(name: &'static str, status: Health, detail: impl ToString, fix: impl ToString) -> Self {
        Self { name, status, detail: detail.to_string(), fix: Some(fix.to_string()) }
    }
}

pub(crate) fn run(json: bool) -> anyhow::Result<u8> {
    let mut printer = Printer::open(&Output { json, file: None }, monotonic_ns())?;
    let mut healthy = true;
    let fallback = fallback::check();
    let can_fall_back = fallback.status == Health::Ok;
    for check in host::checks().into_iter().chain([fallback]).chain(runtimes::checks()) {
        healthy &= check.status != Health::Missing;
        if json {
            printer.json_line(&check);
            continue;
        }
        let mark = match check.status {
            Health::Ok => "ok",
            Health::Note => "note",
            Health::Missing => "MISSING",
        };
        printer.text(format_args!("{mark:<8} {:<15} {}\n", check.name, Safe(&check.detail)));
        if let Some(fix) = &check.fix {
            printer.text(format_args!("{:<24} fix: {fix}\n", ""));
        }
    }
    abilities::print(&mut printer, json);
    if !json {
        printer.text(match healthy {
            true => "\nThis host can trace launches and stop at them.\n",
            false if can_fall_back => {
                "\nacctrace cannot work fully here until what is MISSING is mended. Your own \
                 processes can be traced and stopped without BPF.\n"
            }
            false => "\nacctrace cannot work fully here until what is MISSING is mended.\n",
        });
    }
    printer.finish()?;
    Ok((!healthy).into())
}
