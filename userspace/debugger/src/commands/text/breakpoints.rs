//! A breakpoint, when it is made and when it is listed.

use std::fmt;

use acctrace_model::text::Safe;

use crate::{device::point, run::BreakpointRow};

pub(super) fn write_new_breakpoint(f: &mut fmt::Formatter<'_>, row: &BreakpointRow) -> fmt::Result {
    let BreakpointRow { number, what, .. } = row;
    let number = format!("{number}{}", on_device(row));
    match (row.kind, &row.places[..]) {
        ("watchpoint", _) => writeln!(f, "Watchpoint {number}: {}", Safe(what)),
        ("launch", _) => writeln!(f, "Breakpoint {number} at launches of {what}"),
        (_, []) => {
            writeln!(f, "Breakpoint {number} at {what} is pending: no loaded code has it yet")
        }
        (_, [place]) => writeln!(f, "Breakpoint {number} at {:#x}: {place}", place.address),
        (_, places) => writeln!(f, "Breakpoint {number} at {what}, in {} places", places.len()),
    }
}

pub(super) fn write_breakpoint(f: &mut fmt::Formatter<'_>, row: &BreakpointRow) -> fmt::Result {
    let BreakpointRow { number, kind, what, hits, .. } = row;
    let on = match (row.enabled, row.temporary) {
        (false, _) => "no",
        (true, true) => "once",
        (true, false) => "yes",
    };
    write!(f, "{number:<4} {kind:<11} {on:<4} {hits:<6} {}", Safe(what))?;
    row.tid.iter().try_for_each(|tid| write!(f, " thread {tid}"))?;
    write!(f, "{}", on_device(row))?;
    row.condition.iter().try_for_each(|condition| write!(f, " if {}", Safe(condition)))?;
    if row.ignore > 0 {
        write!(f, ", after {} more", row.ignore)?;
    }
    writeln!(f, "{}", if row.pending { " (pending)" } else { "" })?;
    row.places.iter().try_for_each(|place| writeln!(f, "     {:#018x} in {place}", place.address))
}

fn on_device(row: &BreakpointRow) -> String {
    let only =
        |word, at: Option<_>| at.map(|at| format!(", {word} {}", point(at))).unwrap_or_default();
    match row.target {
        "device" => format!(" (device{}{})", only("block", row.block), only("thread", row.thread)),
        _ => String::new(),
    }
}
