//! Kernels, warps and stops, as the protocol describes them.

use std::collections::{HashMap, hash_map::Entry};

use acctrace_helper::{
    Cause, Kernel, LaneGroup, LaneState, Mask, Outcome, Residents, Stop, Triple, Warp, linear,
};

use super::{Inspector, exception_name};
use crate::helper::gpu::{Gpu, WARP_SIZE, WarpAt, WarpState, kernel_id, lanes_of};

impl<G: Gpu> Inspector<G> {
    pub(crate) fn kernel(&self, device: u32, id: u64) -> Outcome<Kernel> {
        let grid = self.gpu.grid(device, id)?;
        let function = self.code.function_at(grid.entry);
        Ok(Kernel {
            id: kernel_id(device, id),
            device,
            symbol: function.map_or_else(|| format!("{:#x}", grid.entry), |(symbol, _)| symbol),
            grid: grid.grid,
            block: grid.block,
            ..Kernel::default()
        })
    }

    /// A stop that is about the warp's active lanes.
    pub(crate) fn stop(&self, at: WarpAt, cause: Cause) -> Outcome<Stop> {
        let state = self.gpu.warp(at)?;
        self.stop_of(at, &state, state.active & state.valid, cause)
    }

    /// A stop that is about the warp's faulted lanes, if it has any.
    pub(crate) fn fault(&self, at: WarpAt) -> Outcome<Option<Stop>> {
        let state = self.gpu.warp(at)?;
        let exception = |lane: &u32| state.lanes[*lane as usize].exception;
        let Some(code) = lanes_of(state.valid).map(|lane| exception(&lane)).find(|code| *code != 0)
        else {
            return Ok(None);
        };
        let faulted = lanes_of(state.valid).filter(|lane| exception(lane) == code);
        let lanes = faulted.fold(0, |mask, lane| mask | 1 << lane);
        let pc = lanes_of(lanes).next().map(|lane| state.lanes[lane as usize].pc);
        let origin = state.error_pc.filter(|origin| Some(*origin) != pc);
        let cause =
            Cause::Fault { description: self.exception(at.device, code, origin), address: None };
        self.stop_of(at, &state, lanes, cause).map(Some)
    }

    /// A warp may run on for some instructions, or even exit, after the one at `origin` has faulted.
    pub(crate) fn exception(&self, device: u32, code: u32, origin: Option<u64>) -> String {
        let mut text = exception_name(code);
        let Some(origin) = origin else { return text };
        text += &format!(", raised by the instruction at {origin:#x}");
        let cubin = self.code.cubin_at(device, origin);
        if let Some((file, line)) = cubin.and_then(|cubin| cubin.line_at(origin)) {
            text += &format!(" ({file}:{line})");
        } else if let Some(function) = cubin.and_then(|cubin| cubin.function_at(origin)) {
            text += &format!(" ({}+{:#x})", function.name(), origin - function.addresses.start);
        }
        text
    }

    fn stop_of(&self, at: WarpAt, state: &WarpState, lanes: u32, cause: Cause) -> Outcome<Stop> {
        let kernel = self.kernel(at.device, state.grid)?;
        let warp = describe(at, state, kernel.block);
        Ok(Stop { cause, kernel, warp, lanes: Mask(vec![lanes.into()]), breakpoint: None })
    }

    pub(super) fn describe_all(&self) -> Outcome<Residents> {
        let (mut kernels, mut warps) = (HashMap::new(), Vec::new());
        for at in self.gpu.warps()? {
            let state = self.gpu.warp(at)?;
            if state.valid == 0 {
                continue;
            }
            let kernel = match kernels.entry((at.device, state.grid)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.kernel(at.device, state.grid)?),
            };
            warps.push(describe(at, &state, kernel.block));
        }
        Ok(Residents { kernels: kernels.into_values().collect(), warps })
    }
}

fn describe(at: WarpAt, state: &WarpState, block: Triple) -> Warp {
    let first_thread = lanes_of(state.valid).next().map_or(0, |lane| {
        linear(state.lanes[lane as usize].thread.map(u64::from), block).saturating_sub(lane.into())
    });
    let threads = block.into_iter().fold(1, u64::saturating_mul);
    let mut groups: Vec<LaneGroup> = Vec::new();
    for lane in 0..threads.saturating_sub(first_thread).min(WARP_SIZE.into()) {
        let (info, bit) = (&state.lanes[lane as usize], 1u32 << lane);
        let (state, pc) = match () {
            () if state.valid & bit == 0 => (LaneState::Exited, None),
            () if info.exception != 0 => (LaneState::Faulted, Some(info.pc)),
            () if state.at_barrier & bit != 0 => (LaneState::AtBarrier, Some(info.pc)),
            () if state.active & bit != 0 => (LaneState::Active, Some(info.pc)),
            () => (LaneState::Diverged, Some(info.pc)),
        };
        match groups.iter_mut().find(|group| group.pc == pc && group.state == state) {
            Some(group) => group.lanes.0[0] |= u64::from(bit),
            None => groups.push(LaneGroup { lanes: Mask(vec![bit.into()]), state, pc }),
        }
    }
    let kernel = kernel_id(at.device, state.grid);
    Warp { id: at.id(), kernel, unit: at.sm, block: state.block, first_thread, groups }
}
