//! A lane's step. Its warp moves alone, unless it cannot get on without the rest of the device.

use std::time::Duration;

use acctrace_helper::{Outcome, Step, Thread};

use super::{Engine, Finding, Turn, breakpoints::Site, hits::site_of};
use crate::helper::{
    gpu::{Gpu as _, INSTRUCTION_BYTES, WarpAt, WarpState, kernel_id, lanes_of},
    live::{ffi::codes::step, instructions::Instruction},
};

/// After so many moves the whole device runs, in case the lane waits for some other block.
const MOVES_ALONE: u32 = 1 << 14;
/// After so many moves of its warp without it, the lane is awaited with breakpoints.
const MOVES_WITHOUT_LANE: u32 = 1 << 10;
const MAX_STALLS: u32 = 4;
/// Shorter runs of instructions are not worth the engine's temporary breakpoint.
const MIN_RUN: u64 = 3;
const MAX_RUN: u64 = 256;
const LOOK_PERIOD: Duration = Duration::from_millis(50);

#[derive(Default, Clone)]
pub(super) struct Stepping {
    asked: Step,
    pub(super) at: WarpAt,
    pub(super) lane: u32,
    first_pc: u64,
    has_moved: bool,
    moves: u32,
    moves_without_lane: u32,
    /// Moves in a row that have changed nothing.
    stalls: u32,
    /// While the whole device runs for it: whether that has begun, and where its warp is awaited.
    shared_run: Option<bool>,
    pub(super) stops: Vec<Site>,
}

impl Stepping {
    /// Returns when to look whether the lane is still there.
    pub(super) fn before_run(&mut self) -> Duration {
        self.shared_run = Some(true);
        LOOK_PERIOD
    }

    fn share(&mut self, stops: &[u64]) {
        self.stops = stops.iter().map(|pc| (self.at.device, *pc)).collect();
        (self.shared_run, self.moves, self.moves_without_lane, self.stalls) =
            (Some(false), 0, 0, 0);
    }
}

fn lane_of(thread: Thread, at: WarpAt, state: &WarpState) -> Option<u32> {
    let is_block = (kernel_id(at.device, state.grid), state.block) == (thread.kernel, thread.block);
    let is_it = |lane: &u32| state.lanes[*lane as usize].thread.map(u64::from) == thread.thread;
    lanes_of(state.valid).find(is_it).filter(|_| is_block)
}

impl Engine {
    pub(super) fn ask_for_step(&mut self, asked: Option<Step>) -> Outcome<()> {
        let last = self.step.take();
        let Some(asked) = asked else { return Ok(()) };
        let hint = last.as_ref().map_or(self.last_stop, |last| last.at);
        let is_same =
            |it: &Stepping| (it.asked.thread, &it.asked.range) == (asked.thread, &asked.range);
        if let Some(last) = last.filter(is_same) {
            self.step = Some(last);
            return Ok(());
        }
        let mut step = Stepping { asked, ..Stepping::default() };
        if let Some((at, lane, state)) = self.find_lane(step.asked.thread, hint, true)? {
            (step.at, step.lane, step.first_pc) = (at, lane, state.lanes[lane as usize].pc);
            // It leaves a breakpoint at which it starts.
            let beside =
                lanes_of(state.valid).filter(|it| state.lanes[*it as usize].pc == step.first_pc);
            self.hits.mark(at, &state, beside.fold(0, |mask, lane| mask | 1 << lane));
        }
        self.step = Some(step);
        Ok(())
    }

    /// A block that was preempted while the device ran may come back elsewhere.
    fn find_lane(
        &self,
        thread: Thread,
        hint: WarpAt,
        may_be_elsewhere: bool,
    ) -> Outcome<Option<(WarpAt, u32, WarpState)>> {
        let look = |at: WarpAt| {
            let state = self.gpu().state(at)?;
            Ok(state.and_then(|state| Some((at, lane_of(thread, at, &state)?, state))))
        };
        let at_hint = if self.gpu().in_use.contains(&hint.device) { look(hint) } else { Ok(None) };
        match at_hint {
            Ok(None) if may_be_elsewhere => {
                self.gpu().warps()?.into_iter().find_map(|at| look(at).transpose()).transpose()
            }
            found => found,
        }
    }

    /// `None` where the whole device is to run.
    pub(super) fn step_turn(&mut self) -> Outcome<Option<Turn>> {
        let Some(step) = &self.step else { return Ok(None) };
        let found = self.find_lane(step.asked.thread, step.at, step.shared_run.is_some())?;
        let (Some((at, lane, state)), Some(step)) = (found, &mut self.step) else {
            return Ok(Some(Turn::Found(Finding::LaneExited)));
        };
        let (pc, is_active) = (state.lanes[lane as usize].pc, state.active >> lane & 1 != 0);
        (step.at, step.lane, step.has_moved) = (at, lane, step.has_moved || pc != step.first_pc);
        let site = site_of(at, &state);
        if lanes_of(state.valid).any(|lane| state.lanes[lane as usize].exception != 0) {
            step.share(&[]);
            return Ok(None);
        } else if step.has_moved && is_active && !step.asked.range.contains(&pc) {
            return Ok(Some(Turn::Found(Finding::Step(at, lane))));
        } else if step.shared_run.is_some_and(|has_begun| !has_begun || !step.stops.contains(&site))
        {
            return Ok(None);
        }
        (step.shared_run, step.stops) = (None, Vec::new());
        let is_stuck = step.stalls >= MAX_STALLS || step.moves_without_lane >= MOVES_WITHOUT_LANE;
        if is_stuck || step.moves >= MOVES_ALONE {
            // A lane that waits in a barrier goes on behind it.
            let next = pc + INSTRUCTION_BYTES;
            let stops: &[u64] = match (is_active, is_stuck) {
                (true, true) => &[next],
                (true, false) => &[pc],
                (false, _) => &[pc, next],
            };
            step.share(stops);
            return Ok(None);
        }
        let (range, has_stalled) = (step.asked.range.clone(), step.stalls > 0);
        if self.unreported_lanes(at, &state) != 0 {
            return Ok(Some(Turn::Found(Finding::Hit(at))));
        }
        let instruction = self.instruction(site)?;
        if (has_stalled || instruction.awaits_block())
            && let Some(turn) = self.gather_block(at, &state)?
        {
            return Ok(Some(turn));
        }
        let until = (is_active && !has_stalled && !instruction.may_divert() && range.contains(&pc))
            .then(|| self.end_of_straight_code(site, range.end))
            .flatten();
        self.move_warp(at, lane, &state, until).map(|()| Some(Turn::Again))
    }

    fn move_warp(
        &mut self,
        at: WarpAt,
        lane: u32,
        before: &WarpState,
        until: Option<u64>,
    ) -> Outcome<()> {
        let (site, is_active, own) =
            (site_of(at, before), before.active >> lane & 1 != 0, 1 << at.warp);
        // To pass a barrier of the warp in one go, the engine lets the other lanes run freely.
        let flags = if is_active { step::NONE } else { step::NO_STEP_OVER_WARP_BARRIERS };
        let moved = match until {
            Some(until) if self.run_warps(at, own, until)? => Some(own),
            _ => self.single_step(at, site, lane, flags)?,
        };
        let after = self.gpu().state(at)?.unwrap_or_default();
        let has_stalled = (site_of(at, &after), after.active) == (site, before.active);
        let is_own_loop = has_stalled && moved.is_some() && self.instruction(site)?.is_branch();
        let Some(step) = &mut self.step else { return Ok(()) };
        step.has_moved |= is_active && is_own_loop;
        step.stalls = if has_stalled && !is_own_loop { step.stalls + 1 } else { 0 };
        step.moves_without_lane = if is_active { 0 } else { step.moves_without_lane + 1 };
        step.moves += 1;
        Ok(())
    }

    /// How far the warp is sure to get from an instruction that is no branch.
    fn end_of_straight_code(&self, (device, pc): Site, end: u64) -> Option<u64> {
        let end = end.min(self.inspector.code.function_at(pc)?.1.end);
        let count = (end.saturating_sub(pc) / INSTRUCTION_BYTES).min(MAX_RUN);
        let mut code =
            vec![0; (Some(count).filter(|count| *count >= MIN_RUN)? * INSTRUCTION_BYTES) as usize];
        self.api().readCodeMemory(device, pc, &mut code).ok()?;
        let address = |index: u64| pc + index * INSTRUCTION_BYTES;
        // The engine's own breakpoint must not fall on one of ours.
        let is_passed = |(index, bytes): &(u64, &[u8; 16])| {
            !Instruction::of(**bytes).may_divert() && !self.is_trap((device, address(index + 1)))
        };
        let passed = (0..).zip(code.as_chunks().0).take_while(is_passed).count() as u64;
        (passed >= MIN_RUN).then(|| address(passed))
    }
}
