//! Blocks and warps. Each lane has its own program counter.

use acctrace_helper::{self as protocol, Kernel, LaneGroup, LaneState, Mask, Thread, Triple};

use super::Launch;
use crate::isa::{INSTRUCTION_BYTES, WARP};

pub(super) const MAX_WARPS_PER_BLOCK: u64 = 32;

pub(super) struct Block {
    pub(super) id: u64,
    pub(super) kernel: u64,
    pub(super) unit: usize,
    pub(super) index: Triple,
    pub(super) shared: Vec<u8>,
    pub(super) warps: Vec<Warp>,
    pub(super) turn: usize,
    pub(super) has_ended: bool,
}

/// The masks have a bit for each lane.
#[derive(Default)]
pub(super) struct Warp {
    pub(super) pcs: [u64; WARP],
    /// Lane after lane, like `local`.
    registers: Vec<u64>,
    local: Vec<u8>,
    /// A block's last warp may not be full.
    pub(super) present: u32,
    pub(super) exited: u32,
    pub(super) at_barrier: u32,
    pub(super) faulted: u32,
    /// They have been reported where they stand, so no breakpoint there stops them again.
    pub(super) reported: u32,
    pub(super) issued: u64,
}

pub(super) fn lanes(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lane)
    })
}

impl Warp {
    /// The address of the next instruction, and the lanes that take part. The lowest address goes
    /// first, which is what makes lanes reconverge.
    pub(super) fn next(&self) -> Option<(u64, u32)> {
        let ready = self.present & !(self.exited | self.at_barrier | self.faulted);
        let pc = lanes(ready).map(|lane| self.pcs[lane as usize]).min()?;
        Some((pc, self.at(pc, ready)))
    }

    pub(super) fn at(&self, pc: u64, among: u32) -> u32 {
        lanes(among).filter(|lane| self.pcs[*lane as usize] == pc).map(|lane| 1 << lane).sum()
    }

    pub(super) fn waits(&self, lane: u32) -> bool {
        self.at_barrier >> lane & 1 != 0
    }

    /// A lane's registers and local memory.
    pub(super) fn own(&mut self, lane: u32) -> (&mut [u64], &mut [u8]) {
        let part = |all: usize| lane as usize * all / WARP..(lane as usize + 1) * all / WARP;
        let (registers, local) = (part(self.registers.len()), part(self.local.len()));
        (&mut self.registers[registers], &mut self.local[local])
    }

    fn groups(&self) -> Vec<LaneGroup> {
        let group = |mask: u32, state, pc| LaneGroup { lanes: Mask(vec![mask.into()]), state, pc };
        let active = self.next().map_or(0, |(_, active)| active);
        let diverged = self.present & !(active | self.exited | self.at_barrier | self.faulted);
        let mut groups = Vec::new();
        for (mut rest, state) in [
            (self.faulted, LaneState::Faulted),
            (active, LaneState::Active),
            (diverged, LaneState::Diverged),
            (self.at_barrier, LaneState::AtBarrier),
        ] {
            while let Some(pc) = lanes(rest).next().map(|lane| self.pcs[lane as usize]) {
                let together = self.at(pc, rest);
                groups.push(group(together, state, Some(pc)));
                rest &= !together;
            }
        }
        groups.extend((self.exited != 0).then(|| group(self.exited, LaneState::Exited, None)));
        groups
    }
}

impl Block {
    pub(super) fn new(id: u64, launch: &Launch, unit: usize, index: Triple) -> Self {
        let (function, threads) = (&launch.function, launch.kernel.block.iter().product::<u64>());
        let warp = |first: u64| Warp {
            pcs: [launch.module.address(function.scope.code.start); WARP],
            registers: vec![0; WARP * usize::from(function.registers_end)],
            local: vec![0; WARP * function.local_end as usize],
            present: u32::MAX >> (first + WARP as u64).saturating_sub(threads),
            ..Warp::default()
        };
        let warps = (0..threads).step_by(WARP).map(warp).collect();
        let (kernel, shared) = (launch.kernel.id, vec![0; launch.shared_bytes]);
        Self { id, kernel, unit, index, shared, warps, turn: 0, has_ended: false }
    }

    /// Opens the barrier once all lanes that are left wait at it.
    pub(super) fn settle(&mut self) {
        if self.warps.iter().all(|warp| warp.exited | warp.at_barrier == warp.present) {
            self.has_ended = self.warps.iter().all(|warp| warp.at_barrier == 0);
            for warp in &mut self.warps {
                let waiting = lanes(std::mem::take(&mut warp.at_barrier));
                waiting.for_each(|lane| warp.pcs[lane as usize] += INSTRUCTION_BYTES);
            }
        }
    }

    pub(super) fn thread(&self, kernel: &Kernel, warp: usize, lane: u32) -> Thread {
        let thread = protocol::coordinates((warp * WARP) as u64 + u64::from(lane), kernel.block);
        Thread { kernel: kernel.id, block: self.index, thread }
    }

    pub(super) fn describe(&self, warp: usize) -> protocol::Warp {
        protocol::Warp {
            id: self.id * MAX_WARPS_PER_BLOCK + warp as u64,
            kernel: self.kernel,
            unit: self.unit as u32,
            block: self.index,
            first_thread: (warp * WARP) as u64,
            groups: self.warps[warp].groups(),
        }
    }
}
