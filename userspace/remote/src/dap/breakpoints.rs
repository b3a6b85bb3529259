//! The editor's breakpoints. One in a source file goes to whichever target has that line.

mod requests;

use std::path::PathBuf;

use acctrace_debugger::{
    BreakpointRow, HaltCause,
    commands::{CommandError, Session, Spot, TargetKind},
};
use serde_json::Value;

use super::sources::is_copy;

/// Matches every launch. Its stop attaches the device, for the lines that the host does not have.
const ANY_LAUNCH: &str = "**";

#[derive(Clone, PartialEq)]
enum Origin {
    Configuration,
    Functions,
    File(PathBuf),
}

struct Wanted {
    id: u32,
    origin: Origin,
    spot: Spot,
    condition: Option<String>,
    /// The session's numbers for it.
    on_host: Option<u32>,
    on_device: Option<u32>,
    error: Option<String>,
    /// What the editor was last told.
    told: Value,
}

#[derive(Default)]
pub(super) struct Breakpoints {
    all: Vec<Wanted>,
    made: u32,
    /// The session's numbers that are yet to be removed.
    dropped: Vec<u32>,
    any_launch: Option<u32>,
    /// Why the device cannot have breakpoints.
    refusal: Option<String>,
}

impl Wanted {
    fn is_nameless(&self) -> bool {
        matches!(&self.spot, Spot::Line { file, .. } if file.is_empty())
    }

    fn placed(&self, session: &Session) -> Option<BreakpointRow> {
        let rows = [self.on_host, self.on_device].into_iter().flatten();
        rows.filter_map(|number| session.breakpoint(number)).find(|row| !row.pending)
    }

    fn wants_device(&self, session: &Session) -> bool {
        let has = |number: Option<u32>| number.and_then(|number| session.breakpoint(number));
        matches!(self.spot, Spot::Line { .. })
            && self.error.is_none()
            && has(self.on_device).is_none()
            && has(self.on_host).is_none_or(|row| row.pending)
    }
}

impl Breakpoints {
    pub(super) fn new(patterns: &[String]) -> Self {
        let mut breakpoints = Self::default();
        breakpoints.replace(
            &Origin::Configuration,
            patterns.iter().map(|it| (Spot::Launch(it.clone()), None)),
        );
        breakpoints
    }

    /// Those that stay keep their ids and their counts.
    fn replace(&mut self, origin: &Origin, spots: impl Iterator<Item = (Spot, Option<String>)>) {
        let mut earlier = Vec::from_iter(self.all.extract_if(.., |each| each.origin == *origin));
        for (spot, condition) in spots {
            let condition = condition.filter(|text| !text.trim().is_empty());
            let same = earlier.iter().position(|it| it.spot == spot && it.condition == condition);
            self.made += 1;
            let (id, origin, (on_host, on_device, error, told)) =
                (self.made, origin.clone(), Default::default());
            let new = Wanted { id, origin, spot, condition, on_host, on_device, error, told };
            self.all.push(same.map_or(new, |index| earlier.swap_remove(index)));
        }
        self.dropped.extend(earlier.iter().flat_map(|it| [it.on_host, it.on_device]).flatten());
    }

    pub(super) fn are_all_launches(&self) -> bool {
        !self.all.is_empty() && self.all.iter().all(|each| matches!(each.spot, Spot::Launch(_)))
    }

    fn met(&self, session: &Session, cause: Option<&HaltCause>) -> Option<&Wanted> {
        let launch = session.about().and_then(|about| about.launch.as_ref());
        self.all.iter().find(|each| match (cause, &each.spot, launch) {
            (Some(HaltCause::Breakpoint { breakpoint }), ..) => {
                [each.on_host, each.on_device].contains(&Some(*breakpoint))
            }
            (None, Spot::Launch(pattern), Some((_, matched))) => *pattern == matched.pattern,
            _ => false,
        })
    }

    pub(super) fn hit(&self, session: &Session, cause: Option<&HaltCause>) -> Option<u32> {
        self.met(session, cause).map(|each| each.id)
    }

    /// Whether the stop is only for attaching the device, or in another kernel's source.
    pub(super) fn is_unwanted(&self, session: &mut Session, cause: Option<&HaltCause>) -> bool {
        let Some(met) = self.met(session, cause) else {
            let launch = session.about().and_then(|about| about.launch.as_ref());
            return cause.is_none()
                && launch.is_some_and(|(_, matched)| matched.pattern == ANY_LAUNCH);
        };
        let mut is_elsewhere = || {
            let sight = session.sight(TargetKind::Device).ok()?;
            let file =
                sight.machine.backtrace(sight.tid, sight.hidden + 1).ok()?.frames.pop()?.file?;
            let is_meant = |each: &Wanted| matches!(&each.origin, Origin::File(path) if each.spot == met.spot && is_copy(sight.machine.space(), &file, path));
            Some(!self.all.iter().any(is_meant))
        };
        met.is_nameless() && is_elsewhere() == Some(true)
    }

    /// The device's wait for a stop.
    fn place(&mut self, session: &mut Session, is_stopped: bool) {
        self.dropped
            .drain(..)
            .chain(self.any_launch.take())
            .for_each(|number| session.remove_breakpoint(number));
        let is_at_launch = session.about().is_some_and(|about| about.launch.is_some());
        for each in &mut self.all {
            let condition = each.condition.as_deref();
            if each.on_host.is_none() && each.error.is_none() && !each.is_nameless() {
                match session.add_spot(TargetKind::Host, &each.spot, condition) {
                    Ok(number) => each.on_host = Some(number),
                    Err(error) => each.error = Some(error.to_string()),
                }
            }
            if is_stopped
                && (is_at_launch || session.is_device_attached())
                && self.refusal.is_none()
                && each.wants_device(session)
            {
                match session.add_spot(TargetKind::Device, &each.spot, condition) {
                    Ok(number) => each.on_device = Some(number),
                    Err(error @ CommandError::Device(_)) => self.refusal = Some(error.to_string()),
                    Err(error) => each.error = Some(error.to_string()),
                }
            }
        }
        if self.refusal.is_none() && self.all.iter().any(|each| each.wants_device(session)) {
            self.any_launch =
                session.add_spot(TargetKind::Host, &Spot::Launch(ANY_LAUNCH.into()), None).ok();
        }
    }
}
