//! Waves and dispatches, as the warps and kernels of the device model.

use std::{collections::BTreeMap, rc::Rc};

use acctrace_helper::{
    Cause, Kernel, Lane, LaneGroup, LaneState, Mask, Outcome, Residents, Stop, Thread, Triple,
    Warp, coordinates, linear,
};

use super::{Gpu, faults::Fault};
use crate::helper::ffi::{Of, Status, abi::*};

/// The one kernel of the waves that began before the hardware was told to record their dispatch.
const UNKNOWN_LAUNCH: u64 = 0;
const MAX_REMEMBERED_LAUNCHES: usize = 1024;

pub(crate) struct Dispatch {
    pub(crate) kernel: Kernel,
    pub(crate) entry: u64,
    pub(crate) queue: u64,
    pub(crate) packet: u64,
    work_items: Triple,
}

/// One that stands still.
#[derive(Clone, Default)]
pub(crate) struct Wave {
    pub(crate) id: u64,
    pub(crate) architecture: u64,
    pub(crate) device: u32,
    /// Without one, the wave is shown as a block of its own.
    pub(crate) dispatch: Option<Rc<Dispatch>>,
    pub(crate) block: Triple,
    pub(crate) first_thread: u64,
    pub(crate) lanes: u32,
    /// The lanes that have a thread, and those of them that take part in the next instruction.
    pub(crate) used: u64,
    pub(crate) active: u64,
    pub(crate) pc: u64,
    pub(crate) reasons: u32,
    /// The register is still past the breakpoint at `pc`. It is set back only when the wave goes
    /// on, so that whoever finds the wave stopped knows what to do.
    pub(crate) is_past_trap: bool,
    pub(crate) fault: Option<Fault>,
}

pub(crate) fn lanes_of(mask: u64) -> impl Iterator<Item = u32> {
    (0..64).filter(move |lane| mask >> lane & 1 != 0)
}

impl Wave {
    pub(crate) fn kernel(&self) -> Kernel {
        self.dispatch.as_ref().map(|it| it.kernel.clone()).unwrap_or_else(|| Kernel {
            id: UNKNOWN_LAUNCH,
            device: self.device,
            symbol: "<unknown launch>".into(),
            grid: [self.id.saturating_add(1), 1, 1],
            block: [64, 1, 1],
            unplaced: true,
            ..Kernel::default()
        })
    }

    pub(crate) fn kernel_id(&self) -> u64 {
        self.dispatch.as_ref().map_or(UNKNOWN_LAUNCH, |dispatch| dispatch.kernel.id)
    }

    fn block_size(&self) -> Triple {
        self.dispatch.as_ref().map_or([64, 1, 1], |dispatch| dispatch.kernel.block)
    }

    /// The lane that has these coordinates in the block.
    pub(crate) fn lane_at(&self, thread: Triple) -> Option<u32> {
        let number = linear(thread, self.block_size());
        let lane = number.checked_sub(self.first_thread).filter(|lane| *lane < 64)?;
        let is_in_block = coordinates(number, self.block_size()) == thread;
        (is_in_block && self.used >> lane & 1 != 0).then_some(lane as u32)
    }

    pub(crate) fn lane_of(&self, thread: &Thread) -> Option<u32> {
        let is_near = thread.kernel == self.kernel_id() && thread.block == self.block;
        self.lane_at(thread.thread).filter(|_| is_near)
    }

    /// A fault is reported after its instruction, and shown at it.
    pub(crate) fn shown_pc(&self) -> u64 {
        self.fault.as_ref().map_or(self.pc, |fault| fault.pc)
    }
}

/// `None` where the library does not know.
fn known<T>(answer: Status<T>) -> Status<Option<T>> {
    match answer {
        Err(failure) if failure.code == STATUS_ERROR_NOT_AVAILABLE => Ok(None),
        answer => answer.map(Some),
    }
}

impl Gpu {
    fn dispatch(&mut self, id: u64, device: u32) -> Status<Rc<Dispatch>> {
        if let Some(dispatch) = self.launches.get(&id) {
            return Ok(dispatch.clone());
        }
        let (session, of) = (&self.session, Of::Dispatch(id));
        let block: [u16; 3] = session.get(of, DISPATCH_INFO_WORKGROUP_SIZES)?;
        let block = block.map(|size| u64::from(size).max(1));
        let work_items: [u32; 3] = session.get(of, DISPATCH_INFO_GRID_SIZES)?;
        let work_items = work_items.map(|size| u64::from(size).max(1));
        let grid = [0, 1, 2].map(|axis| work_items[axis].div_ceil(block[axis]));
        let entry: u64 = session.get(of, DISPATCH_INFO_KERNEL_CODE_ENTRY_ADDRESS)?;
        let symbol = self.function_at(entry).map_or_else(|| format!("{entry:#x}"), |it| it.symbol);
        let dispatch = Rc::new(Dispatch {
            kernel: Kernel { id, device, symbol, grid, block, ..Kernel::default() },
            entry,
            queue: session.get(of, DISPATCH_INFO_QUEUE)?,
            packet: session.get(of, DISPATCH_INFO_OS_QUEUE_PACKET_ID)?,
            work_items,
        });
        if self.launches.len() >= MAX_REMEMBERED_LAUNCHES {
            self.launches.clear();
        }
        Ok(self.launches.entry(id).or_insert(dispatch).clone())
    }

    /// Reads the state of a wave that has stopped.
    pub(crate) fn learn_of(&mut self, id: u64) -> Status<()> {
        let of = Of::Wave(id);
        let agent: u64 = self.session.get(of, WAVE_INFO_AGENT)?;
        let device = self.agents.iter().position(|each| each.id == agent).unwrap_or(0) as u32;
        let lanes = self.session.get::<u64>(of, WAVE_INFO_LANE_COUNT)?.clamp(1, 64);
        let mut wave =
            Wave { id, device, lanes: lanes as u32, block: [id, 0, 0], ..Wave::default() };
        let mut threads = lanes;
        if let Some(dispatch @ 1..) = known(self.session.get::<u64>(of, WAVE_INFO_DISPATCH))?
            && let Some(block) = known(self.session.get::<[u32; 3]>(of, WAVE_INFO_WORKGROUP_COORD))?
            && let Some(number) =
                known(self.session.get::<u32>(of, WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP))?
        {
            let dispatch = self.dispatch(dispatch, device)?;
            (wave.block, wave.first_thread) = (block.map(u64::from), u64::from(number) * lanes);
            // The last block of an axis may be smaller.
            let sizes = (0..3).map(|axis| {
                let size = dispatch.kernel.block[axis];
                dispatch.work_items[axis].saturating_sub(wave.block[axis] * size).min(size)
            });
            threads = sizes.product::<u64>().saturating_sub(wave.first_thread).clamp(1, lanes);
            wave.dispatch = Some(dispatch);
        }
        wave.used = u64::MAX >> (64 - threads);
        wave.active = self.session.get::<u64>(of, WAVE_INFO_EXEC_MASK)? & wave.used;
        wave.architecture = self.session.get(of, WAVE_INFO_ARCHITECTURE)?;
        wave.pc = self.session.get(of, WAVE_INFO_PC)?;
        wave.reasons = self.session.get(of, WAVE_INFO_STOP_REASON)?;
        let trap = wave.pc.wrapping_sub(self.trap_advance);
        // One of ours may have been taken out since. The debugger that wrote a core has done this.
        if wave.reasons & WAVE_STOP_REASON_BREAKPOINT != 0
            && self.is_live
            && self.read_code(trap, self.trap.len() as u64) != self.trap
        {
            (wave.pc, wave.is_past_trap) = (trap, true);
        }
        wave.fault = self.fault_of(&wave);
        self.waves.insert(id, wave);
        Ok(())
    }

    pub(crate) fn wave(&self, lane: Lane) -> Outcome<&Wave> {
        let wave = self.waves.get(&lane.warp).filter(|wave| lane.lane < wave.lanes);
        wave.ok_or_else(|| "that lane's wave does not stand still".into())
    }

    fn warp(&self, wave: &Wave) -> Warp {
        let faulted = wave.fault.as_ref().map_or(0, |fault| fault.lanes);
        let waits = wave.reasons == 0 && self.is_at_barrier(wave);
        let state = if waits { LaneState::AtBarrier } else { LaneState::Active };
        let pc = Some(wave.shown_pc());
        let groups = [
            (faulted, LaneState::Faulted, pc),
            (wave.active & !faulted, state, pc),
            (wave.used & !wave.active & !faulted, LaneState::Diverged, None),
        ];
        let groups = groups.into_iter().filter(|group| group.0 != 0);
        let group = |(lanes, state, pc)| LaneGroup { lanes: Mask(vec![lanes]), state, pc };
        let (id, block, first_thread) = (wave.id, wave.block, wave.first_thread);
        let (kernel, groups) = (wave.kernel_id(), groups.map(group).collect());
        Warp { id, kernel, block, first_thread, groups, ..Warp::default() }
    }

    pub(crate) fn stop(&self, wave: &Wave, cause: Cause, lanes: u64) -> Stop {
        let (kernel, warp) = (wave.kernel(), self.warp(wave));
        Stop { cause, kernel, warp, lanes: Mask(vec![lanes]), breakpoint: None }
    }

    pub(crate) fn residents(&self) -> Residents {
        // The last wave has the largest grid for an unknown launch.
        let last = BTreeMap::from_iter(self.waves.values().map(|wave| (wave.kernel_id(), wave)));
        Residents {
            kernels: last.into_values().map(Wave::kernel).collect(),
            warps: self.waves.values().map(|wave| self.warp(wave)).collect(),
        }
    }
}
