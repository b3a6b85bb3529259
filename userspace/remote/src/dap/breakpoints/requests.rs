//! The requests that set breakpoints, and what the editor is told of them.

use std::path::PathBuf;

use acctrace_debugger::commands::{Session, Spot};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Origin, Wanted};
use crate::dap::{Answer, DapServer, State};

/// Before a function breakpoint that is no launch pattern.
const HOST_PREFIX: &str = "host:";
/// Kernels in such files are compiled from a string, and do not keep the file's name.
const NAMELESS_SOURCES: [&str; 1] = ["cl"];

#[derive(Deserialize)]
pub(in crate::dap) struct InSource {
    source: SourcePath,
    #[serde(default)]
    breakpoints: Vec<AtLine>,
}

#[derive(Deserialize)]
struct SourcePath {
    path: PathBuf,
}

#[derive(Deserialize)]
struct AtLine {
    line: u32,
    condition: Option<String>,
}

#[derive(Deserialize)]
pub(in crate::dap) struct InFunctions {
    breakpoints: Vec<AtName>,
}

#[derive(Deserialize)]
struct AtName {
    name: String,
    condition: Option<String>,
}

impl DapServer {
    fn describe(&self, session: &Session, wanted: &Wanted) -> Value {
        let row = wanted.placed(session);
        let is_placed =
            row.is_some() || wanted.on_host.is_some() && matches!(wanted.spot, Spot::Launch(_));
        let line = row
            .and_then(|row| row.places.first()?.line)
            .filter(|_| matches!(wanted.spot, Spot::Line { .. }));
        let waits = match &self.breakpoints.refusal {
            Some(refusal) => {
                format!("the host has no code here, and the device has no breakpoints: {refusal}")
            }
            None => "no loaded code has this place yet".into(),
        };
        json!({
            "id": wanted.id,
            "verified": is_placed,
            "line": line.map(|line| self.sources.shown_line(line)),
            "message": (!is_placed).then(|| wanted.error.clone().unwrap_or(waits)),
        })
    }

    /// Tells the editor of those that have changed since it has set them.
    pub(in crate::dap) fn place_breakpoints(&mut self, session: &mut Session) {
        self.breakpoints.place(session, self.state == State::Stopped);
        for index in 0..self.breakpoints.all.len() {
            let now = self.describe(session, &self.breakpoints.all[index]);
            let wanted = &mut self.breakpoints.all[index];
            let before = std::mem::replace(&mut wanted.told, now.clone());
            match &wanted.error {
                _ if before == now => {}
                Some(error) if wanted.origin == Origin::Configuration => {
                    self.outlet.output("important", &format!("breakOnLaunch: {error}\n"))
                }
                _ if before.is_null() || wanted.origin == Origin::Configuration => {}
                _ => {
                    self.outlet.event("breakpoint", json!({"reason": "changed", "breakpoint": now}))
                }
            }
        }
    }

    fn set(
        &mut self,
        session: &mut Session,
        origin: &Origin,
        spots: Vec<(Spot, Option<String>)>,
    ) -> Answer {
        self.breakpoints.replace(origin, spots.into_iter());
        match self.state {
            // A stop would cut the step short.
            State::Running { .. } if self.awaits_stop => {
                self.breakpoints.place(session, false);
                session.plant_host_spots();
            }
            State::Running { hides_interrupt: false } => {
                self.state = State::Running { hides_interrupt: true };
                self.interrupt(session);
            }
            State::Stopped => self.place_breakpoints(session),
            _ => {}
        }
        let mut answers = Vec::new();
        for index in 0..self.breakpoints.all.len() {
            if self.breakpoints.all[index].origin == *origin {
                answers.push(self.describe(session, &self.breakpoints.all[index]));
                self.breakpoints.all[index].told = answers[answers.len() - 1].clone();
            }
        }
        Ok(json!({"breakpoints": answers}))
    }

    pub(in crate::dap) fn set_source_breakpoints(
        &mut self,
        session: &mut Session,
        wanted: InSource,
    ) -> Answer {
        let path = wanted.source.path;
        let is_nameless =
            path.extension().is_some_and(|it| NAMELESS_SOURCES.iter().any(|each| it == *each));
        let file = if is_nameless { String::new() } else { self.sources.compiled_path(&path) };
        let spot = |at: AtLine| {
            (Spot::Line { file: file.clone(), line: self.sources.own_line(at.line) }, at.condition)
        };
        let spots = wanted.breakpoints.into_iter().map(spot).collect();
        self.sources.note(&path);
        self.set(session, &Origin::File(path), spots)
    }

    pub(in crate::dap) fn set_function_breakpoints(
        &mut self,
        session: &mut Session,
        wanted: InFunctions,
    ) -> Answer {
        let spot = |AtName { name, condition }| match name.strip_prefix(HOST_PREFIX) {
            Some(function) => (Spot::Function(function.trim().into()), condition),
            None => (Spot::Launch(name), condition),
        };
        self.set(session, &Origin::Functions, wanted.breakpoints.into_iter().map(spot).collect())
    }
}
