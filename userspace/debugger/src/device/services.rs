//! What a helper asks of the host. It is no more trusted than the process, so it gets at no other.

use std::{collections::HashMap, ops::Range, rc::Rc, sync::Arc, time::Duration};

use acctrace_helper::{
    Ask, Bytes, HostFrame, HostMapping, HostThread, HostWatch, MAX_READ_BYTES, Outcome, Register,
};
use acctrace_model::target::{Target as _, TargetError};
use acctrace_ptrace::{Motion, Traps, Watch};
use acctrace_symbols::{AddressSpace, Change as _, Machine, ModuleCache, Process, activations};
use serde::Serialize;
use serde_json::Value;

use super::{calls::Loan, links::HostStop};
use crate::{HostTarget, StoppedProcess, Warden, memory::Memory};

const MAX_FRAMES: usize = 1024;
const MAX_TRAPS: usize = 1 << 16;

pub(crate) struct Services {
    pub(super) pid: u32,
    /// `None` for a core, which has no process to ask about.
    pub(super) warden: Option<Warden>,
    /// The host's core or snapshot, beside a device's core.
    saved_host: Option<Rc<dyn Machine>>,
    /// `None` while the process runs.
    pub(super) stop: Option<HostStop>,
    pub(super) space: Arc<AddressSpace>,
    modules: ModuleCache,
    /// The threads that have trapped, and wait for the helper.
    pub(crate) waiting: HashMap<u32, Arc<StoppedProcess>>,
    /// These two are for run control to carry out.
    pub(crate) traps: Traps,
    pub(crate) orders: HashMap<u32, Motion>,
    pub(super) loan: Loan,
    /// For the helper that clears up, should this one die.
    pub(super) legacy: Option<String>,
    /// For the user.
    pub(super) notes: Vec<String>,
}

fn json<T: Serialize, E: ToString>(result: Result<T, E>) -> Outcome<Value> {
    let value = result.map_err(|error| error.to_string())?;
    serde_json::to_value(value).map_err(|error| error.to_string())
}

impl Services {
    pub(super) fn new(stop: HostStop, warden: Warden, modules: ModuleCache) -> Self {
        let (pid, space, warden) = (stop.process.pid(), stop.space.clone(), Some(warden));
        Self { pid, warden, stop: Some(stop), space, modules, ..Self::without_process(None) }
    }

    pub(super) fn without_process(saved_host: Option<Rc<dyn Machine>>) -> Self {
        let (pid, warden, stop, modules, waiting, traps, orders, loan, legacy, notes) =
            Default::default();
        let space = AddressSpace::of_device([], Arc::new(Process::own())).into();
        Self {
            pid,
            warden,
            saved_host,
            stop,
            space,
            modules,
            waiting,
            traps,
            orders,
            loan,
            legacy,
            notes,
        }
    }

    pub(super) fn on_stop(&mut self, stop: HostStop) {
        (self.space, self.stop) = (stop.space.clone(), Some(stop));
        self.loan = Loan::default();
    }

    pub(super) fn on_resume(&mut self) {
        self.stop = None;
    }

    pub(super) fn answer(&mut self, ask: Ask) -> Outcome<Value> {
        match ask {
            Ask::Read { address, length } if self.warden.is_none() => {
                json(self.read_saved(address, length))
            }
            _ if self.warden.is_none() => Err("a core has no process".into()),
            Ask::Read { address, length } => json(self.read(address, length)),
            Ask::Write { address, bytes } => json(self.memory().write(address, &bytes.0)),
            Ask::Threads => json(self.threads()),
            Ask::Registers { tid } => json(self.registers(tid)),
            Ask::VectorRegisters { tid } => {
                let state = self.thread(tid)?.vector_registers(tid);
                json(state.map(Bytes).ok_or(TargetError::ThreadRunning(tid)))
            }
            Ask::WriteRegister { tid, register, value } => {
                json(self.thread(tid)?.write_register(tid, &register, value))
            }
            Ask::Frames { tid, limit } => json(self.frames(tid, limit.min(MAX_FRAMES))),
            Ask::Mappings => json(self.mappings()),
            Ask::Symbol { symbol, beside } => json(self.symbol(&symbol, beside)),
            Ask::Call { function, arguments } => json(self.call(function, &arguments)),
            Ask::Lend { tids } => json(self.lend(tids.as_deref())),
            Ask::RunTo { address, milliseconds } => {
                json(self.run_to(address, Duration::from_millis(milliseconds)))
            }
            Ask::Plant { addresses, watches } => json(self.plant(addresses, &watches)),
            Ask::Bequeath { legacy } => {
                self.legacy = legacy;
                Ok(Value::Null)
            }
            Ask::Go { tid, step } => json(self.go(tid, step)),
        }
    }

    /// The main thread may have exited.
    fn live_thread(&self) -> Process {
        let stopped = self.stop.as_ref().map(|stop| stop.process.tid());
        let known = stopped.or_else(|| self.waiting.keys().next().copied());
        known.map_or_else(|| Process(self.pid).live_thread(), Process)
    }

    pub(super) fn memory(&self) -> Memory {
        Memory(self.live_thread().0)
    }

    fn read(&self, address: u64, length: u64) -> Outcome<Bytes> {
        let mut bytes = vec![0; length.min(MAX_READ_BYTES) as usize];
        let read = self.live_thread().read_some_memory(address, &mut bytes);
        bytes.truncate(read);
        Ok(Bytes(bytes))
    }

    fn read_saved(&self, address: u64, length: u64) -> Outcome<Bytes> {
        let host = self.saved_host.as_ref().ok_or("the host's core is not open")?;
        let mut bytes = vec![0; length.min(MAX_READ_BYTES) as usize];
        let read = match host.read_memory(address, &mut bytes) {
            Err(TargetError::Memory(end) | TargetError::NotSaved(end)) => {
                bytes.truncate(end.saturating_sub(address) as usize);
                host.read_memory(address, &mut bytes)
            }
            other => other,
        };
        read.map(|()| Bytes(bytes)).map_err(|error| error.to_string())
    }

    fn holder_of(&self, tid: u32) -> Option<&Arc<StoppedProcess>> {
        let stop = self.stop.as_ref().map(|stop| &stop.process);
        stop.filter(|stop| stop.registers(tid).is_ok()).or_else(|| self.waiting.get(&tid))
    }

    fn thread(&self, tid: u32) -> Outcome<HostTarget> {
        let holder = self.holder_of(tid).ok_or_else(|| format!("thread {tid} is not stopped"))?;
        Ok(HostTarget::in_space(holder.clone(), self.space.clone()))
    }

    fn threads(&self) -> std::io::Result<Vec<HostThread>> {
        let describe = |tid| HostThread {
            tid,
            name: Process(tid).name(),
            stopped: self.holder_of(tid).is_some(),
        };
        Ok(Process(self.pid).threads()?.into_iter().map(describe).collect())
    }

    fn registers(&self, tid: u32) -> Outcome<Vec<Register>> {
        let registers = self.thread(tid)?.registers(tid).map_err(|error| error.to_string())?;
        let named = |each: acctrace_model::target::Register| Register {
            name: each.name.into(),
            value: each.value,
            ..Register::default()
        };
        Ok(registers.into_iter().map(named).collect())
    }

    pub(super) fn frames(&mut self, tid: u32, limit: usize) -> Outcome<Vec<HostFrame>> {
        let pc = self.holder_of(tid).and_then(|holder| holder.registers(tid).ok()).map(|it| it.rip);
        pc.map(|pc| self.learn_of(pc)).transpose()?;
        let (frames, _) =
            activations(&self.thread(tid)?, tid, limit).map_err(|error| error.to_string())?;
        let describe = |frame: acctrace_symbols::Activation| HostFrame {
            pc: frame.at.address,
            cfa: frame.cfa,
            registers: frame.registers.0.into(),
            module: (self.space.mapping_at(frame.at.lookup_address))
                .map(|mapping| mapping.path.to_string_lossy().into()),
        };
        Ok(frames.into_iter().map(describe).collect())
    }

    /// Reads the mappings again if the address is new to them.
    fn learn_of(&mut self, address: u64) -> Outcome<()> {
        if self.space.mapping_at(address).is_some_and(|each| each.inode != 0) {
            return Ok(());
        }
        self.read_space()
    }

    fn read_space(&mut self) -> Outcome<()> {
        let space = AddressSpace::read(self.live_thread(), &self.modules);
        space.map(|space| self.space = space.into()).map_err(|error| error.to_string())
    }

    fn mappings(&mut self) -> Outcome<Vec<HostMapping>> {
        self.read_space()?;
        let describe = |each: &acctrace_symbols::Mapping| HostMapping {
            range: each.range.clone(),
            offset: each.offset,
            executable: each.executable,
            path: each.path.to_string_lossy().into(),
        };
        Ok(self.space.mappings().iter().map(describe).collect())
    }

    fn symbol(&mut self, name: &str, beside: Option<u64>) -> Outcome<Option<u64>> {
        beside.map(|address| self.learn_of(address)).transpose()?;
        let exported = |module: &acctrace_symbols::Module| {
            Some(module.elf().exports(name).first()?.address.wrapping_add(module.bias))
        };
        Ok(match beside {
            Some(address) => self.space.module_at(address).and_then(|module| {
                exported(&module).or_else(|| Some(module.symbol_named(name)?.start))
            }),
            None => self.space.modules().iter().find_map(|(_, module)| exported(module)),
        })
    }

    fn plant(&mut self, code: Vec<u64>, watches: &[HostWatch]) -> Outcome<()> {
        let is_valid = |each: &HostWatch| {
            [1, 2, 4, 8].contains(&each.bytes) && each.address.is_multiple_of(each.bytes.into())
        };
        if code.len() > MAX_TRAPS || watches.len() > 4 || !watches.iter().all(is_valid) {
            return Err(
                "the limit is 65536 traps, and 4 watches of 1, 2, 4 or 8 aligned bytes".into()
            );
        }
        let watch = |&HostWatch { address, bytes, reads }: &_| Watch { address, bytes, reads };
        self.traps =
            Traps { code, watches: watches.iter().map(watch).collect(), ..Traps::default() };
        Ok(())
    }

    fn go(&mut self, tid: u32, step: Option<Range<u64>>) -> Outcome<()> {
        self.thread(tid)?;
        self.orders.insert(tid, step.map_or(Motion::Free, Motion::Step));
        Ok(())
    }
}
