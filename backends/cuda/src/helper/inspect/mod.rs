//! Answers the protocol's questions from the state of a GPU, be it live or in a core.

mod exceptions;
mod frames;
mod registers;
mod spaces;
mod warps;

use std::ops::Range;

use acctrace_helper::{
    Bytes, CodeObject, Device, Disassemble, Frame, Hardware, Inspect, Instruction, Lane, Launch,
    MAX_READ_BYTES, Outcome, Register, Residents,
};

pub(crate) use self::{exceptions::exception_name, registers::RegisterId, spaces::locate};
use super::{
    code::Code,
    gpu::{DeviceInfo, Gpu, WARP_SIZE},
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
        let describe = |device: DeviceInfo| Device {
            name: match &device.architecture {
                own if Some(own) == architecture.as_ref() => device.name,
                own => format!("{} ({own})", device.name),
            },
            units: device.multiprocessors,
            warp_size: Some(WARP_SIZE),
        };
        Ok(Hardware {
            devices: devices.into_iter().map(describe).collect(),
            architecture: architecture.unwrap_or_default(),
            spaces: spaces::all(),
            integer_result: Some("R4_R5".into()),
            float_result: Some("R4_R5".into()),
            debug_hint: Some("compile with nvcc -G for variables, or -lineinfo for lines".into()),
            ..Hardware::default()
        })
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        Ok(self.code.objects())
    }

    fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        self.code.image(id, part)
    }

    fn residents(&mut self) -> Outcome<Residents> {
        self.describe_all()
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.calls(lane.into())
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        registers::all(&self.gpu, lane.into())
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        spaces::read(&self.gpu, lane, address, length.min(MAX_READ_BYTES)).map(Bytes)
    }
}

impl<G: Gpu> Disassemble for Inspector<G> {
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>> {
        self.code.instructions(range, limit)
    }
}
