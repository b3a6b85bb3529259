//! What makes a device stop, and what it then reports.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Kernel, Lane, Mask, Triple, Warp};

/// All that are wanted; it replaces the last set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traps {
    pub breakpoints: Vec<Breakpoint>,
    pub watches: Vec<Watch>,
}

/// Several may share an address. Hits in other blocks and threads need not be reported.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breakpoint {
    pub address: u64,
    pub block: Option<Triple>,
    pub thread: Option<Triple>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// A generic address, as `owner` sees it.
    pub address: u64,
    pub bytes: u64,
    /// Writes always count.
    pub reads: bool,
    pub owner: Option<Thread>,
}

/// A lane by its coordinates, which hold for as long as it lives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub kernel: u64,
    pub block: Triple,
    pub thread: Triple,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// It ends with a stop that is about its lane, or with `suspend`. After a stop of other lanes,
    /// asking for the same step goes on with it, and the instructions so far count.
    pub step: Option<Step>,
    /// Report `Event::Idle` when no kernel is left. Not asked of a device made of host threads.
    pub until_idle: bool,
}

/// Run until the lane has executed an instruction, and is about to execute one outside `range`.
/// Other lanes run as far as that needs, through divergence and barriers, and their hits are
/// reported. Hits of warps that the step does not need wait for a `resume` without a step.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub thread: Thread,
    pub range: Range<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// That warp stands still and can be read until `resume`; the others only after `suspend`. No
    /// other stop is reported meanwhile, so a second warp at a breakpoint is reported afterwards.
    Stopped(Box<Stop>),
    /// The code objects have changed. The new code does not run until `resume`.
    CodeChanged,
    /// The lane of a step has left the kernel. The device waits for `resume`.
    LaneExited,
    /// The launch that was to be entered will not run, or has been missed.
    NotEntered {
        reason: String,
    },
    Idle,
    /// For the user.
    Note {
        text: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stop {
    pub cause: Cause,
    pub kernel: Kernel,
    pub warp: Warp,
    /// The lanes that the cause is about.
    pub lanes: Mask,
    /// The address of the breakpoint, where the lanes stand at a copy of its instruction.
    pub breakpoint: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    Entered,
    /// The lanes stand before the instruction, and pass it on `resume`.
    Breakpoint,
    /// The step has ended, maybe at a breakpoint.
    Step,
    /// The last instruction touched the watch that has this address.
    Watch {
        address: u64,
    },
    Fault {
        description: String,
        address: Option<u64>,
    },
}

impl Warp {
    pub fn lane(&self, lane: u32) -> Lane {
        Lane { warp: self.id, lane }
    }
}

/// The number of a point in a box of that size, where x runs fastest.
pub fn linear([x, y, z]: Triple, [width, height, _]: Triple) -> u64 {
    z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x)
}

/// The inverse of `linear`.
pub fn coordinates(number: u64, [width, height, _]: Triple) -> Triple {
    let (width, height) = (width.max(1), height.max(1));
    [number % width, number / width % height, number / width / height]
}
