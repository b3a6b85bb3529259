//! The device model: hardware, code, kernels in flight, warps and lanes.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Mask};

/// `[x, y, z]`.
pub type Triple = [u64; 3];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    pub devices: Vec<Device>,
    /// acctrace disassembles `x86_64` itself.
    pub architecture: String,
    pub spaces: Vec<Space>,
    /// The registers in which a function returns an integer or a pointer, and a float.
    pub integer_result: Option<String>,
    pub float_result: Option<String>,
    /// The threads of the host process that do the device's work, if any do.
    pub host_threads: Vec<u32>,
    /// How to get debug information; shown at a stop in code that has none.
    pub debug_hint: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    pub name: String,
    /// Multiprocessors, compute units or worker threads.
    pub units: u32,
    /// `None` where a whole block is one warp.
    pub warp_size: Option<u32>,
}

/// A window of the one generic address space that every read and write uses.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Space {
    pub name: String,
    pub scope: Scope,
    /// The generic address of its address 0.
    pub base: u64,
    /// The `DW_AT_address_class` of variables and pointers whose addresses are in this space.
    pub address_class: Option<u64>,
}

/// Who has a copy of their own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Device,
    Kernel,
    Block,
    Warp,
    Lane,
}

/// An ELF file with program headers, and DWARF if it was built with any.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeObject {
    /// Never used again for other code.
    pub id: u64,
    /// With `is_file`, its path as the process sees it; otherwise `image` gives its bytes.
    pub name: String,
    pub is_file: bool,
    /// What is added to its addresses.
    pub bias: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// Of this launch; never used again.
    pub id: u64,
    /// An index of `Hardware::devices`.
    pub device: u32,
    pub symbol: String,
    pub grid: Triple,
    pub block: Triple,
    /// What is added to global ids.
    pub offset: Triple,
    /// The launch was not recorded, so all coordinates only tell its lanes apart.
    pub unplaced: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Warp {
    /// It holds for as long as the warp stands still.
    pub id: u64,
    pub kernel: u64,
    pub unit: u32,
    pub block: Triple,
    /// Lane 0's number in the block, where x runs fastest.
    pub first_thread: u64,
    /// Each lane is in exactly one.
    pub groups: Vec<LaneGroup>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LaneGroup {
    pub lanes: Mask,
    pub state: LaneState,
    pub pc: Option<u64>,
}

impl Warp {
    /// The one that says most about the warp: faulted, or else active, and so on.
    pub fn leading_group(&self) -> Option<&LaneGroup> {
        use LaneState::*;
        let order = [Faulted, Active, AtBarrier, Diverged, NotStarted, Exited];
        let groups = self.groups.iter().filter(|group| group.lanes.count() > 0);
        groups.min_by_key(|group| order.iter().position(|state| *state == group.state))
    }
}

impl LaneGroup {
    /// From its first lane to its last.
    pub fn extent(&self) -> Option<std::ops::Range<u32>> {
        let last = self.lanes.0.iter().rposition(|word| *word != 0)?;
        let end = (last as u32 + 1) * 64 - self.lanes.0[last].leading_zeros();
        Some(self.lanes.lanes().next()?..end)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LaneState {
    /// It takes part in the warp's next instruction.
    #[default]
    Active,
    /// It waits while other lanes take another branch, or have their turn.
    Diverged,
    AtBarrier,
    NotStarted,
    Exited,
    Faulted,
}

/// What is on the device at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Residents {
    pub kernels: Vec<Kernel>,
    pub warps: Vec<Warp>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lane {
    pub warp: u64,
    pub lane: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Register {
    pub name: String,
    pub value: u64,
    /// All lanes of the warp share it.
    pub per_warp: bool,
}

/// One call of a lane. acctrace adds the inlined functions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// In a caller's frame, the return address.
    pub pc: u64,
    /// What `DW_OP_call_frame_cfa` gives.
    pub cfa: Option<u64>,
    pub registers: Vec<FrameRegister>,
    /// Registers that, as a function's frame base, stand for another generic address than their value.
    pub bases: Vec<FrameRegister>,
    /// The frame is the whole block's: a variable whose type is an array `[z][y][x]` of the block's
    /// size stands for the lane's own element.
    pub per_block: bool,
    /// With `per_block`: the other variables hold another lane's values.
    pub only_elements: bool,
    /// Variables for which the debug information has no location.
    pub places: Vec<Place>,
    /// In the frame of a kernel without debug information: where each pointer argument leads.
    pub pointers: Vec<Option<u64>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FrameRegister {
    /// As DWARF numbers it.
    pub number: u64,
    pub value: u64,
    /// The lane's register that holds it now, so that it can be assigned to.
    pub name: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub name: String,
    pub address: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Instruction {
    pub address: u64,
    pub bytes: Bytes,
    pub text: String,
}
