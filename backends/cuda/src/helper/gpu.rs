//! The state of a GPU that stands still, as a core and the debugger API both give it.

use acctrace_helper::{Outcome, Triple};

pub(crate) const WARP_SIZE: u32 = 32;
pub(crate) const INSTRUCTION_BYTES: u64 = 16;

pub(crate) trait Gpu {
    /// `WarpAt::device` is an index of these.
    fn devices(&self) -> Outcome<Vec<DeviceInfo>>;
    fn grid(&self, device: u32, id: u64) -> Outcome<Grid>;
    /// All that are on any device.
    fn warps(&self) -> Outcome<Vec<WarpAt>>;
    fn warp(&self, at: WarpAt) -> Outcome<WarpState>;
    /// From R0 on, as many as the warp has.
    fn registers(&self, at: LaneAt) -> Outcome<Vec<u32>>;
    fn predicates(&self, at: LaneAt) -> Outcome<Vec<u32>>;
    /// These two are empty on a device that has none.
    fn uniform_registers(&self, at: WarpAt) -> Outcome<Vec<u32>>;
    fn uniform_predicates(&self, at: WarpAt) -> Outcome<Vec<u32>>;
    /// The innermost first; empty in the kernel's own function.
    fn return_addresses(&self, at: LaneAt) -> Outcome<Vec<u64>>;
    /// Shorter than asked where the rest is not mapped.
    fn read(&self, memory: Memory, address: u64, length: u64) -> Outcome<Vec<u8>>;
    /// Where the bank lies in global memory.
    fn constant_bank(&self, device: u32, grid: u64, bank: u32) -> Outcome<std::ops::Range<u64>>;
}

/// An address space, and whose copy of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Memory {
    Global,
    /// What the lane's own pointers mean: global memory, with windows on shared and local.
    Generic(LaneAt),
    Shared(WarpAt),
    Local(LaneAt),
    /// Addresses are those of constant bank 0, where the parameters do not come first.
    Parameters(WarpAt),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct DeviceInfo {
    pub(crate) name: String,
    /// Such as `sm_90`.
    pub(crate) architecture: String,
    pub(crate) multiprocessors: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Grid {
    /// The address of the kernel's first instruction.
    pub(crate) entry: u64,
    pub(crate) grid: Triple,
    pub(crate) block: Triple,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WarpAt {
    pub(crate) device: u32,
    pub(crate) sm: u32,
    pub(crate) warp: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct LaneAt {
    pub(crate) warp: WarpAt,
    pub(crate) lane: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct WarpState {
    pub(crate) grid: u64,
    pub(crate) block: Triple,
    /// The lanes that have not exited, and those of them that are not diverged.
    pub(crate) valid: u32,
    pub(crate) active: u32,
    /// The lanes that are known to wait at a barrier of the block or beyond.
    pub(crate) at_barrier: u32,
    /// The instruction that faulted; the lanes may have gone past it.
    pub(crate) error_pc: Option<u64>,
    /// Only the valid ones count.
    pub(crate) lanes: [LaneInfo; WARP_SIZE as usize],
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LaneInfo {
    pub(crate) pc: u64,
    pub(crate) thread: [u32; 3],
    /// A `CUDBGException_t`, or 0.
    pub(crate) exception: u32,
}

impl WarpAt {
    /// The protocol's `Warp::id`.
    pub(crate) fn id(self) -> u64 {
        u64::from(self.device) << 40 | u64::from(self.sm) << 16 | u64::from(self.warp)
    }

    pub(crate) fn of_id(id: u64) -> Self {
        let (sm, warp) = ((id >> 16) as u32 & 0xff_ffff, id as u32 & 0xffff);
        Self { device: (id >> 40) as u32, sm, warp }
    }
}

impl From<acctrace_helper::Lane> for LaneAt {
    fn from(lane: acctrace_helper::Lane) -> Self {
        Self { warp: WarpAt::of_id(lane.warp), lane: lane.lane }
    }
}

/// The protocol's `Kernel::id`. Each device counts its grids by itself.
pub(crate) fn kernel_id(device: u32, grid: u64) -> u64 {
    const PER_DEVICE: u64 = 1_000_000_000_000;
    u64::from(device).wrapping_mul(PER_DEVICE).wrapping_add(grid)
}

/// The numbers of the lanes in a mask.
pub(crate) fn lanes_of(mask: u32) -> impl Iterator<Item = u32> {
    (0..WARP_SIZE).filter(move |lane| mask >> lane & 1 != 0)
}
