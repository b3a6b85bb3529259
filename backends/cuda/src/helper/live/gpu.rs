//! The devices, through the debugger API. What is read is kept until something runs.

use std::{cell::RefCell, collections::HashMap, ops::Range};

use acctrace_helper::Outcome;
use zerocopy::FromZeros as _;

use super::ffi::{
    Api, CountFirst, Failure,
    codes::{barrier, error, limit},
    types,
};
use crate::helper::gpu::{
    DeviceInfo, Gpu, Grid, LaneAt, LaneInfo, Memory, WarpAt, WarpState, lanes_of,
};

const MAX_REGISTERS: u32 = 255;
const MAX_CALLS: usize = 1024;

pub(super) struct LiveGpu {
    pub(super) api: Api,
    pub(super) devices: Vec<DeviceInfo>,
    /// Those on which the process has a context; the others have no warps of its.
    pub(super) in_use: Vec<u32>,
    pub(super) is_suspended: bool,
    valid: RefCell<HashMap<(u32, u32), u64>>,
    states: RefCell<HashMap<WarpAt, WarpState>>,
}

/// What a call writes to its last argument.
pub(super) fn asked<T: zerocopy::FromZeros>(
    call: impl FnOnce(&mut T) -> Result<(), Failure>,
) -> Result<T, Failure> {
    let mut value = T::new_zeroed();
    call(&mut value).map(|()| value)
}

pub(super) fn warps_of(device: u32, sm: u32, mask: u64) -> impl Iterator<Item = WarpAt> {
    (0..u64::BITS).filter(move |warp| mask >> warp & 1 != 0).map(move |warp| WarpAt {
        device,
        sm,
        warp,
    })
}

fn values(
    count: u32,
    read: impl FnOnce(CountFirst<'_>) -> Result<(), Failure>,
) -> Outcome<Vec<u32>> {
    let mut values = vec![0; count.min(MAX_REGISTERS) as usize];
    if count > 0 {
        read(CountFirst(&mut values))?;
    }
    Ok(values)
}

impl LiveGpu {
    pub(super) fn new(api: Api) -> Self {
        let (devices, in_use, valid, states) = Default::default();
        Self { api, devices, in_use, is_suspended: false, valid, states }
    }

    /// They are the same throughout a session.
    pub(super) fn list_devices(&mut self) -> Result<(), Failure> {
        let api = &self.api;
        let describe = |device| {
            let name: [u8; 256] = asked(|text: &mut [u8; 256]| api.getDeviceName(device, text))?;
            let kind = asked(|text: &mut [u8; 64]| api.getSmType(device, text))?;
            let multiprocessors = asked(|count| api.getNumSMs(device, count))?.min(limit::SMS);
            Ok(DeviceInfo {
                name: Api::text(&name),
                architecture: Api::text(&kind),
                multiprocessors,
            })
        };
        let count = asked(|count| api.getNumDevices(count))?.min(limit::DEVICES);
        self.devices = (0..count).map(describe).collect::<Result<_, _>>()?;
        Ok(())
    }

    pub(super) fn suspend(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.is_suspended, true) {
            return Ok(());
        }
        self.forget();
        let at_once = self.api.suspendAllDevices(0);
        // Some may have stopped, and nothing can be read from the others.
        self.on_all(at_once, Api::suspendDevice, error::SUSPENDED_DEVICE)
            .inspect_err(|_| _ = self.resume())
    }

    pub(super) fn resume(&mut self) -> Result<(), Failure> {
        self.is_suspended = false;
        self.on_all(self.api.resumeAllDevices(), Api::resumeDevice, error::RUNNING_DEVICE)
    }

    /// Drivers before 595 cannot do it `at_once`. One that fails does not keep the others from it.
    fn on_all(
        &self,
        at_once: Result<(), Failure>,
        call: fn(&Api, u32) -> Result<(), Failure>,
        harmless: u32,
    ) -> Result<(), Failure> {
        if at_once.err().is_none_or(|failure| failure.code == harmless) {
            return Ok(());
        }
        let failures = (0..self.devices.len() as u32).filter_map(|device| {
            call(&self.api, device).err().filter(|_| self.in_use.contains(&device))
        });
        failures.filter(|failure| failure.code != harmless).last().map_or(Ok(()), Err)
    }

    /// Some warps have moved.
    pub(super) fn forget(&self) {
        self.valid.borrow_mut().clear();
        self.states.borrow_mut().clear();
    }

    pub(super) fn multiprocessors(&self) -> Vec<(u32, u32)> {
        let count =
            |device: u32| self.devices.get(device as usize).map_or(0, |it| it.multiprocessors);
        self.in_use
            .iter()
            .flat_map(|&device| (0..count(device)).map(move |sm| (device, sm)))
            .collect()
    }

    pub(super) fn valid_warps(&self, device: u32, sm: u32) -> Outcome<u64> {
        if let Some(known) = self.valid.borrow().get(&(device, sm)) {
            return Ok(*known);
        }
        let mask = asked(|mask| self.api.readValidWarps(device, sm, mask))?;
        self.valid.borrow_mut().insert((device, sm), mask);
        Ok(mask)
    }

    /// Without `at_barrier`. `None` if no warp is in that place.
    pub(super) fn state(&self, at: WarpAt) -> Outcome<Option<WarpState>> {
        if let Some(known) = self.states.borrow().get(&at) {
            return Ok(Some(known.clone()));
        } else if self.valid_warps(at.device, at.sm)?.checked_shr(at.warp).unwrap_or(0) & 1 == 0 {
            return Ok(None);
        }
        let raw = asked(|state| self.api.readWarpState(at.device, at.sm, at.warp, state))?;
        let lane = |it: types::LaneState| LaneInfo {
            pc: it.virtualPC,
            thread: it.threadIdx,
            exception: it.exception,
        };
        let state = WarpState {
            grid: raw.gridId,
            block: { raw.blockIdx }.map(u64::from),
            valid: raw.validLanes,
            active: raw.activeLanes & raw.validLanes,
            error_pc: (raw.errorPCValid != 0).then_some(raw.errorPC),
            lanes: raw.lane.map(lane),
            ..WarpState::default()
        };
        self.states.borrow_mut().insert(at, state.clone());
        Ok(Some(state))
    }

    /// Drivers before 590 do not say.
    fn waits_for_others(&self, WarpAt { device, sm, warp }: WarpAt, lane: u32) -> bool {
        let mut text = [0; 1024];
        let scope = asked(|scope| {
            self.api.getHardwareBarrierInfo(device, sm, warp, lane, scope, &mut text, &mut 0)
        });
        scope.is_ok_and(|scope| (barrier::BLOCK..=barrier::KERNEL).contains(&scope))
    }
}

impl Gpu for LiveGpu {
    fn devices(&self) -> Outcome<Vec<DeviceInfo>> {
        Ok(self.devices.clone())
    }

    fn grid(&self, device: u32, id: u64) -> Outcome<Grid> {
        let mut info = types::GridInfo::new_zeroed();
        self.api.getGridInfo(device, id, &mut info)?;
        let [grid, block] = [info.gridDim, info.blockDim].map(|size| size.map(u64::from));
        Ok(Grid { entry: info.functionEntry, grid, block })
    }

    fn warps(&self) -> Outcome<Vec<WarpAt>> {
        let mut all = Vec::new();
        for (device, sm) in self.multiprocessors() {
            all.extend(warps_of(device, sm, self.valid_warps(device, sm)?));
        }
        Ok(all)
    }

    fn warp(&self, at: WarpAt) -> Outcome<WarpState> {
        let mut state = self.state(at)?.ok_or("that warp has left the device")?;
        if lanes_of(state.active).next().is_some_and(|lane| self.waits_for_others(at, lane)) {
            state.at_barrier = state.active;
        }
        Ok(state)
    }

    fn registers(
        &self,
        LaneAt { warp: WarpAt { device, sm, warp }, lane }: LaneAt,
    ) -> Outcome<Vec<u32>> {
        let resources = asked(|it| self.api.readWarpResources(device, sm, warp, it))?;
        values(resources.numRegisters, |to| {
            self.api.readRegisterRange60(device, sm, warp, lane, 0, to)
        })
    }

    fn predicates(
        &self,
        LaneAt { warp: WarpAt { device, sm, warp }, lane }: LaneAt,
    ) -> Outcome<Vec<u32>> {
        let count = asked(|count| self.api.getNumPredicates(device, count))?;
        values(count, |to| self.api.readPredicates(device, sm, warp, lane, to))
    }

    fn uniform_registers(&self, WarpAt { device, sm, warp }: WarpAt) -> Outcome<Vec<u32>> {
        let count = asked(|count| self.api.getNumUniformRegisters(device, count))?;
        values(count, |to| self.api.readUniformRegisterRange(device, sm, warp, 0, to))
    }

    fn uniform_predicates(&self, WarpAt { device, sm, warp }: WarpAt) -> Outcome<Vec<u32>> {
        let count = asked(|count| self.api.getNumUniformPredicates(device, count))?;
        values(count, |to| self.api.readUniformPredicates(device, sm, warp, to))
    }

    fn return_addresses(
        &self,
        LaneAt { warp: WarpAt { device, sm, warp }, lane }: LaneAt,
    ) -> Outcome<Vec<u64>> {
        let (mut addresses, mut depth) = (vec![0; MAX_CALLS], 0);
        self.api.readAllVirtualReturnAddresses(
            device,
            sm,
            warp,
            lane,
            &mut addresses,
            &mut depth,
            &mut 0,
        )?;
        addresses.truncate(depth as usize);
        Ok(addresses)
    }

    fn read(&self, memory: Memory, address: u64, length: u64) -> Outcome<Vec<u8>> {
        self.read_mapped(memory, address, length)
    }

    fn constant_bank(&self, device: u32, grid: u64, bank: u32) -> Outcome<Range<u64>> {
        let (mut start, mut bytes) = (0, 0);
        self.api.getConstBankAddress(device, grid, bank, &mut start, &mut bytes)?;
        Ok(start..start.saturating_add(bytes.into()))
    }
}
