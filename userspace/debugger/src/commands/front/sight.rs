//! One target at one stop.

use std::rc::Rc;

use acctrace_helper::{LaneState, Scope};
use acctrace_model::target::TargetError;
use acctrace_symbols::{Machine, TRAPS};

use super::TargetKind;
use crate::{
    LaneFocus,
    commands::{CommandError, Session},
    device::{DeviceTarget, state_name},
};

/// It holds until the process is resumed, or the focus goes to another block.
#[derive(Clone)]
pub struct Sight {
    pub machine: Rc<dyn Machine>,
    /// The current thread. It is 0 on a device that has no kernel.
    pub tid: u32,
    /// The inlined functions that this thread has yet to go into.
    pub hidden: usize,
    device: Option<Rc<DeviceTarget>>,
}

#[non_exhaustive]
pub struct SeenLane {
    pub tid: u32,
    pub name: String,
    pub state: &'static str,
    /// `None` unless it has started, and not yet exited.
    pub pc: Option<u64>,
}

#[non_exhaustive]
pub struct SeenSpace {
    pub name: String,
    /// The address that `Sight::read` takes for its address 0.
    pub base: u64,
    pub depends_on_lane: bool,
}

impl Session {
    /// This makes it the current target.
    pub fn sight(&mut self, target: TargetKind) -> Result<Sight, CommandError> {
        self.turn_to(target)?;
        let view = self.view()?;
        let (machine, device) = (view.machine.clone(), view.device.clone());
        Ok(Sight { machine, tid: view.tid, hidden: view.hidden, device })
    }
}

impl Sight {
    /// Reads up to the first address that fails, unless that is the very first. Code has no traps.
    pub fn read(&self, tid: u32, address: u64, length: usize) -> Result<Vec<u8>, TargetError> {
        let read = |length| {
            let mut bytes = vec![0; length];
            match self.machine.lanes() {
                Some(lanes) => lanes.read(tid, address, &mut bytes).map(|()| bytes),
                None => self.machine.read_memory(address, &mut bytes).map(|()| bytes),
            }
        };
        let mut bytes = match read(length) {
            Err(TargetError::Memory(end) | TargetError::NotSaved(end))
                if (1..length as u64).contains(&end.wrapping_sub(address)) =>
            {
                read(end.wrapping_sub(address) as usize)?
            }
            result => result?,
        };
        self.hide_traps(address, &mut bytes);
        Ok(bytes)
    }

    fn hide_traps(&self, start: u64, bytes: &mut [u8]) {
        let space = self.machine.space();
        let original = |address: u64| {
            space.mapping_at(address).filter(|mapping| mapping.executable)?;
            let module = space.module_at(address)?;
            let address = address.wrapping_sub(module.bias);
            module.elf().code(&(address..address.checked_add(1)?))?.first().copied()
        };
        if self.architecture() == "x86_64" {
            for (offset, byte) in (0..).zip(bytes).filter(|(_, byte)| TRAPS.contains(byte)) {
                *byte = original(start.wrapping_add(offset)).unwrap_or(*byte);
            }
        }
    }

    pub fn write(&self, tid: u32, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        match self.machine.lanes() {
            Some(lanes) => lanes.write(tid, address, bytes),
            None => {
                self.machine.changer().ok_or(TargetError::ReadOnly)?.write_memory(address, bytes)
            }
        }
    }

    pub fn architecture(&self) -> &str {
        self.device.as_ref().map_or("x86_64", |device| &device.hardware.architecture)
    }

    pub fn focus(&self, tid: u32) -> Option<LaneFocus> {
        self.device.as_ref()?.focus(tid)
    }

    /// Those of the block in focus.
    pub fn lanes(&self) -> Vec<SeenLane> {
        let Some(block) = self.device.as_ref().and_then(|device| device.block.as_ref()) else {
            return Vec::new();
        };
        let describe = |tid| {
            let state = block.lane(tid).map_or(LaneState::Exited, |(.., group)| group.state);
            let is_running = !matches!(state, LaneState::Exited | LaneState::NotStarted);
            SeenLane {
                tid,
                name: block.name_of(tid),
                state: state_name(state),
                pc: block.pc(tid).filter(|_| is_running),
            }
        };
        (1..=crate::device::volume(block.kernel.block) as u32).map(describe).collect()
    }

    /// Where a lane stands, and then its return addresses.
    pub fn calls(&self, tid: u32) -> Vec<u64> {
        let frames = self.device.as_ref().and_then(|device| device.frames(tid).ok());
        frames.iter().flat_map(|frames| frames.iter()).map(|frame| frame.pc).collect()
    }

    pub fn spaces(&self) -> Vec<SeenSpace> {
        let spaces = self.device.iter().flat_map(|device| &device.hardware.spaces);
        let describe = |space: &acctrace_helper::Space| SeenSpace {
            name: space.name.clone(),
            base: space.base,
            depends_on_lane: space.scope != Scope::Device,
        };
        spaces.map(describe).collect()
    }
}
