//! A worker's work-items as the lanes of one warp.

use acctrace_helper::{
    Frame, FrameRegister, Host, LaneGroup, LaneState, Mask, Outcome, Place, Warp,
};

use super::{
    code::LANE_REGISTER,
    worker::{Call, Turn, Worker},
};

impl Worker {
    /// Whether the thread's registers and innermost frames are this lane's.
    pub(super) fn is_running(&self, lane: u32) -> bool {
        match self.turn {
            Turn::Of { lane: running, .. } => lane == running,
            other => other == Turn::Merged,
        }
    }

    /// Whom a stop at this instruction is about.
    pub(super) fn running_lanes(&self) -> Mask {
        match self.turn {
            Turn::Of { lane, .. } => Mask::from_iter([lane]),
            _ => (0..self.lanes).collect(),
        }
    }

    /// With the address at which the lane goes on, where that is known.
    pub(super) fn state(&self, lane: u32) -> (LaneState, Option<u64>) {
        let (running, region) = match (self.turn, &self.code.kernel) {
            (Turn::Of { lane, region }, Some(kernel)) => (lane, kernel.region(region)),
            (Turn::Before, _) => return (LaneState::NotStarted, None),
            (Turn::Between, _) => return (LaneState::Diverged, None),
            (Turn::After, _) => return (LaneState::Exited, None),
            _ => return (LaneState::Active, Some(self.pc())),
        };
        match region.next[..] {
            _ if lane == running => (LaneState::Active, Some(self.pc())),
            _ if lane > running && region.is_first => (LaneState::NotStarted, None),
            _ if lane > running => (LaneState::Diverged, Some(region.start)),
            [] => (LaneState::Exited, None),
            [next] if !region.may_be_last => (LaneState::AtBarrier, Some(next)),
            _ => (LaneState::AtBarrier, None),
        }
    }

    pub(super) fn warp(&self, unit: u32, has_faulted: bool) -> Warp {
        let cuts = match self.turn {
            Turn::Of { lane, .. } => vec![0, lane, lane + 1, self.lanes],
            _ => vec![0, self.lanes],
        };
        let group = |cut: &[u32]| {
            let (state, pc) = match self.state(cut[0]) {
                (LaneState::Active, pc) if has_faulted => (LaneState::Faulted, pc),
                other => other,
            };
            LaneGroup { lanes: (cut[0]..cut[1]).collect(), state, pc }
        };
        Warp {
            id: self.tid.into(),
            kernel: self.command.id,
            unit,
            block: self.block,
            first_thread: 0,
            groups: cuts.windows(2).filter(|cut| cut[0] < cut[1]).map(group).collect(),
        }
    }

    /// Where a lane's frame is shown.
    pub(super) fn pc_of(&self, lane: u32) -> u64 {
        match (self.state(lane), self.turn, &self.code.kernel) {
            ((_, Some(pc)), ..) => pc,
            ((LaneState::NotStarted, _), Turn::Of { region, .. }, Some(kernel)) => {
                kernel.region(region).start
            }
            (_, Turn::Of { region, .. }, Some(kernel)) => kernel.region(region).end,
            _ => self.pc(),
        }
    }

    pub(super) fn frames(&self, host: &Host, lane: u32) -> Outcome<Vec<Frame>> {
        let describe = |(level, call): (usize, &Call)| Frame {
            pc: call.registers.pc(),
            cfa: call.cfa,
            registers: call.registers.listed(level == 0 && self.is_running(lane)),
            // Where the work-items are merged, no variable is known to be this one's.
            per_block: self.turn == Turn::Merged && self.lanes > 1,
            only_elements: self.turn == Turn::Merged && self.lanes > 1,
            ..Frame::default()
        };
        let mut frames = Vec::from_iter(self.calls.iter().enumerate().map(describe));
        let Some(mut kernel) = frames.pop() else { return Ok(frames) };
        if !self.is_running(lane) {
            frames.clear();
            (kernel.pc, kernel.only_elements) = (self.pc_of(lane), true);
        }
        kernel.only_elements |= !self.code.is_for_one_size;
        kernel.per_block = self.lanes > 1 || kernel.only_elements;
        kernel.places = self.places(host)?;
        if let (Turn::Merged, Some(arguments)) = (self.turn, self.arguments) {
            kernel.pointers = self.command.first_words(host, arguments).unwrap_or_default();
        }
        let number = LANE_REGISTER.into();
        kernel.registers.push(FrameRegister { number, value: lane.into(), name: None });
        // Its elements still hold what an earlier block has left there.
        if self.state(lane).0 == LaneState::NotStarted || self.turn == Turn::After {
            kernel.registers.clear();
        }
        frames.push(kernel);
        Ok(frames)
    }

    /// Only if the debug information and the runtime agree on the sizes.
    fn places(&self, host: &Host) -> Outcome<Vec<Place>> {
        if self.code.locals.is_empty() {
            return Ok(Vec::new());
        }
        let (declared, buffers) = (&self.code.locals, self.local_memory(host)?.variables);
        let sizes = buffers.iter().map(|buffer| Some(buffer.end - buffer.start));
        let agree = declared.iter().map(|local| local.bytes).eq(sizes);
        let places = declared.iter().zip(buffers).filter(|_| agree);
        Ok(places
            .map(|(local, at)| Place { name: local.name.clone(), address: at.start })
            .collect())
    }
}
