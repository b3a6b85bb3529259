//! The SIMT machine. Resident warps take turns, one instruction each, so a run can be repeated.

mod calls;
mod control;
mod execute;
mod inspect;
mod memory;
#[cfg(test)]
mod tests;
mod warp;

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use acctrace_helper::{Cause, Kernel, coordinates};

use self::{control::Debugger, memory::Global, warp::Block};
use crate::{
    compiler::{Function, Program},
    isa::{INSTRUCTION_BYTES, Instruction, Op, TEXT, WARP},
};

const MAX_UNITS: u32 = 132;
const MAX_LANES_PER_UNIT: u32 = 2048;

pub(crate) struct Machine {
    /// How many more warps each unit has room for.
    room: Vec<usize>,
    warps_per_unit: usize,
    global: Global,
    modules: BTreeMap<u64, Rc<Module>>,
    /// All that have not ended, the oldest first.
    launches: Vec<Launch>,
    /// The first has its turn.
    blocks: VecDeque<Block>,
    may_dispatch: bool,
    /// Modules, launches and blocks are numbered from it.
    last_id: u64,
    /// This launch has faulted, and ends at the next tick.
    doomed: Option<u64>,
    /// The first fault since the program last synchronised.
    fault: Option<String>,
    debugger: Option<Debugger>,
}

struct Module {
    program: Program,
    bias: u64,
}

struct Launch {
    kernel: Kernel,
    module: Rc<Module>,
    function: Function,
    stream: u64,
    shared_bytes: usize,
    parameters: Vec<u8>,
    constants: Vec<u8>,
    started_blocks: u64,
    unfinished_blocks: u64,
}

impl Module {
    fn address(&self, index: usize) -> u64 {
        self.bias + TEXT + index as u64 * INSTRUCTION_BYTES
    }

    fn index(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(self.address(0))?;
        let index = (offset / INSTRUCTION_BYTES) as usize;
        (offset % INSTRUCTION_BYTES == 0 && index < self.program.code.len()).then_some(index)
    }

    fn instruction(&self, address: u64) -> Option<Instruction> {
        self.index(address).map(|index| self.program.code[index])
    }
}

impl Machine {
    pub(crate) fn new(units: u32, lanes_per_unit: u32) -> Result<Self, String> {
        let lanes = WARP as u32..=MAX_LANES_PER_UNIT;
        if !(1..=MAX_UNITS).contains(&units) || !lanes.contains(&lanes_per_unit) {
            return Err(format!("a device has up to {MAX_UNITS} units of {lanes:?} lanes"));
        }
        let warps_per_unit = lanes_per_unit as usize / WARP;
        Ok(Self {
            room: vec![warps_per_unit; units as usize],
            warps_per_unit,
            global: Global::default(),
            modules: BTreeMap::new(),
            launches: Vec::new(),
            blocks: VecDeque::new(),
            may_dispatch: false,
            last_id: 0,
            doomed: None,
            fault: None,
            debugger: None,
        })
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.launches.is_empty() && !self.debugger.as_ref().is_some_and(Debugger::holds)
    }

    /// One warp's turn.
    pub(crate) fn tick(&mut self) {
        if !self.is_running() {
            return;
        }
        if let Some(kernel) = self.doomed.take() {
            return self.end(kernel);
        }
        if std::mem::take(&mut self.may_dispatch) {
            self.dispatch();
        }
        let Some(block) = self.blocks.front_mut() else { return };
        let (stays, favourite) = self.debugger.as_mut().map_or((false, None), |d| d.favours(block));
        let index = favourite.unwrap_or(block.turn);
        if !self.issue(index) {
            return;
        }
        let block = &mut self.blocks[0];
        block.turn = (index + 1) % block.warps.len();
        if block.has_ended {
            self.retire_first();
        } else if block.turn == 0 && !stays {
            self.blocks.rotate_left(1);
        }
    }

    /// Executes the next instruction of that warp of the first block, unless a debugger steps in.
    /// Says whether its turn is over.
    fn issue(&mut self, index: usize) -> bool {
        let Self { blocks, launches, global, debugger, .. } = self;
        let block = &mut blocks[0];
        let Some((pc, active)) = block.warps[index].next() else { return true };
        let Some(launch) = launches.iter_mut().find(|each| each.kernel.id == block.kernel) else {
            return true;
        };
        if let Some(debugger) = debugger
            && debugger.stops_before(&launch.kernel, block, index)
        {
            return !debugger.holds();
        }
        let instruction = launch.module.instruction(pc);
        let done = execute::instruction(instruction, active, global, launch, block, index);
        if instruction.is_some_and(|it| matches!(it.op, Op::Barrier | Op::Exit)) {
            block.settle();
        }
        if let Some(debugger) = debugger {
            debugger.after(&launch.kernel, block, index, active, &done.accesses);
        }
        if let Some((description, address)) = done.fault {
            let (kernel, lanes) = (&launch.kernel, block.warps[index].faulted);
            let thread = block.thread(kernel, index, lanes.trailing_zeros()).thread;
            let place = format!("{}, block {:?}, thread {thread:?}", kernel.symbol, block.index);
            let at = address.map_or(String::new(), |address| format!(" at {address:#x}"));
            self.fault.get_or_insert(format!("{description}{at} in {place}"));
            self.doomed = Some(kernel.id);
            if let Some(debugger) = debugger {
                let cause = Cause::Fault { description: description.into(), address };
                debugger.stop(cause, kernel, block, index, lanes);
            }
        }
        true
    }

    /// Starts blocks of each stream's oldest launch, on the emptiest units.
    fn dispatch(&mut self) {
        let mut streams = Vec::new();
        for launch in &mut self.launches {
            if streams.contains(&launch.stream) {
                continue;
            }
            streams.push(launch.stream);
            let Kernel { grid, block, .. } = launch.kernel;
            let warps = (block.iter().product::<u64>() as usize).div_ceil(WARP);
            while launch.started_blocks < grid.iter().product()
                && let Some((unit, room)) =
                    self.room.iter_mut().enumerate().rev().max_by_key(|(_, room)| **room)
                && *room >= warps
            {
                let index = coordinates(launch.started_blocks, grid);
                (*room, self.last_id) = (*room - warps, self.last_id + 1);
                launch.started_blocks += 1;
                self.blocks.push_back(Block::new(self.last_id, launch, unit, index));
            }
        }
    }

    fn retire_first(&mut self) {
        let Some(block) = self.blocks.pop_front() else { return };
        self.room[block.unit] += block.warps.len();
        self.may_dispatch = true;
        let launch = self.launches.iter_mut().find(|each| each.kernel.id == block.kernel);
        if let Some(Launch { unfinished_blocks, .. }) = launch {
            *unfinished_blocks -= 1;
            if *unfinished_blocks == 0 {
                self.end(block.kernel);
            }
        }
    }

    fn end(&mut self, kernel: u64) {
        for block in self.blocks.iter().filter(|block| block.kernel == kernel) {
            self.room[block.unit] += block.warps.len();
        }
        self.blocks.retain(|block| block.kernel != kernel);
        self.launches.retain(|launch| launch.kernel.id != kernel);
        self.may_dispatch = true;
        self.follow_up();
    }
}
