//! The device target: one block of a device that stands still, as commands see it.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
    sync::{Arc, Mutex},
};

use acctrace_helper::{self as helper, Bytes, Hardware, Lane, LaneState, MAX_READ_BYTES, Request};
use acctrace_listing::{Extent, source_line};
use acctrace_model::{
    sync::lock,
    target::{Backtrace, Frame, Register, Target, TargetError, Thread},
};
use acctrace_symbols::{
    Activation, AddressSpace, Change, LaneFrame, Lanes, Machine, SpaceName, Stack, StackEntry,
    StackFrame, UnwindError,
};

use super::{Block, DeviceError, LaneFocus, Link, volume};

const MAX_INSTRUCTIONS: usize = 1 << 16;
const MAX_REGISTER_NAMES: usize = 1 << 14;
const MAX_REGISTER_NAME_BYTES: usize = 32;

pub(crate) struct DeviceTarget {
    pub(crate) link: Rc<Link>,
    pub(crate) hardware: Rc<Hardware>,
    /// `None` while no kernel is on the device.
    pub(crate) block: Option<Block>,
    space: Arc<AddressSpace>,
    frames: RefCell<HashMap<u32, Rc<[helper::Frame]>>>,
    /// Of the latest lane. Each of its variables that is in a register needs them.
    registers: RefCell<Option<(u32, Vec<Register>)>>,
}

/// `Register` wants a name that lasts. One that is unfit for a terminal or an expression is dropped.
fn register_name(name: &str) -> Option<&'static str> {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_fit = is_plain && name.len() <= MAX_REGISTER_NAME_BYTES;
    if is_fit && names.len() < MAX_REGISTER_NAMES && !names.contains(name) {
        names.insert(name.to_owned().leak());
    }
    names.get(name).copied()
}

pub(crate) fn shown_register(register: &helper::Register) -> Option<Register> {
    Some(Register { name: register_name(&register.name)?, value: register.value })
}

impl DeviceTarget {
    pub(crate) fn new(
        link: Rc<Link>,
        hardware: Rc<Hardware>,
        space: Arc<AddressSpace>,
        block: Option<Block>,
    ) -> Self {
        Self {
            link,
            hardware,
            block,
            space,
            frames: RefCell::default(),
            registers: RefCell::default(),
        }
    }

    pub(crate) fn focus(&self, tid: u32) -> Option<LaneFocus> {
        let (block, is_mock) = (self.block.as_ref()?, self.link.is_mock());
        Some(block.focus(
            tid,
            (self.link.backend, is_mock),
            warp_size(&self.hardware, &block.kernel),
        ))
    }

    fn lane(&self, tid: u32) -> Result<Lane, TargetError> {
        let reason = match self
            .block
            .as_ref()
            .map(|block| block.lane(tid).map(|(_, lane, group)| (lane, group.state)))
        {
            None => "no kernel is on the device; at a launch, 'enter' leads into it",
            Some(None | Some((_, LaneState::Exited))) => "this lane has exited",
            Some(Some((_, LaneState::NotStarted))) => {
                "this lane has not started; 'next' runs until it has"
            }
            Some(Some((lane, _))) => return Ok(lane),
        };
        Err(TargetError::Device(reason.into()))
    }

    /// Any lane will do for the memory of its block.
    fn reader(&self, tid: u32) -> Option<Lane> {
        self.block.as_ref()?.lane(tid).map(|(_, lane, _)| lane)
    }

    pub(crate) fn frames(&self, tid: u32) -> Result<Rc<[helper::Frame]>, TargetError> {
        if let Some(frames) = self.frames.borrow().get(&tid) {
            return Ok(frames.clone());
        }
        let frames: Vec<_> = self.link.request(&Request::Frames { lane: self.lane(tid)? })?;
        Ok(self.frames.borrow_mut().entry(tid).or_insert(frames.into()).clone())
    }

    pub(crate) fn all_registers(&self, tid: u32) -> Result<Vec<helper::Register>, TargetError> {
        Ok(self.link.request(&Request::Registers { lane: self.lane(tid)? })?)
    }

    /// `None` where acctrace can disassemble by itself.
    pub(crate) fn instructions(
        &self,
        extent: &Extent,
    ) -> Option<Result<Vec<helper::Instruction>, DeviceError>> {
        let (range, limit) = match extent {
            _ if self.hardware.architecture == "x86_64" => return None,
            Extent::Count { start, count } => (*start..u64::MAX, *count),
            Extent::Range(range) => (range.clone(), MAX_INSTRUCTIONS),
            _ => return None,
        };
        let able = self.link.require("disassemble", "disassemble");
        Some(able.and_then(|()| self.link.request(&Request::Instructions { range, limit })))
    }

    fn change(&self, request: &Request) -> Result<(), TargetError> {
        self.link.require("change", "change a device's state")?;
        self.frames.borrow_mut().clear();
        self.registers.take();
        Ok(self.link.request(request)?)
    }

    fn leading_tid(&self) -> u32 {
        self.block.as_ref().map_or(0, Block::leading_tid)
    }
}

pub(crate) fn warp_size(hardware: &Hardware, kernel: &helper::Kernel) -> u64 {
    let size = hardware.devices.get(kernel.device as usize).and_then(|device| device.warp_size);
    size.map_or(volume(kernel.block), u64::from).max(1)
}

impl Target for DeviceTarget {
    fn threads(&self) -> Vec<Thread> {
        let Some(block) = &self.block else { return Vec::new() };
        let describe = |tid| Thread { tid, name: block.name_of(tid), running: None };
        (1..=volume(block.kernel.block) as u32).map(describe).collect()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        let registers = match self.registers.take() {
            Some((latest, registers)) if latest == tid => registers,
            _ => self.all_registers(tid)?.iter().filter_map(shown_register).collect(),
        };
        self.registers.replace(Some((tid, registers.clone())));
        Ok(registers)
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.read(self.leading_tid(), address, buffer)
    }

    fn backtrace(&self, tid: u32, limit: usize) -> Result<Backtrace, TargetError> {
        self.stack(tid, limit).map(Into::into)
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        source_line(&self.space, frame)
    }
}

impl Machine for DeviceTarget {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, limit: usize) -> Result<Stack, TargetError> {
        if let Err(reason) = self.lane(tid) {
            return Ok(Stack { entries: Vec::new(), incomplete: Some(reason.to_string()) });
        }
        let frames = self.frames(tid)?;
        let mut entries = frames.iter().enumerate().flat_map(|(level, frame)| {
            let lookup_address = frame.pc.wrapping_sub((level > 0).into());
            let at = StackFrame { address: frame.pc, lookup_address };
            self.space.frames_at(at).into_iter().enumerate().map(move |(inlined, shown)| {
                let activation = Some(Activation::of_lane(at, frame.cfa, level, inlined));
                StackEntry { frame: shown, activation }
            })
        });
        let shown = entries.by_ref().take(limit).collect();
        let unknown = frames.is_empty().then(|| "where this lane stands is not known".into());
        let incomplete = entries.next().map(|_| UnwindError::Limit.to_string()).or(unknown);
        Ok(Stack { entries: shown, incomplete })
    }

    fn changer(&self) -> Option<&dyn Change> {
        Some(self)
    }

    fn lanes(&self) -> Option<&dyn Lanes> {
        Some(self)
    }
}

impl Change for DeviceTarget {
    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        self.write(self.leading_tid(), address, bytes)
    }

    fn write_register(&self, tid: u32, name: &str, value: u64) -> Result<(), TargetError> {
        self.change(&Request::WriteRegister { lane: self.lane(tid)?, name: name.into(), value })
    }

    fn write_vector_registers(&self, _tid: u32, _state: &[u8]) -> Result<(), TargetError> {
        Err(TargetError::Refused)
    }
}

impl Lanes for DeviceTarget {
    fn frame(&self, tid: u32, level: usize) -> Option<LaneFrame> {
        let (frames, block) = (self.frames(tid).ok()?, self.block.as_ref()?);
        let (frame, mut found) = (frames.get(level)?, LaneFrame::default());
        let register = |each: &helper::FrameRegister| {
            (each.number, each.value, each.name.as_deref().and_then(register_name))
        };
        found.registers = frame.registers.iter().map(register).collect();
        found.bases = frame.bases.iter().map(|each| (each.number, each.value)).collect();
        found.element = frame.per_block.then(|| (block.thread(tid).thread, block.kernel.block));
        found.only_elements = frame.only_elements;
        found.places = frame.places.iter().map(|each| (each.name.clone(), each.address)).collect();
        Some(found)
    }

    fn window(&self, name: SpaceName<'_>) -> Option<u64> {
        let found = self.hardware.spaces.iter().find(|space| match name {
            SpaceName::Class(class) => space.address_class == Some(class),
            SpaceName::Named(name) => space.name == name,
        });
        found.map(|space| space.base)
    }

    fn read(&self, tid: u32, mut address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.link.require("inspect", "read device memory by its address")?;
        for chunk in buffer.chunks_mut(MAX_READ_BYTES as usize) {
            let (lane, length) = (self.reader(tid), chunk.len() as u64);
            let Bytes(bytes) = self.link.request(&Request::Read { lane, address, length })?;
            let unmapped = TargetError::Memory(address.wrapping_add(bytes.len() as u64));
            chunk.copy_from_slice(bytes.get(..chunk.len()).ok_or(unmapped)?);
            address = address.wrapping_add(length);
        }
        Ok(())
    }

    fn write(&self, tid: u32, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        self.change(&Request::Write { lane: self.reader(tid), address, bytes: Bytes(bytes.into()) })
    }

    fn result_register(&self, is_float: bool) -> Option<&str> {
        let Hardware { float_result, integer_result, .. } = &*self.hardware;
        if is_float { float_result.as_deref() } else { integer_result.as_deref() }
    }
}
