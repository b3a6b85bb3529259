//! What a core has, from its devices down to its warps. Lanes are read when they are asked for.

use std::collections::{BTreeMap, HashMap};

use acctrace_helper::{Outcome, Triple};

use super::{
    layout::*,
    sections::{Parent, Row, Sections, damaged},
};
use crate::helper::{
    elf::Section,
    gpu::{DeviceInfo, Grid, WarpAt},
};

const MAX_DEVICES: usize = 1024;
const MAX_ROWS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Tree {
    pub(super) devices: Vec<DeviceInfo>,
    /// Each with its device.
    pub(super) cubins: Vec<(u32, Section)>,
    /// By device and id.
    pub(super) grids: HashMap<(u32, u64), GridRow>,
    pub(super) warps: BTreeMap<WarpAt, WarpRow>,
    /// The multiprocessors that have met an exception.
    pub(super) faults: Vec<SmFault>,
    rows_read: usize,
}

pub(super) struct GridRow {
    pub(super) at: Parent,
    pub(super) grid: Grid,
    pub(super) parameters_offset: u64,
    /// Where shared and local memory begin among the generic addresses.
    pub(super) windows: Option<(u64, u64)>,
}

pub(super) struct WarpRow {
    pub(super) at: Parent,
    pub(super) block_at: Parent,
    pub(super) grid: u64,
    pub(super) block: Triple,
    pub(super) valid: u32,
    pub(super) active: u32,
    pub(super) is_at_barrier: bool,
    pub(super) is_at_breakpoint: bool,
    pub(super) error_pc: Option<u64>,
}

pub(super) struct SmFault {
    pub(super) device: u32,
    pub(super) sm: u32,
    pub(super) exception: u32,
    pub(super) error_pc: Option<u64>,
    pub(super) text: String,
}

impl Tree {
    pub(super) fn read(sections: &Sections) -> Outcome<Self> {
        let mut tree = Self::default();
        for row in sections.table((0, 0), DEVICES)?.rows().take(MAX_DEVICES) {
            tree.read_device(sections, row)?;
        }
        if tree.devices.is_empty() { Err(damaged("it has no table of devices")) } else { Ok(tree) }
    }

    fn each(
        &mut self,
        sections: &Sections,
        (parent, kind): (Row, u32),
        mut visit: impl FnMut(&mut Self, Row) -> Outcome<()>,
    ) -> Outcome<()> {
        sections.table(parent.at, kind)?.rows().try_for_each(|row| {
            // Many tables can claim the same bytes.
            self.rows_read += 1;
            if self.rows_read > MAX_ROWS {
                Err(damaged("it has more rows than any GPU"))
            } else {
                visit(self, row)
            }
        })
    }

    fn read_device(&mut self, sections: &Sections, row: Row) -> Outcome<()> {
        let (device, mut windows) = (row.at.1, HashMap::new());
        self.devices.push(DeviceInfo {
            name: sections.text(row.get(DEVICE_NAME)),
            architecture: sections.text(row.get(DEVICE_ARCHITECTURE)),
            multiprocessors: row.get(DEVICE_SMS) as u32,
        });
        self.each(sections, (row, CONTEXTS), |tree, context| {
            let bases = (context.get(CONTEXT_SHARED_WINDOW), context.get(CONTEXT_LOCAL_WINDOW));
            windows.insert(context.get(CONTEXT_ID), bases);
            tree.each(sections, (context, MODULES), |tree, module| {
                tree.cubins.extend(
                    sections.child(module.at, RELOCATED_CUBIN).map(|cubin| (device, cubin)),
                );
                Ok(())
            })
        })?;
        self.each(sections, (row, GRIDS), |tree, row| {
            let (grid, block) = (row.triple(GRID_BLOCKS), row.triple(GRID_THREADS));
            let read = GridRow {
                at: row.at,
                grid: Grid { entry: row.get(GRID_ENTRY), grid, block },
                parameters_offset: row.get(GRID_PARAMETERS),
                windows: windows.get(&row.get(GRID_CONTEXT)).copied(),
            };
            tree.grids.insert((device, row.get(GRID_ID)), read);
            Ok(())
        })?;
        self.each(sections, (row, SMS), |tree, sm| tree.read_sm(sections, device, sm))
    }

    fn read_sm(&mut self, sections: &Sections, device: u32, row: Row) -> Outcome<()> {
        let (sm, exception) = (row.get(SM_ID) as u32, row.get(SM_EXCEPTION) as u32);
        if exception != 0 {
            let error_pc = row.get_if(SM_HAS_ERROR_PC, SM_ERROR_PC);
            let text = row.get_if(SM_EXCEPTION_TEXT, SM_EXCEPTION_TEXT).map(|at| sections.text(at));
            self.faults.push(SmFault {
                device,
                sm,
                exception,
                error_pc,
                text: text.unwrap_or_default(),
            });
        }
        self.each(sections, (row, BLOCKS), |tree, block| {
            tree.each(sections, (block, WARPS), |tree, warp| {
                let read = WarpRow {
                    at: warp.at,
                    block_at: block.at,
                    grid: block.get(BLOCK_GRID),
                    block: block.triple(BLOCK_INDEX),
                    valid: warp.get(WARP_VALID) as u32,
                    active: warp.get(WARP_ACTIVE) as u32,
                    is_at_barrier: (BLOCK_BARRIER..=KERNEL_BARRIER)
                        .contains(&warp.get(WARP_BARRIER)),
                    is_at_breakpoint: warp.get(WARP_IS_BROKEN) != 0,
                    error_pc: warp.get_if(WARP_HAS_ERROR_PC, WARP_ERROR_PC),
                };
                tree.warps.insert(WarpAt { device, sm, warp: warp.get(WARP_ID) as u32 }, read);
                Ok(())
            })
        })
    }
}
