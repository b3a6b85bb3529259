//! The devices, their address spaces, and the kernels in flight.

use acctrace_helper::{LaneState, Scope, Triple};
use acctrace_model::target::hex;
use acctrace_symbols::demangle;
use serde::Serialize;

use crate::commands::{Answer, Output, Session, parse::nothing};

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceRow {
    pub number: u32,
    pub name: String,
    pub backend: &'static str,
    pub mock: bool,
    pub architecture: String,
    pub units: u32,
    pub warp_size: Option<u32>,
    pub kernels: usize,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct KernelRow {
    pub id: u64,
    pub current: bool,
    pub device: u32,
    pub kernel: String,
    pub symbol: String,
    pub grid: Triple,
    pub block: Triple,
    /// These three count what is on the device now.
    pub blocks: usize,
    pub warps: usize,
    pub lanes: u64,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct SpaceRow {
    pub name: String,
    pub scope: Scope,
    #[serde(serialize_with = "hex")]
    pub base: u64,
}

impl Session {
    pub(in crate::commands) fn info_devices(&mut self, rest: &str) -> Answer {
        let device = nothing(rest).and_then(|()| self.device())?;
        let residents = device.residents()?;
        let row = |(number, each): (u32, &acctrace_helper::Device)| DeviceRow {
            number,
            name: each.name.clone(),
            backend: device.link.backend,
            mock: device.link.is_mock(),
            architecture: device.hardware.architecture.clone(),
            units: each.units,
            warp_size: each.warp_size,
            kernels: residents.kernels.iter().filter(|kernel| kernel.device == number).count(),
        };
        Output::Devices { devices: (0..).zip(&device.hardware.devices).map(row).collect() }.into()
    }

    pub(in crate::commands) fn info_spaces(&mut self, rest: &str) -> Answer {
        let device = nothing(rest).and_then(|()| self.device())?;
        let row = |each: &acctrace_helper::Space| SpaceRow {
            name: each.name.clone(),
            scope: each.scope,
            base: each.base,
        };
        Output::Spaces { spaces: device.hardware.spaces.iter().map(row).collect() }.into()
    }

    pub(in crate::commands) fn info_kernels(&mut self, rest: &str) -> Answer {
        let residents = nothing(rest).and_then(|()| self.device())?.residents()?;
        let focus = self.focused_lane();
        let row = |kernel: &acctrace_helper::Kernel| {
            let warps = Vec::from_iter(residents.warps.iter().filter(|it| it.kernel == kernel.id));
            let groups = warps.iter().flat_map(|warp| &warp.groups);
            let live = groups.filter(|group| group.state != LaneState::Exited);
            KernelRow {
                id: kernel.id,
                current: focus.is_some_and(|focus| focus.kernel == kernel.id),
                device: kernel.device,
                kernel: demangle(&kernel.symbol),
                symbol: kernel.symbol.clone(),
                grid: kernel.grid,
                block: kernel.block,
                blocks: warps.chunk_by(|one, other| one.block == other.block).count(),
                warps: warps.len(),
                lanes: live.map(|group| group.lanes.count()).sum(),
            }
        };
        Output::Kernels { kernels: residents.kernels.iter().map(row).collect() }.into()
    }
}
