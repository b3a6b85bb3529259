//! A lane's step or `finish` in progress.

use std::ops::Range;

use acctrace_helper::Step;
use acctrace_symbols::{Activation, AddressSpace, Machine as _, StackFrame};
use acctrace_values::Type;

use crate::{
    commands::CommandError,
    device::DeviceTarget,
    run::{Goal, position::Position},
};

pub(super) struct LanePlan {
    pub(super) step: Step,
    pub(super) goal: Goal,
    /// How often, this time included.
    pub(super) times: u32,
    pub(super) return_type: Option<Type>,
    origin: Position,
    /// How many calls deep the frame is in which it steps.
    depth: usize,
    /// The next report ends it.
    is_last: bool,
}

impl LanePlan {
    pub(super) fn begin(
        target: &DeviceTarget,
        tid: u32,
        frame: Option<Activation>,
        goal: Goal,
        times: u32,
    ) -> Result<Self, CommandError> {
        let thread = target.block.as_ref().ok_or(CommandError::NoLane)?.thread(tid);
        let (origin, step) = (Position::default(), Step { thread, range: 0..0 });
        let is_last = frame.is_none() || goal == Goal::Instruction { into: true };
        let mut plan = Self { step, goal, times, return_type: None, origin, depth: 0, is_last };
        let Some(frame) = frame else { return Ok(plan) };
        let (space, frames) = (target.space(), target.frames(tid)?);
        let pc = frames.first().ok_or(CommandError::NoFrame(0))?.pc;
        (plan.origin, plan.depth) = (Position::of(space, &frame), frames.len() - frame.level);
        let leaves = match goal {
            Goal::Instruction { .. } => return Ok(plan),
            Goal::Finish => plan.origin.chain.len() == 1,
            Goal::Line { .. } => !plan.origin.has_line(),
        };
        if leaves && plan.depth == 1 {
            let has_line = plan.origin.has_line() || goal == Goal::Finish;
            return Err(if has_line {
                CommandError::KernelFrame
            } else {
                CommandError::NoLaneLine
            });
        }
        let line = space.line_at(pc).filter(|_| !leaves && frame.level == 0);
        plan.step.range = line.map_or_else(|| code_around(space, pc), |span| span.addresses);
        Ok(plan)
    }

    /// The lane has moved. With a result it has arrived, and has yet to be said to be in so many
    /// inlined functions; otherwise `step` is the next one.
    pub(super) fn advance(
        &mut self,
        target: &DeviceTarget,
        tid: u32,
    ) -> Result<Option<usize>, CommandError> {
        let (space, frames) = (target.space(), target.frames(tid)?);
        let (address, depth) = (frames.first().ok_or(CommandError::NoFrame(0))?.pc, frames.len());
        let here = StackFrame { address, lookup_address: address };
        let is_leaving = self.goal == Goal::Finish && self.origin.chain.len() == 1;
        let enters = self.goal == Goal::Line { into: true } && depth == self.depth + 1;
        self.step.range = match self.goal {
            _ if self.is_last => return Ok(Some(0)),
            _ if enters && space.line_at(address).is_some() => {
                let function = space.function_at(address);
                let Some(function) =
                    function.filter(|each| (each.entry..each.body).contains(&address))
                else {
                    return Ok(Some(space.frames_at(here).len() - 1));
                };
                self.is_last = true;
                function.entry..function.body
            }
            _ if depth > self.depth => code_around(space, address),
            Goal::Instruction { .. } => return Ok(Some(0)),
            Goal::Finish if depth < self.depth => return Ok(Some(0)),
            _ if depth == self.depth && (is_leaving || !self.origin.has_line()) => {
                code_around(space, address)
            }
            goal => {
                if std::mem::replace(&mut self.depth, depth) > depth {
                    self.origin = Position::after_return(space, address, None);
                }
                match self.origin.progress(goal, space, address, Position::at(space, here, None)) {
                    Ok(hidden) => return Ok(Some(hidden)),
                    Err(range) => range,
                }
            }
        };
        Ok(None)
    }
}

/// The function at `address`, or all that lies between the code objects around it.
fn code_around(space: &AddressSpace, address: u64) -> Range<u64> {
    if let Some(function) = space.function_at(address) {
        return function.addresses;
    }
    if space.mapping_at(address).is_some() {
        return 0..0;
    }
    let ranges = space.mappings().iter().map(|mapping| &mapping.range);
    let start = ranges.clone().map(|range| range.end).filter(|end| *end <= address).max();
    let end = ranges.map(|range| range.start).filter(|start| *start > address).min();
    start.unwrap_or(0)..end.unwrap_or(u64::MAX)
}
