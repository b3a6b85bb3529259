//! The library's events, and the host's traps.

use acctrace_helper::{Event, HostTrap, Outcome, TrapCause};

use super::{Live, reports::Hit};
use crate::helper::ffi::{Of, abi::*, take_warning};

pub(super) fn refusal(warning: Option<String>) -> String {
    format!(
        "amd-dbgapi cannot debug the process's runtime{}; install the rocm-dbgapi of the same ROCm",
        warning.map(|text| format!(" ({text})")).unwrap_or_default()
    )
}

impl Live {
    pub(super) fn take_events(&mut self) -> Outcome<()> {
        while let Some((event, kind)) = self.gpu.session.next_event()? {
            let (session, of) = (&self.gpu.session, Of::Event(event));
            match kind {
                EVENT_KIND_WAVE_STOP | EVENT_KIND_WAVE_COMMAND_TERMINATED => {
                    let wave = session.get(of, EVENT_INFO_WAVE)?;
                    session.event_processed(event)?;
                    self.on_wave(wave)?;
                }
                EVENT_KIND_CODE_OBJECT_LIST_UPDATED | EVENT_KIND_RUNTIME => {
                    if kind == EVENT_KIND_RUNTIME
                        && session.get::<u32>(of, EVENT_INFO_RUNTIME_STATE)?
                            == RUNTIME_STATE_LOADED_ERROR_RESTRICTION
                    {
                        self.run.news.push_back(Event::Note { text: refusal(take_warning()) });
                    }
                    self.run.loader_events.push(event);
                    self.on_code_changed()?;
                }
                EVENT_KIND_BREAKPOINT_RESUME => {
                    let tid: u64 = session.get(of, EVENT_INFO_CLIENT_THREAD)?;
                    session.event_processed(event)?;
                    // The thread may have been killed, or acctrace have gone.
                    let _ = self.host.go(tid as u32, None);
                }
                _ => {
                    let text = "a queue of the GPU has failed, and the runtime is told so".into();
                    self.run
                        .news
                        .extend((kind == EVENT_KIND_QUEUE_ERROR).then_some(Event::Note { text }));
                    session.event_processed(event)?;
                }
            }
        }
        Ok(())
    }

    /// It has stopped or ended. A single step that was told to stop is reported as if it had ended.
    pub(super) fn on_wave(&mut self, id: u64) -> Outcome<()> {
        let (session, step) = (&self.gpu.session, self.run.single_steps.remove(&id));
        match session.get::<u32>(Of::Wave(id), WAVE_INFO_STATE) {
            Err(failure) if failure.code == STATUS_ERROR_INVALID_WAVE_ID => {
                if self.run.stepping.take_if(|stepping| stepping.wave == id).is_some() {
                    self.run.news.push_back(Event::LaneExited);
                }
                return Ok(());
            }
            Ok(state) if state != WAVE_STATE_STOP => {
                self.run.single_steps.extend(step.map(|step| (id, step)));
                return Ok(());
            }
            state => _ = state?,
        }
        if self.gpu.waves.contains_key(&id) {
            return Ok(());
        }
        if let Some(displacement) = step.and_then(|step| step.displacement) {
            session.complete_displacement(id, displacement)?;
        }
        self.gpu.learn_of(id)?;
        let wave = self.gpu.waves[&id].clone();
        if wave.reasons & WAVE_STOP_REASON_WATCHPOINT != 0 && !self.run.is_leaving {
            let hits = self.watch_hits(&wave);
            self.run.hits.extend(hits.into_iter().map(|hit| (id, hit)));
        }
        self.run.hits.extend(wave.fault.as_ref().map(|_| (id, Hit::Fault)));
        let has_moved = |from| wave.pc != from || wave.reasons & WAVE_STOP_REASON_SINGLE_STEP != 0;
        let has_arrived = match step {
            Some(step) if !has_moved(step.from) => {
                self.run.passing.insert(id);
                false
            }
            Some(step) => self.on_stepped(&wave, &step),
            None => false,
        };
        if has_arrived || wave.is_past_trap {
            self.run.passing.insert(id);
            self.run.unreported.insert(id);
            self.run.hits.push_back((id, Hit::Breakpoint));
        }
        Ok(())
    }

    fn on_code_changed(&mut self) -> Outcome<()> {
        let gone = self.gpu.refresh_code()?;
        self.run.breakpoints.retain(|address, _| !gone.iter().any(|it| it.contains(address)));
        if !self.run.news.iter().any(|event| matches!(event, Event::CodeChanged)) {
            self.run.news.push_back(Event::CodeChanged);
        }
        self.find_entries();
        self.patch()
    }

    /// The library flushes the GPU's caches then, so that it sees the new breakpoints.
    pub(super) fn let_loader_go(&mut self) -> Outcome<()> {
        for event in std::mem::take(&mut self.run.loader_events) {
            self.gpu.session.event_processed(event)?;
        }
        self.take_events()
    }

    pub(super) fn trapped(&mut self, trap: &HostTrap) -> Outcome<Vec<Event>> {
        if matches!(trap.cause, TrapCause::Signal { .. }) {
            return Ok(Vec::new());
        }
        self.on_launch_returned(trap)?;
        let loader = self.gpu.session.host_breakpoints().into_iter().find(|it| it.1 == trap.pc);
        if loader.map_or(Ok(true), |(id, _)| self.gpu.session.report_hit(id, trap.tid))? {
            self.host.go(trap.tid, None)?;
        }
        self.take_events()?;
        // No new code runs meanwhile, and the host may be running alone.
        if self.run.holds_new_waves {
            self.let_loader_go()?;
        }
        self.host.waker().wake();
        Ok(Vec::new())
    }
}
