//! The GPU as a core has it.

use std::ops::Range;

use acctrace_helper::Outcome;

use super::{
    layout::*,
    sections::{Parent, Sections, damaged},
    tree::{GridRow, Tree, WarpRow},
};
use crate::helper::{
    elf::{Section, word},
    gpu::{DeviceInfo, Gpu, Grid, LaneAt, LaneInfo, Memory, WarpAt, WarpState},
};

/// Of the windows on shared and local memory; a core does not record it.
const WINDOW_BYTES: u64 = 16 << 20;
const MAX_REGISTER_BYTES: u64 = 4 * 256;

pub(super) struct CoreGpu {
    pub(super) sections: Sections,
    pub(super) tree: Tree,
}

impl CoreGpu {
    fn warp_row(&self, at: WarpAt) -> Outcome<&WarpRow> {
        self.tree.warps.get(&at).ok_or_else(|| "the core has no such warp".into())
    }

    fn grid_row(&self, device: u32, id: u64) -> Outcome<&GridRow> {
        self.tree.grids.get(&(device, id)).ok_or_else(|| damaged(&format!("it lacks grid {id}")))
    }

    fn grid_of(&self, at: WarpAt) -> Outcome<&GridRow> {
        self.grid_row(at.device, self.warp_row(at)?.grid)
    }

    /// With its depth of calls.
    fn lane_row(&self, at: LaneAt) -> Outcome<(Parent, u64)> {
        let lanes = self.sections.table(self.warp_row(at.warp)?.at, LANES)?;
        let found = lanes.rows().find(|row| row.get(LANE_ID) == u64::from(at.lane));
        found
            .map(|row| (row.at, row.get(LANE_CALL_DEPTH)))
            .ok_or_else(|| "this lane has exited".into())
    }

    fn of_lane(&self, at: LaneAt, kind: u32) -> Outcome<Option<Section>> {
        Ok(self.sections.of_lane(self.lane_row(at)?.0, kind))
    }

    fn words(&self, section: Option<Section>) -> Outcome<Vec<u32>> {
        let bytes = self.sections.part(&section.unwrap_or_default(), 0, MAX_REGISTER_BYTES)?;
        Ok(bytes.chunks_exact(4).map(|each| word(each, 0, 4) as u32).collect())
    }

    /// `base` is the address of the section's first byte, unless it has one of its own.
    fn read_in(
        &self,
        space: &str,
        found: Option<Section>,
        base: Option<u64>,
        range: Range<u64>,
    ) -> Outcome<Vec<u8>> {
        let section = found.ok_or_else(|| left_out(space))?;
        let Some(offset) = range.start.checked_sub(base.unwrap_or(section.address)) else {
            return Ok(Vec::new());
        };
        Ok(self.sections.part(&section, offset, range.end - range.start)?.into())
    }

    fn read_global(&self, mut range: Range<u64>) -> Outcome<Vec<u8>> {
        let all = &self.sections.global;
        all.first().ok_or_else(|| left_out("global"))?;
        let first = all.partition_point(|each| each.address <= range.start).saturating_sub(1);
        let mut bytes = Vec::new();
        for section in &all[first..] {
            if range.is_empty() || !section.addresses().contains(&range.start) {
                break;
            }
            let part = self.sections.part(
                section,
                range.start - section.address,
                range.end - range.start,
            )?;
            range.start += part.len() as u64;
            bytes.extend_from_slice(&part);
        }
        Ok(bytes)
    }
}

fn left_out(space: &str) -> String {
    format!("the core has no {space} memory for this; see CUDA_COREDUMP_GENERATION_FLAGS")
}

impl Gpu for CoreGpu {
    fn devices(&self) -> Outcome<Vec<DeviceInfo>> {
        Ok(self.tree.devices.clone())
    }

    fn grid(&self, device: u32, id: u64) -> Outcome<Grid> {
        Ok(self.grid_row(device, id)?.grid.clone())
    }

    fn warps(&self) -> Outcome<Vec<WarpAt>> {
        Ok(self.tree.warps.keys().copied().collect())
    }

    fn warp(&self, at: WarpAt) -> Outcome<WarpState> {
        let &WarpRow { at, grid, block, active, valid, error_pc, is_at_barrier, .. } =
            self.warp_row(at)?;
        let at_barrier = if is_at_barrier { active } else { 0 };
        let mut state =
            WarpState { grid, block, active, valid, at_barrier, error_pc, ..WarpState::default() };
        let mut missing = valid;
        for row in self.sections.table(at, LANES)?.rows() {
            let number = row.get(LANE_ID);
            if let Some(lane) = state.lanes.get_mut(number as usize) {
                let (thread, exception) = (row.triple(LANE_THREAD), row.get(LANE_EXCEPTION) as u32);
                *lane = LaneInfo {
                    pc: row.get(LANE_PC),
                    thread: thread.map(|at| at as u32),
                    exception,
                };
                missing &= !(1 << number);
            }
        }
        if missing == 0 { Ok(state) } else { Err(damaged("a warp lacks some of its lanes")) }
    }

    fn registers(&self, at: LaneAt) -> Outcome<Vec<u32>> {
        self.words(self.of_lane(at, REGISTERS)?)
    }

    fn predicates(&self, at: LaneAt) -> Outcome<Vec<u32>> {
        self.words(self.of_lane(at, PREDICATES)?)
    }

    fn uniform_registers(&self, at: WarpAt) -> Outcome<Vec<u32>> {
        self.words(self.sections.child(self.warp_row(at)?.at, UNIFORM_REGISTERS))
    }

    fn uniform_predicates(&self, at: WarpAt) -> Outcome<Vec<u32>> {
        self.words(self.sections.child(self.warp_row(at)?.at, UNIFORM_PREDICATES))
    }

    fn return_addresses(&self, at: LaneAt) -> Outcome<Vec<u64>> {
        let (lane, depth) = self.lane_row(at)?;
        let calls =
            self.sections.rows_of(0, &self.sections.of_lane(lane, CALLS).unwrap_or_default())?;
        let mut calls = Vec::from_iter(
            calls.rows().map(|row| (row.get(CALL_LEVEL), row.get(CALL_RETURN_ADDRESS))),
        );
        calls.sort_unstable();
        Ok(calls.into_iter().take(depth as usize).map(|(_, address)| address).collect())
    }

    fn read(&self, memory: Memory, address: u64, length: u64) -> Outcome<Vec<u8>> {
        let range = address..address.saturating_add(length);
        match memory {
            Memory::Global => self.read_global(range),
            Memory::Local(at) => {
                self.read_in("local", self.of_lane(at, LOCAL_MEMORY)?, None, range)
            }
            Memory::Shared(at) => {
                let section = self.sections.child(self.warp_row(at)?.block_at, SHARED_MEMORY);
                self.read_in("shared", section, Some(0), range)
            }
            Memory::Parameters(at) => {
                let grid = self.grid_of(at)?;
                let section = self.sections.child(grid.at, PARAMETERS);
                self.read_in("parameter", section, Some(grid.parameters_offset), range)
            }
            Memory::Generic(at) => {
                let within = |base: u64| {
                    address.checked_sub(base).filter(|at| base != 0 && *at < WINDOW_BYTES)
                };
                match self
                    .grid_of(at.warp)?
                    .windows
                    .map(|(shared, local)| (within(shared), within(local)))
                {
                    Some((Some(offset), _)) => self.read(Memory::Shared(at.warp), offset, length),
                    Some((_, Some(offset))) => self.read(Memory::Local(at), offset, length),
                    _ => self.read_global(range),
                }
            }
        }
    }

    fn constant_bank(&self, device: u32, grid: u64, bank: u32) -> Outcome<Range<u64>> {
        let banks = self.sections.table(self.grid_row(device, grid)?.at, BANKS)?;
        let row = banks.rows().find(|row| row.get(BANK_ID) == u64::from(bank));
        let row =
            row.ok_or_else(|| format!("the core does not say where constant bank {bank} is"))?;
        Ok(row.get(BANK_ADDRESS)..row.get(BANK_ADDRESS).saturating_add(row.get(BANK_SIZE)))
    }
}
