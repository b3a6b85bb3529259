//! What a debugger does around each instruction: steps, breakpoints and watches.

use acctrace_helper::{Cause, Event, Kernel, Mask, Stop, Thread};

use super::Debugger;
use crate::{
    isa::Space,
    machine::{
        execute::Access,
        warp::{Block, lanes},
    },
};

/// For so long a step runs only what it needs. Then all run, in case its lane waits for them.
const TURNS_ALONE: u32 = 1 << 16;

impl Debugger {
    /// Whether a step keeps the turn in this block, and the warp that it gives it to.
    pub(in crate::machine) fn favours(&mut self, block: &Block) -> (bool, Option<usize>) {
        let own = self.step.as_mut().filter(|it| it.block == block.id && it.turns < TURNS_ALONE);
        let Some(step) = own else { return (false, None) };
        step.turns += 1;
        (true, (!block.warps[step.warp].waits(step.lane)).then_some(step.warp))
    }

    pub(in crate::machine) fn stop(
        &mut self,
        cause: Cause,
        kernel: &Kernel,
        block: &Block,
        warp: usize,
        lanes: u32,
    ) {
        self.step
            .take_if(|it| (it.block, it.warp) == (block.id, warp) && lanes >> it.lane & 1 != 0);
        let (kernel, lanes) = (kernel.clone(), Mask(vec![lanes.into()]));
        let stop = Stop { cause, kernel, warp: block.describe(warp), lanes, breakpoint: None };
        self.tell(Event::Stopped(stop.into()));
    }

    /// Also true for a warp whose hit has to wait until the step is over.
    pub(in crate::machine) fn stops_before(
        &mut self,
        kernel: &Kernel,
        block: &mut Block,
        warp: usize,
    ) -> bool {
        let Some((pc, active)) = block.warps[warp].next() else { return false };
        let mut hits = 0;
        for wanted in self.traps.breakpoints.iter().filter(|each| each.address == pc) {
            for lane in lanes(active & !block.warps[warp].reported) {
                let Thread { block, thread, .. } = block.thread(kernel, warp, lane);
                let fits = wanted.block.unwrap_or(block) == block
                    && wanted.thread.unwrap_or(thread) == thread;
                hits |= u32::from(fits) << lane;
            }
        }
        let step = self.step.as_ref().filter(|step| {
            (step.block, step.warp) == (block.id, warp) && !step.asked.range.contains(&pc)
        });
        let stepped = step.map_or(0, |step| u32::from(step.has_moved) << step.lane & active);
        let can_wait = self.step.as_ref().is_some_and(|step| {
            step.block != block.id || step.warp != warp && !block.warps[step.warp].waits(step.lane)
        });
        let (cause, lanes) = match self.entering_kernel.take_if(|id| *id == kernel.id) {
            Some(_) => (Cause::Entered, active),
            None if stepped != 0 => (Cause::Step, stepped),
            None if hits != 0 && can_wait => return true,
            None if hits != 0 => (Cause::Breakpoint, hits),
            None => return false,
        };
        // A breakpoint that is meant only for other lanes is still to be reported.
        block.warps[warp].reported |= if hits & lanes == 0 { active & !hits } else { active };
        self.stop(cause, kernel, block, warp, lanes);
        true
    }

    pub(in crate::machine) fn after(
        &mut self,
        kernel: &Kernel,
        block: &Block,
        warp: usize,
        active: u32,
        accesses: &[Access],
    ) {
        if let Some(step) = self.step.as_mut().filter(|it| (it.block, it.warp) == (block.id, warp))
        {
            step.has_moved |= active >> step.lane & 1 != 0;
            if block.warps[warp].exited >> step.lane & 1 != 0 {
                self.step = None;
                self.tell(Event::LaneExited);
            }
        }
        for watch in self.traps.watches.clone() {
            let touches = |access: &&Access| {
                let thread = block.thread(kernel, warp, access.lane);
                let sees_it = |owner: Thread| match Space::of(watch.address) {
                    Some(Space::Global) | None => true,
                    Some(Space::Parameter | Space::Constant) => owner.kernel == thread.kernel,
                    Some(Space::Shared) => Thread { thread: thread.thread, ..owner } == thread,
                    Some(Space::Local) => owner == thread,
                };
                (access.is_write || watch.reads)
                    && access.address < watch.address.saturating_add(watch.bytes)
                    && watch.address < access.address + access.bytes
                    && watch.owner.is_none_or(sees_it)
            };
            let lanes = accesses.iter().filter(touches).map(|access| 1 << access.lane).sum();
            if lanes != 0 {
                self.stop(Cause::Watch { address: watch.address }, kernel, block, warp, lanes);
            }
        }
    }
}
