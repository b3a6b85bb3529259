//! A lane's step, as single steps of its wave.

use acctrace_helper::{Event, Step};

use super::{Live, moving::SingleStep, reports::Hit};
use crate::helper::gpu::Wave;

pub(super) struct Stepping {
    step: Step,
    pub(super) wave: u64,
    lane: u32,
    has_executed: bool,
    /// The compiler has switched all lanes on for a moment, and this one was not active before.
    is_borrowed: bool,
    /// The block's other waves run too, since the wave has met a barrier.
    needs_block: bool,
    is_of_known_launch: bool,
}

impl Live {
    pub(super) fn plan_step(&mut self, step: Option<Step>) {
        let earlier = self.run.stepping.take();
        let Some(step) = step else { return };
        if let Some(earlier) = earlier.filter(|earlier| earlier.step.thread == step.thread) {
            self.run.stepping = Some(Stepping { step, ..earlier });
            return;
        }
        let mut waves = self.gpu.waves.values();
        let Some((wave, lane)) = waves.find_map(|it| Some((it, it.lane_of(&step.thread)?))) else {
            if !self.run.news.iter().any(|event| matches!(event, Event::LaneExited)) {
                self.run.news.push_back(Event::LaneExited);
            }
            return;
        };
        // The user has seen the wave at its breakpoint.
        self.run.unreported.remove(&wave.id);
        self.run.hits.retain(|hit| *hit != (wave.id, Hit::Step));
        self.run.stepping = Some(Stepping {
            step,
            wave: wave.id,
            lane,
            has_executed: false,
            is_borrowed: false,
            needs_block: false,
            is_of_known_launch: wave.dispatch.is_some(),
        });
    }

    /// Whether the wave is to run, and its hits to be reported.
    pub(super) fn is_needed(&self, wave: &Wave) -> bool {
        let Some(stepping) = &self.run.stepping else { return true };
        let thread = &stepping.step.thread;
        let is_near = wave.kernel_id() == thread.kernel
            && (wave.block == thread.block || !stepping.is_of_known_launch);
        wave.id == stepping.wave || stepping.needs_block && is_near
    }

    pub(super) fn call_for_the_block(&mut self) {
        let Some(stepping) = self.run.stepping.as_mut().filter(|it| !it.needs_block) else {
            return;
        };
        let wave = self.gpu.waves.get(&stepping.wave);
        stepping.needs_block = wave.is_some_and(|wave| self.gpu.is_at_barrier(wave));
    }

    /// The wave has executed one instruction. Returns whether that was for the step.
    pub(super) fn on_stepped(&mut self, wave: &Wave, single: &SingleStep) -> bool {
        let Some(stepping) = self.run.stepping.as_mut().filter(|it| it.wave == wave.id) else {
            return false;
        };
        let [was_on, is_on] = [single.active, wave.active].map(|it| it >> stepping.lane & 1 != 0);
        stepping.has_executed |= was_on && !stepping.is_borrowed;
        if was_on != is_on {
            let last = self.gpu.operation(wave.architecture, single.from);
            stepping.is_borrowed = is_on && last.is_some_and(|it| it.enables_all_lanes());
        }
        let has_left = is_on && !stepping.is_borrowed && !stepping.step.range.contains(&wave.pc);
        if stepping.has_executed && has_left {
            self.run.hits.push_back((wave.id, Hit::Step));
        }
        true
    }

    /// A stop that is about the step's lane ends the step.
    pub(super) fn on_reported(&mut self, wave: u64, lanes: u64) {
        let is_about = |it: &&mut Stepping| it.wave == wave && lanes >> it.lane & 1 != 0;
        if let Some(stepping) = self.run.stepping.as_mut().filter(is_about) {
            stepping.has_executed = false;
            self.run.hits.retain(|hit| *hit != (wave, Hit::Step));
        }
    }
}
