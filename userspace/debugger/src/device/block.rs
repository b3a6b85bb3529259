//! One block of a kernel. Its lanes are the threads of the device target, numbered from 1.

use std::fmt;

use acctrace_helper::{
    Kernel, Lane, LaneGroup, LaneState, Thread, Triple, Warp, coordinates, linear,
};
use acctrace_model::text::Safe;
use acctrace_symbols::demangle;
use acctrace_values::Value;
use serde::Serialize;

use super::DeviceError;

const MAX_BLOCK_LANES: u64 = 1 << 16;

pub(crate) fn volume([x, y, z]: Triple) -> u64 {
    x.saturating_mul(y).saturating_mul(z)
}

pub(crate) fn check_kernel(kernel: &Kernel) -> Result<(), DeviceError> {
    (1..=MAX_BLOCK_LANES).contains(&volume(kernel.block)).then_some(()).ok_or_else(too_large)
}

pub(crate) fn check_warp(warp: &Warp) -> Result<(), DeviceError> {
    let words = warp.groups.iter().map(|group| group.lanes.0.len() as u64).max().unwrap_or(0);
    (warp.first_thread.max(words * 64) <= MAX_BLOCK_LANES).then_some(()).ok_or_else(too_large)
}

fn too_large() -> DeviceError {
    DeviceError::Refused("the back end reports a block with no lanes, or more than 65536".into())
}

/// `1,2,0`.
pub(crate) fn point([x, y, z]: Triple) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{x},{y},{z}"))
}

pub(crate) fn state_name(state: LaneState) -> &'static str {
    match state {
        LaneState::Active => "active",
        LaneState::Diverged => "waiting",
        LaneState::AtBarrier => "at barrier",
        LaneState::NotStarted => "not started",
        LaneState::Exited => "exited",
        LaneState::Faulted => "faulted",
    }
}

/// The lane that commands are about.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LaneFocus {
    pub backend: &'static str,
    pub mock: bool,
    pub kernel_id: u64,
    pub kernel: String,
    pub block: Triple,
    pub thread: Triple,
    /// Within the block. Both are unknown once the warp has gone.
    pub warp: Option<u64>,
    pub lane: Option<u32>,
    pub state: LaneState,
}

impl LaneFocus {
    pub(crate) fn place(&self) -> String {
        let (block, thread) = (point(self.block), point(self.thread));
        let mock = if self.mock { " (on a mock device)" } else { "" };
        format!("{}{mock}, block {block} thread {thread}", Safe(&self.kernel))
    }
}

impl fmt::Display for LaneFocus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel {}", self.place())
    }
}

#[derive(Clone)]
pub(crate) struct Block {
    pub(crate) kernel: Kernel,
    pub(crate) index: Triple,
    /// Those that are on the device.
    pub(crate) warps: Vec<Warp>,
}

impl Block {
    pub(crate) fn tid_of(&self, thread: Triple) -> u32 {
        (linear(thread, self.kernel.block) as u32).wrapping_add(1)
    }

    pub(crate) fn thread(&self, tid: u32) -> Thread {
        let thread = coordinates(tid.saturating_sub(1).into(), self.kernel.block);
        Thread { kernel: self.kernel.id, block: self.index, thread }
    }

    pub(crate) fn name_of(&self, tid: u32) -> String {
        format!("block {} thread {}", point(self.index), point(self.thread(tid).thread))
    }

    /// `None` for a lane whose warp has gone.
    pub(crate) fn lane(&self, tid: u32) -> Option<(&Warp, Lane, &LaneGroup)> {
        self.warps.iter().find_map(|warp| {
            let lane = u64::from(tid).checked_sub(warp.first_thread + 1)? as u32;
            let group = warp.groups.iter().find(|group| group.lanes.contains(lane))?;
            Some((warp, warp.lane(lane), group))
        })
    }

    pub(crate) fn pc(&self, tid: u32) -> Option<u64> {
        self.lane(tid)?.2.pc
    }

    /// A faulted lane, or else one that runs, or else the first.
    pub(crate) fn leading_tid(&self) -> u32 {
        let first_in = |state| {
            self.warps.iter().find_map(|warp| {
                let mut groups = warp.groups.iter().filter(|group| group.state == state);
                Some(tid_in(warp, groups.find_map(|group| group.lanes.lanes().next())?))
            })
        };
        let wanted = [LaneState::Faulted, LaneState::Active, LaneState::AtBarrier];
        wanted.into_iter().find_map(first_in).unwrap_or(1)
    }

    pub(crate) fn focus(
        &self,
        tid: u32,
        backend: (&'static str, bool),
        warp_size: u64,
    ) -> LaneFocus {
        let (Thread { kernel, block, thread }, lane) = (self.thread(tid), self.lane(tid));
        LaneFocus {
            backend: backend.0,
            mock: backend.1,
            kernel_id: kernel,
            kernel: demangle(&self.kernel.symbol),
            block,
            thread,
            warp: lane.map(|(warp, ..)| warp.first_thread / warp_size),
            lane: lane.map(|(_, lane, _)| lane.lane),
            state: lane.map_or(LaneState::Exited, |(.., group)| group.state),
        }
    }

    /// The coordinates, as the kernel languages spell them.
    pub(crate) fn builtin(&self, tid: u32, name: &str) -> Option<Value> {
        let value = self.coordinate(tid, name)?;
        Some(if self.kernel.unplaced {
            value.withheld("the launch was not recorded")
        } else {
            value
        })
    }

    fn coordinate(&self, tid: u32, name: &str) -> Option<Value> {
        let (Thread { block, thread, .. }, kernel) = (self.thread(tid), &self.kernel);
        let Some((function, axis)) = name.strip_suffix(')').and_then(|call| call.split_once('('))
        else {
            return Some(Value::triple(match name {
                "threadIdx" => thread,
                "blockIdx" => block,
                "blockDim" => kernel.block,
                "gridDim" => kernel.grid,
                _ => return None,
            }));
        };
        let axis = axis.parse().ok().filter(|axis: &usize| *axis < 3)?;
        let size = kernel.block[axis];
        let value = match function {
            "get_local_id" => thread[axis],
            "get_group_id" => block[axis],
            "get_local_size" => size,
            "get_num_groups" => kernel.grid[axis],
            "get_global_size" => kernel.grid[axis].wrapping_mul(size),
            "get_global_offset" => kernel.offset[axis],
            "get_global_id" => (block[axis].wrapping_mul(size).wrapping_add(thread[axis]))
                .wrapping_add(kernel.offset[axis]),
            _ => return None,
        };
        Some(Value::integer(value, 8, false))
    }
}

pub(crate) fn tid_in(warp: &Warp, lane: u32) -> u32 {
    warp.first_thread as u32 + lane + 1
}
