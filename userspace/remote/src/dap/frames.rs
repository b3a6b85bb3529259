//! The threads and their stacks.

use acctrace_debugger::commands::{Session, TargetKind};
use acctrace_model::text::Safe;
use acctrace_symbols::Process;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, DapServer, Failure, State, thread_id, thread_of};

const MAX_FRAMES: usize = 1 << 14;
/// Of frames, and of variables that have parts, at one stop.
pub(super) const MAX_IDS: usize = 1 << 20;

/// A frame.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub(super) target: TargetKind,
    pub(super) tid: u32,
    pub(super) frame: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stack {
    thread_id: u32,
    #[serde(default)]
    start_frame: usize,
    #[serde(default)]
    levels: usize,
}

impl Place {
    pub(super) fn select(self, session: &mut Session) -> Result<(), Failure> {
        Ok(session.select(self.target, self.tid, Some(self.frame))?)
    }
}

impl DapServer {
    pub(super) fn threads(&mut self, session: &mut Session) -> Value {
        let entry = |target, tid, name: String| json!({"id": thread_id(target, tid), "name": Safe(&name).to_string()});
        let of_host = |tid, name: String| entry(TargetKind::Host, tid, format!("{name} ({tid})"));
        let mut threads = Vec::new();
        if self.state != State::Stopped {
            let pid = session.about().map(|about| about.pid).or(self.pid);
            let tids = pid.and_then(|pid| Process(pid).threads().ok()).unwrap_or_default();
            threads.extend(tids.into_iter().map(|tid| of_host(tid, Process(tid).name())));
            return json!({"threads": threads});
        }
        let current = session.current_target();
        let host = session.sight(TargetKind::Host).map(|sight| sight.machine.threads());
        threads.extend(host.into_iter().flatten().map(|thread| of_host(thread.tid, thread.name)));
        let device = self.shows_lanes.then(|| session.sight(TargetKind::Device).ok()).flatten();
        let lanes = device.iter().flat_map(|sight| sight.lanes());
        threads
            .extend(lanes.map(|it| {
                entry(TargetKind::Device, it.tid, format!("{} ({})", it.name, it.state))
            }));
        let _ = session.turn_to(current);
        json!({"threads": threads})
    }

    pub(super) fn stack(&mut self, session: &mut Session, wanted: Stack) -> Answer {
        let (target, tid) = thread_of(wanted.thread_id);
        let sight = session.sight(target)?;
        let first =
            wanted.start_frame.saturating_add(if sight.tid == tid { sight.hidden } else { 0 });
        let count = Some(wanted.levels).filter(|levels| *levels > 0).unwrap_or(MAX_FRAMES);
        let frames =
            sight.machine.backtrace(tid, first.saturating_add(count).min(MAX_FRAMES))?.frames;
        let mut shown = Vec::new();
        for (number, frame) in
            frames.iter().enumerate().skip(first).take(MAX_IDS - self.frames.len())
        {
            self.frames.push(Place { target, tid, frame: number });
            let place = frame.file.as_ref().zip(frame.line);
            let unnamed =
                || format!("{:#x} in {}", frame.address, frame.module.as_deref().unwrap_or("??"));
            shown.push(json!({
                "id": self.frames.len(),
                "name": Safe(&frame.function.clone().unwrap_or_else(unnamed)).to_string(),
                "source": place.map(|(file, _)| self.sources.describe(sight.machine.space(), file)),
                "line": place.map_or(0, |(_, line)| self.sources.shown_line(line)),
                "column": 0,
                "presentationHint": place.is_none().then_some("subtle"),
                "instructionPointerReference": super::memory::reference(target, tid, frame.address),
            }));
        }
        Ok(json!({"stackFrames": shown}))
    }

    pub(super) fn frame(&self, id: usize) -> Result<Place, Failure> {
        Ok(*self.frames.get(id.wrapping_sub(1)).ok_or("that frame is not of this stop")?)
    }
}
