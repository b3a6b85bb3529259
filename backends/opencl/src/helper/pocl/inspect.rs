//! Reading and changing the device at a stop.

use std::rc::Rc;

use acctrace_helper::{
    Bytes, Change, CodeObject, Device, Frame, Hardware, Inspect, Lane, Launch, MAX_READ_BYTES,
    Outcome, Register, Residents, Scope, Space, TrapCause, Warp,
};

use super::{Pocl, runtime::Runtime, worker::Worker};
use crate::API;

/// A thread of the pool may be deep in the compiler.
const MAX_POOL_FRAMES: usize = 256;
/// Where XSAVE keeps the vector registers.
const XMM_BYTES: std::ops::Range<usize> = 160..416;
/// They are all the process's own memory.
const SPACES: [(&str, Scope); 4] = [
    ("global", Scope::Device),
    ("constant", Scope::Device),
    ("local", Scope::Block),
    ("private", Scope::Lane),
];

impl Pocl {
    /// A thread of the pool has the driver just above the C library's start of a thread.
    fn find_pool(&mut self, runtime: &Runtime) -> Outcome<()> {
        let threads = self.host.threads()?;
        self.pool.retain(|tid| threads.iter().any(|thread| thread.tid == *tid));
        self.examined.retain(|tid| threads.iter().any(|thread| thread.tid == *tid));
        let Some(driver) = runtime.drivers.iter().position(|it| it.name == "pthread") else {
            return Ok(());
        };
        for tid in threads.iter().filter(|thread| thread.stopped).map(|thread| thread.tid) {
            if self.examined.contains(&tid) {
                continue;
            }
            let frames = self.host.frames(tid, MAX_POOL_FRAMES).unwrap_or_default();
            let mut outermost = frames.iter().rev().take(3);
            if outermost.any(|frame| runtime.drivers[driver].code.contains(&frame.pc))
                || self
                    .worker(tid, None)
                    .is_ok_and(|it| it.is_some_and(|it| it.device == driver as u32))
            {
                self.pool.push(tid);
            }
            self.examined.push(tid);
        }
        Ok(())
    }

    pub(super) fn warp(&self, worker: &Worker) -> Warp {
        let has_faulted = (self.reported.iter().chain(&self.held))
            .any(|trap| trap.tid == worker.tid && matches!(trap.cause, TrapCause::Signal { .. }));
        let unit = self.pool.iter().position(|tid| *tid == worker.tid).unwrap_or(0);
        worker.warp(unit as u32, has_faulted)
    }

    fn worker_of(&mut self, lane: Lane) -> Outcome<Rc<Worker>> {
        let worker = self.worker(lane.warp as u32, None)?.filter(|it| lane.lane < it.lanes);
        worker.ok_or_else(|| "that work-item is not on the device".into())
    }
}

impl Inspect for Pocl {
    fn attach(&mut self, launch: Option<&Launch>) -> Outcome<Hardware> {
        let mappings = self.host.mappings()?;
        let runtime =
            self.runtime().or_else(|_| Runtime::find(&self.host, &mappings).map(Rc::new))?;
        launch.map(|launch| runtime.check(&self.host, launch)).transpose()?;
        self.runtime = Some(runtime.clone());
        self.codes.update(&mappings);
        self.workers.clear();
        self.find_pool(&runtime)?;
        self.plant()?;
        let devices = runtime.drivers.iter().map(|driver| Device {
            name: format!("PoCL {}", driver.name),
            units: if driver.name == "pthread" { self.pool.len() as u32 } else { 1 },
            warp_size: None,
        });
        let space =
            |(name, scope): (&str, _)| Space { name: name.into(), scope, ..Space::default() };
        let settings = Vec::from_iter(API.debug_settings.iter().map(ToString::to_string)).join(" ");
        Ok(Hardware {
            devices: devices.collect(),
            architecture: "x86_64".into(),
            spaces: SPACES.map(space).into(),
            integer_result: Some("rax".into()),
            float_result: Some("xmm0".into()),
            host_threads: self.pool.clone(),
            debug_hint: Some(format!(
                "for lines, variables and single work-items, run the program with --device-debug, or start it with {settings}"
            )),
        })
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        let all = self.codes.all.iter().map(|code| CodeObject {
            id: code.id,
            name: code.mapping.path.clone(),
            is_file: false,
            bias: code.bias,
        });
        Ok(all.collect())
    }

    fn image(&mut self, id: u64, part: std::ops::Range<u64>) -> Outcome<Bytes> {
        let code = self.codes.all.iter().find(|code| code.id == id);
        let image = &code.ok_or_else(|| format!("code object {id} is no longer loaded"))?.image;
        let length = part.end.saturating_sub(part.start).min(MAX_READ_BYTES);
        Ok(Bytes(image.iter().skip(part.start as usize).take(length as usize).copied().collect()))
    }

    fn residents(&mut self) -> Outcome<Residents> {
        let (mut residents, mut workers) = (Residents::default(), self.all_workers()?);
        workers.sort_by_key(|it| (it.command.id, it.block[2], it.block[1], it.block[0]));
        for worker in workers {
            residents.kernels.push(worker.command.describe(&worker.code.name, worker.device));
            residents.warps.push(self.warp(&worker));
        }
        residents.kernels.dedup();
        Ok(residents)
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.worker_of(lane)?.frames(&self.host, lane.lane)
    }

    /// A work-item that waits for its turn has nothing in registers.
    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        let worker = self.worker_of(lane)?;
        let register = |name, value| Register { name, value, per_warp: false };
        if !worker.is_running(lane.lane) {
            return Ok(vec![register("rip".into(), worker.pc_of(lane.lane))]);
        }
        let mut registers = self.host.registers(worker.tid)?;
        let state = self.host.vector_registers(worker.tid)?;
        let vectors = state.get(XMM_BYTES).unwrap_or_default().as_chunks::<16>().0;
        registers.extend(vectors.iter().enumerate().map(|(number, bytes)| {
            register(format!("xmm{number}"), u128::from_le_bytes(*bytes) as u64)
        }));
        let per_warp = worker.thread().is_none();
        Ok(registers.into_iter().map(|each| Register { per_warp, ..each }).collect())
    }

    fn read(&mut self, _: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        self.host.read(address, length).map(Bytes)
    }
}

impl Change for Pocl {
    fn write(&mut self, _: Option<Lane>, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.workers.clear();
        self.host.write(address, bytes)
    }

    fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Outcome<()> {
        let worker = self.worker_of(lane)?;
        if !worker.is_running(lane.lane) {
            return Err("only the work-item whose turn it is has registers".into());
        }
        self.workers.remove(&worker.tid);
        self.host.write_register(worker.tid, name, value)
    }
}
