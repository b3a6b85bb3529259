//! What acctrace is told when it polls.

use acctrace_helper::{Cause, Event, Mask, Outcome};

use super::{Engine, Phase, hits::site_of};
use crate::helper::gpu::{Gpu as _, WarpAt};

const MAX_NOTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Finding {
    Entered(WarpAt),
    Hit(WarpAt),
    Step(WarpAt, u32),
    Fault(WarpAt),
    LaneExited,
}

impl Engine {
    /// Each is said once.
    pub(super) fn note(&mut self, text: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&text) {
            self.notes.push(text.clone());
            self.news.push(Event::Note { text });
        }
    }

    /// The program ends of its fault once the devices run, and nobody would poll after that.
    pub(super) fn has_untold_fault(&self) -> bool {
        let has_note = self.news.iter().any(|event| matches!(event, Event::Note { .. }));
        self.phase == Phase::Attached
            && self.failure.is_none()
            && self.faults.are_fatal()
            && has_note
    }

    pub(in crate::helper::live) fn has_news(&self) -> bool {
        let has_stop = !self.is_held && (self.finding.is_some() || self.modules.have_changed());
        self.phase == Phase::Attached
            && (has_stop || !self.news.is_empty() || self.failure.is_some())
    }

    /// Some news make acctrace stop, and a stop in the same answer would then be lost.
    pub(in crate::helper::live) fn poll(&mut self) -> Outcome<Vec<Event>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        } else if self.is_held || !self.news.is_empty() {
            return Ok(std::mem::take(&mut self.news));
        }
        let event = match self.finding.take() {
            _ if self.modules.have_changed() => {
                self.on_code_reported();
                Event::CodeChanged
            }
            Some(finding) => self.describe(finding)?,
            None => return Ok(Vec::new()),
        };
        self.is_held = true;
        self.halt().map(|()| vec![event])
    }

    fn describe(&mut self, finding: Finding) -> Outcome<Event> {
        let (at, cause) = match finding {
            Finding::LaneExited => {
                self.step = None;
                return Ok(Event::LaneExited);
            }
            Finding::Fault(at) => {
                let stop = self.inspector.fault(at)?.ok_or("a faulted warp has gone")?;
                self.faults.mark(at.device, Some(self.gpu().warp(at)?.grid));
                return Ok(Event::Stopped(stop.into()));
            }
            Finding::Entered(at) => (at, Cause::Entered),
            Finding::Hit(at) => (at, Cause::Breakpoint),
            Finding::Step(at, _) => (at, Cause::Step),
        };
        let (state, mut stop) = (self.gpu().warp(at)?, self.inspector.stop(at, cause)?);
        let hits = self.unreported_lanes(at, &state);
        let lanes = match finding {
            Finding::Hit(_) => hits,
            Finding::Step(_, lane) => 1 << lane,
            _ => state.active,
        };
        // A breakpoint that is meant only for other lanes is still to be reported.
        self.hits.mark(
            at,
            &state,
            if hits & lanes == 0 { state.active & !hits } else { state.active },
        );
        self.step.take_if(|step| step.at == at && lanes >> step.lane & 1 != 0);
        if matches!(finding, Finding::Entered(_)) {
            self.enter(None)?;
        }
        let site = site_of(at, &state);
        let asked = self.breakpoints.asked.get(&site).into_iter().flatten();
        stop.breakpoint = asked.map(|each| each.address).find(|address| *address != site.1);
        (stop.lanes, self.last_stop) = (Mask(vec![lanes.into()]), at);
        Ok(Event::Stopped(stop.into()))
    }
}
