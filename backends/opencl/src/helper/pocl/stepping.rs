//! Steps one work-item. While it is not its turn, its worker runs freely to the start of the next.

use std::ops::Range;

use acctrace_helper::{Cause, Event, HostTrap, LaneState, Outcome, Step, TrapCause, linear};
use iced_x86::Register;

use super::{
    Pocl,
    control::Verdict,
    worker::{Turn, Worker},
};

/// Of the saved `rip`, from the stack pointer at the start of a signal handler.
const INTERRUPTED_PC: u64 = 176;

pub(super) struct Stepping {
    pub(super) tid: u32,
    step: Step,
    lane: u32,
    /// Where the lane was said to be, until it has executed an instruction.
    origin: Option<u64>,
    /// The region in which it was last stepped.
    region: Option<usize>,
    /// The traps that end a free run.
    pub(super) awaited: Vec<u64>,
}

impl Stepping {
    /// `earlier` has been interrupted by a stop, and goes on if it is the same step.
    pub(super) fn new(worker: &Worker, step: Step, earlier: Option<Self>) -> Self {
        let is_same = |it: &Self| (it.step.thread, &it.step.range) == (step.thread, &step.range);
        if let Some(earlier) = earlier.filter(|it| is_same(it) && !worker.is_running(it.lane)) {
            return earlier;
        }
        let lane = linear(step.thread.thread, worker.command.block()) as u32;
        let origin =
            Some(worker.pc_of(lane)).filter(|_| worker.state(lane).0 != LaneState::NotStarted);
        Self { tid: worker.tid, step, lane, origin, region: None, awaited: Vec::new() }
    }

    fn has_arrived(&self, worker: &Worker) -> bool {
        worker.is_running(self.lane)
            && !self.step.range.contains(&worker.pc())
            && self.origin != Some(worker.pc())
    }

    /// How the worker goes on: in single steps within a range, or freely. `None` if the lane is gone.
    pub(super) fn next_move(&mut self, worker: &Worker) -> Option<Option<Range<u64>>> {
        let (kernel, pc) = (worker.code.kernel.as_ref(), worker.pc());
        self.awaited.clear();
        if worker.is_running(self.lane) {
            self.origin = None;
            self.region =
                if let Turn::Of { region, .. } = worker.turn { Some(region) } else { None };
            let range = &self.step.range;
            let within = kernel.map_or(range.clone(), |kernel| kernel.within_turn(pc, range));
            return Some(Some(if range.contains(&pc) { within } else { pc..pc }));
        }
        let (state, _) = worker.state(self.lane);
        let kernel = kernel.filter(|_| state != LaneState::Exited)?;
        self.awaited = match self.region.take().map(|done| &kernel.region(done).next) {
            Some(next) if next.is_empty() => return None,
            Some(next) => next.clone(),
            None if state == LaneState::NotStarted => worker.code.beginnings(),
            None => kernel.starts().collect(),
        };
        self.awaited.extend(worker.code.returns());
        Some(None)
    }
}

impl Pocl {
    /// For a trap of the thread that is being stepped.
    pub(super) fn judge_step(&mut self, trap: &HostTrap) -> Outcome<Verdict> {
        if trap.cause == TrapCause::Handler {
            return self.await_end_of_handler(trap.tid);
        }
        let worker = self.worker(trap.tid, Some(trap.pc))?;
        let exited = Verdict::Report(vec![Event::LaneExited]);
        let Some(stepping) = &self.stepping else { return Ok(Verdict::Go) };
        let Some(worker) = worker.filter(|worker| worker.has(&stepping.step.thread)) else {
            return Ok(exited);
        };
        if let Some(verdict) = self.judge_watch(&worker, trap) {
            return Ok(verdict);
        } else if stepping.has_arrived(&worker) {
            return Ok(self.stop(&worker, Cause::Step));
        } else if let Some(verdict) = self.judge_breakpoint(&worker) {
            return Ok(verdict);
        }
        let next = self.stepping.as_mut().and_then(|stepping| stepping.next_move(&worker));
        Ok(next.map_or(exited, |range| range.map_or(Verdict::Go, Verdict::Step)))
    }

    /// PoCL's own handler of a division by zero returns past the instruction.
    fn await_end_of_handler(&mut self, tid: u32) -> Outcome<Verdict> {
        let stack = self.registers_of(tid)?.get(Register::RSP).unwrap_or_default();
        let pc = self.host.word(stack.wrapping_add(INTERRUPTED_PC))?;
        let after = self.codes.at(pc).and_then(|code| code.instruction_after(pc));
        if let Some(stepping) = &mut self.stepping {
            stepping.origin = Some(pc);
            stepping.awaited = [pc].into_iter().chain(after).collect();
        }
        Ok(Verdict::Go)
    }
}
