//! Answers the protocol's questions from the state of a GPU, be it live or in a core.

mod exceptions;
mod registers;
mod spaces;
mod warps;

use std::ops::Range;

use acctrace_helper::{
    Bytes, CodeObject, Device, Disassemble, Frame, Hardware, Inspect, Instruction, Lane, Launch,
    Outcome, Register, Residents,
};

pub(crate) use self::{exceptions::exception_name, registers::RegisterId, spaces::locate};
use super::{
    code::Code,
    gpu::{Gpu, WARP_SIZE},
};

pub(crate) struct Inspector<G> {
    pub(crate) gpu: G,
    pub(crate) code: Code,
}

impl<G: Gpu> Inspector<G> {
    pub(crate) fn new(gpu: G) -> Self {
        Self { gpu, code: Code::default() }
    }
}

impl<G: Gpu> Inspect for Inspector<G> {
    fn attach(&mut self, _launch: Option<&Launch>) -> Outcome<Hardware> {
        let devices = self.gpu.devices()?;
        let architecture = devices.first().map(|device| device.architecture.clone());
        let describe = |device: super::gpu::DeviceInfo| Device {
            name: format!("{} ({})", device.name, device.architecture),
            units: device.multiprocessors,
            warp_size: Some(WARP_SIZE),
        };
        Ok(Hardware {
            devices: devices.into_iter().map(describe).collect(),
            architecture: architecture.unwrap_or_default(),
            spaces: spaces::all(),
            integer_result: Some("R4".into()),
            float_result: Some("R4".into()),
            debug_hint: Some("compile with nvcc -G for variables, or -lineinfo for lines".into()),
            ..Hardware::default()
        })
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        Ok(Vec::new())
    }

    fn residents(&mut self) -> Outcome<Residents> {
        self.describe_all()
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        let at = super::gpu::LaneAt::from(lane);
        let pc = self.gpu.warp(at.warp)?.lanes.get(at.lane as usize).map(|lane| lane.pc);
        let pcs = pc.into_iter().chain(self.gpu.return_addresses(at)?);
        Ok(pcs.map(|pc| Frame { pc, ..Frame::default() }).collect())
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        registers::all(&self.gpu, lane.into())
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        let (memory, address) = locate(lane, address)?;
        self.gpu.read(memory, address, length.min(acctrace_helper::MAX_READ_BYTES)).map(Bytes)
    }
}

impl<G: Gpu> Disassemble for Inspector<G> {
    fn instructions(&mut self, range: Range<u64>, _limit: usize) -> Outcome<Vec<Instruction>> {
        Err(format!("no cubin has code at {:#x}", range.start))
    }
}
