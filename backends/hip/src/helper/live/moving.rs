//! Stops waves, and lets them go.

use std::{
    thread,
    time::{Duration, Instant},
};

use acctrace_helper::{Event, Outcome, Resume};

use super::Live;
use crate::helper::{
    ffi::{All, abi::*},
    gpu::Wave,
};

const STOP_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct SingleStep {
    pub(super) from: u64,
    pub(super) active: u64,
    /// It executes a copy of the instruction, so that the breakpoint can stay for other waves.
    pub(super) displacement: Option<u64>,
}

impl Live {
    pub(super) fn suspend(&mut self) -> Outcome<()> {
        (self.run.stepping, self.run.is_paused, self.run.is_suspended) = (None, true, true);
        self.hold_new_waves(true)?;
        self.let_loader_go()?;
        self.stop_all(STOP_PATIENCE)
    }

    pub(super) fn stop_all(&mut self, patience: Duration) -> Outcome<()> {
        let mut all_told: Option<Instant> = None;
        loop {
            let mut running = self.gpu.session.list(All::Waves)?;
            self.take_events()?;
            // Waves end with their queue, even while they stand still.
            running.sort_unstable();
            self.gpu.waves.retain(|id, _| running.binary_search(id).is_ok());
            running.retain(|id| !self.gpu.waves.contains_key(id));
            if running.is_empty() {
                return Ok(());
            }
            if all_told.is_some_and(|then| then.elapsed() > patience) {
                return Err(format!("{} waves do not stop; the GPU may hang", running.len()));
            }
            if all_told.is_some() {
                thread::sleep(Duration::from_millis(1));
            }
            for id in running {
                let Err(failure) = self.gpu.session.stop_wave(id) else { continue };
                match failure.code {
                    STATUS_ERROR_WAVE_STOPPED => self.on_wave(id)?,
                    STATUS_ERROR_WAVE_OUTSTANDING_STOP | STATUS_ERROR_INVALID_WAVE_ID => {}
                    _ => return Err(failure.into()),
                }
            }
            self.take_events()?;
            all_told.get_or_insert_with(Instant::now);
        }
    }

    pub(super) fn hold_new_waves(&mut self, holds: bool) -> Outcome<()> {
        if holds != self.run.holds_new_waves {
            let creation = if holds { WAVE_CREATION_STOP } else { WAVE_CREATION_NORMAL };
            self.gpu.session.set_wave_creation(creation)?;
            self.run.holds_new_waves = holds;
        }
        Ok(())
    }

    pub(super) fn resume(&mut self, how: Resume) -> Outcome<()> {
        (self.run.is_paused, self.run.until_idle, self.run.last_look) =
            (false, how.until_idle, None);
        self.plan_step(how.step);
        if !self.run.news.iter().any(|event| matches!(event, Event::CodeChanged)) {
            self.let_loader_go()?;
        }
        self.drive()
    }

    /// While something is left to report nothing goes, so that all then go in one batch.
    pub(super) fn drive(&mut self) -> Outcome<()> {
        self.call_for_the_block();
        if !self.run.news.is_empty() || self.next_hit().is_some() {
            self.host.waker().wake();
            return Ok(());
        }
        self.run.is_suspended = false;
        let goes = |wave: &&Wave| self.is_needed(wave) && !self.is_at_entry(wave);
        for wave in Vec::from_iter(self.gpu.waves.values().filter(goes).cloned()) {
            self.go(&wave)?;
        }
        self.bequeath()?;
        self.hold_new_waves(self.run.holds_new_waves && self.run.stepping.is_some())
    }

    pub(super) fn go(&mut self, wave: &Wave) -> Outcome<()> {
        let id = wave.id;
        if wave.is_past_trap {
            self.gpu.set_pc(wave, wave.pc)?;
            self.gpu.waves.entry(id).and_modify(|wave| wave.is_past_trap = false);
        }
        let exceptions = wave.fault.as_ref().map_or(0, |fault| fault.exceptions);
        let steps = exceptions == 0 && self.run.stepping.as_ref().is_some_and(|it| it.wave == id);
        let passes = steps || exceptions == 0 && self.run.passing.contains(&id);
        let saved = self.gpu.patches.get(&wave.pc).filter(|_| passes);
        let displacement = match saved.map(|saved| self.gpu.session.displace(id, saved)) {
            // The end of another wave's step frees one.
            Some(Err(it)) if it.code == STATUS_ERROR_DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE => {
                return Ok(());
            }
            Some(Err(it)) if it.code == STATUS_ERROR_ILLEGAL_INSTRUCTION => {
                self.give_up_trap(wave.pc)?;
                None
            }
            other => other.transpose()?,
        };
        if displacement.is_some() {
            self.note_displacement(wave)?;
        }
        let mut mode = RESUME_MODE_NORMAL;
        if steps || displacement.is_some() {
            let step = SingleStep { from: wave.pc, active: wave.active, displacement };
            self.run.single_steps.insert(id, step);
            mode = RESUME_MODE_SINGLE_STEP;
        }
        self.gpu.waves.remove(&id);
        self.run.passing.remove(&id);
        self.run.unreported.remove(&id);
        match self.gpu.session.resume_wave(id, mode, exceptions) {
            Err(failure) if failure.code == STATUS_ERROR_INVALID_WAVE_ID => self.on_wave(id),
            other => Ok(other?),
        }
    }
}
