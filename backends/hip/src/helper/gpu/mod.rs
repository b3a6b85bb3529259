//! The GPUs of a process or of a core, and those of their waves that stand still.

mod accesses;
mod faults;
mod listing;
mod memory;
mod registers;
mod waves;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    ops::Range,
    path::PathBuf,
    rc::Rc,
};

use acctrace_helper::{Bytes, CodeObject, Device, Hardware, Outcome};

pub(super) use self::{
    listing::{Bank, Listing, Operation},
    memory::{LOCAL, PRIVATE_LANE},
    waves::{Wave, lanes_of},
};
use super::{
    code::{Code, Function, Outline},
    ffi::{All, Of, Session, abi::*},
    unwind::Rules,
};

struct Agent {
    id: u64,
    architecture: u64,
    /// Such as `gfx90a`.
    processor: String,
    device: Device,
}

/// What holds until the code changes.
#[derive(Default)]
pub(super) struct Decoded {
    operations: HashMap<u64, Option<Rc<Operation>>>,
    listings: HashMap<u64, Rc<Listing>>,
    pub(super) rules: HashMap<(u64, bool), Option<Rc<Rules>>>,
}

pub(super) struct Gpu {
    pub(super) session: Session,
    pub(super) code: Code,
    pub(super) waves: BTreeMap<u64, Wave>,
    /// The breakpoint instruction, and how far past it a wave stops.
    pub(super) trap: Vec<u8>,
    trap_advance: u64,
    /// What each breakpoint instruction has replaced.
    pub(super) patches: BTreeMap<u64, Vec<u8>>,
    pub(super) is_live: bool,
    pub(super) decoded: RefCell<Decoded>,
    agents: Vec<Agent>,
    launches: HashMap<u64, Rc<waves::Dispatch>>,
    registers: RefCell<registers::Known>,
}

impl Agent {
    fn new(session: &Session, id: u64) -> Outcome<Self> {
        let architecture = session.get(Of::Agent(id), AGENT_INFO_ARCHITECTURE)?;
        let triple = session.name(Of::Architecture(architecture))?;
        let processor = triple.split_once("--").map_or(&*triple, |parts| parts.1).to_owned();
        let simds: u64 = session.get(Of::Agent(id), AGENT_INFO_EXECUTION_UNIT_COUNT)?;
        let (per_unit, lanes) = if processor.starts_with("gfx9") { (4, 64) } else { (2, 32) };
        let name = format!("{} ({processor})", session.name(Of::Agent(id))?);
        let device = Device { name, units: (simds / per_unit) as u32, warp_size: Some(lanes) };
        Ok(Self { id, architecture, processor, device })
    }
}

impl Gpu {
    /// `None`, and detached, if no GPU can be debugged.
    pub(super) fn new(session: Session, sysroot: Option<PathBuf>) -> Outcome<Option<Self>> {
        let mut agents = Vec::new();
        for id in session.list(All::Agents)? {
            if session.get::<u32>(Of::Agent(id), AGENT_INFO_STATE)? == AGENT_STATE_SUPPORTED {
                agents.push(Agent::new(&session, id)?);
            }
        }
        let Some(architecture) = agents.first().map(|agent| agent.architecture) else {
            return Ok(session.detach().map(|()| None)?);
        };
        let advance = ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_PC_ADJUST;
        let mut gpu = Self {
            trap: session.breakpoint_instruction(architecture)?,
            trap_advance: session.get(Of::Architecture(architecture), advance)?,
            session,
            agents,
            code: Code::under(sysroot),
            waves: BTreeMap::new(),
            patches: BTreeMap::new(),
            is_live: false,
            decoded: RefCell::default(),
            launches: HashMap::new(),
            registers: RefCell::default(),
        };
        gpu.refresh_code()?;
        Ok(Some(gpu))
    }

    pub(super) fn hardware(&self) -> Hardware {
        Hardware {
            devices: self.agents.iter().map(|agent| agent.device.clone()).collect(),
            architecture: self.agents.first().map(|it| it.processor.clone()).unwrap_or_default(),
            spaces: memory::spaces(),
            integer_result: Some(registers::RESULT.into()),
            float_result: Some(registers::RESULT.into()),
            debug_hint: Some("compile the kernel with 'hipcc -g -O0'".into()),
            ..Hardware::default()
        }
    }

    /// Returns the addresses that belonged to code that has gone.
    pub(super) fn refresh_code(&mut self) -> Outcome<Vec<Range<u64>>> {
        let gone = self.code.refresh(&self.session)?;
        self.patches.retain(|address, _| !gone.iter().any(|range| range.contains(address)));
        self.decoded.take();
        Ok(gone)
    }

    pub(super) fn code_objects(&self) -> Outcome<Vec<CodeObject>> {
        Ok(self.code.all().map(|loaded| loaded.object.clone()).collect())
    }

    pub(super) fn image(&self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        let loaded = self.code.all().find(|loaded| loaded.object.id == id);
        loaded.ok_or("it is no longer loaded")?.image(&self.session, part).map(Bytes)
    }

    pub(super) fn outline_at(&self, address: u64) -> Option<Rc<Outline>> {
        Some(self.code.at(address)?.outline(&self.session))
    }

    pub(super) fn function_at(&self, address: u64) -> Option<Function> {
        self.outline_at(address)?.function_at(address).cloned()
    }

    /// What the stack pointer counts for each byte of a lane. With architected flat scratch it is a
    /// lane's address, and otherwise the wave's.
    pub(super) fn stack_scale(&self, wave: &Wave) -> u32 {
        let processor = self.agents.get(wave.device as usize).map_or("", |it| &it.processor);
        let is_scaled =
            ["gfx90", "gfx9-generic", "gfx10"].iter().any(|it| processor.starts_with(it));
        if is_scaled { wave.lanes } else { 1 }
    }
}
