//! The calls of a lane. A function keeps its return address in scalar registers, or in lanes of a
//! vector register, which its own callees may push on the stack.

pub(super) mod cfi;
pub(super) mod prologue;

use std::{collections::HashMap, rc::Rc};

use acctrace_helper::{Frame, FrameRegister, Lane, Outcome, Place};

use super::gpu::{Bank, Gpu, LOCAL, PRIVATE_LANE, Wave};

const MAX_FRAMES: usize = 256;
const RETURN_ADDRESS: [u32; 2] = [30, 31];
const STACK_POINTER: u32 = 32;
const FRAME_POINTER: u32 = 33;
/// The pointers that a frame is found by, the steadiest first.
const POINTERS: [u32; 3] = [FRAME_POINTER, 34, STACK_POINTER];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kept {
    /// That scalar register's value, plus so much.
    Scalar(u32, i32),
    /// In that lane of a vector.
    Lane(Vector, u32),
    Whole(Vector),
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Vector {
    Register(Bank, u32),
    /// At a scalar register plus so much, in the stack pointer's unit.
    Stack(u32, i32),
}

/// Where the caller's registers are at one instruction. Those not named are where they were.
#[derive(Debug, Default)]
pub(crate) struct Rules(HashMap<(Bank, u32), Kept>);

/// In every version of the calling convention.
fn is_preserved(bank: Bank, number: u32) -> bool {
    match bank {
        Bank::Scalar => number >= 96 || number >= 32 && number & 8 == 0,
        Bank::Vector => number >= 40 && number & 8 != 0,
        Bank::Accumulator => false,
    }
}

struct Stack<'a> {
    gpu: &'a Gpu,
    wave: &'a Wave,
    /// Each leads from a frame to its caller.
    rules: Vec<Rc<Rules>>,
}

impl Stack<'_> {
    fn register(&self, level: usize, bank: Bank, number: u32, lane: u32) -> Option<u32> {
        let Some(callee) = level.checked_sub(1) else {
            return self.gpu.numbered(self.wave, bank, number, lane);
        };
        match self.rules[callee].0.get(&(bank, number)) {
            None => self.register(callee, bank, number, lane),
            Some(Kept::Scalar(other, more)) => {
                Some(self.scalar(callee, *other)?.wrapping_add_signed(*more))
            }
            Some(Kept::Lane(vector, lane)) => self.element(callee, *vector, *lane),
            Some(Kept::Whole(vector)) => self.element(callee, *vector, lane),
            Some(Kept::Lost) => None,
        }
    }

    fn scalar(&self, level: usize, number: u32) -> Option<u32> {
        self.register(level, Bank::Scalar, number, 0)
    }

    fn generic(&self, pointer: u32) -> u64 {
        PRIVATE_LANE + u64::from(pointer / self.gpu.stack_scale(self.wave))
    }

    fn element(&self, level: usize, vector: Vector, lane: u32) -> Option<u32> {
        match vector {
            _ if lane >= self.wave.lanes => None,
            Vector::Register(bank, number) => self.register(level, bank, number, lane),
            Vector::Stack(base, more) => {
                let address = self.generic(self.scalar(level, base)?.wrapping_add_signed(more));
                let bytes = self.gpu.read(Some(Lane { warp: self.wave.id, lane }), address, 4);
                bytes.ok()?.first_chunk().copied().map(u32::from_le_bytes)
            }
        }
    }

    /// Call frame information need not be right in an epilogue, and is quicker to read elsewhere.
    fn rules_at(&self, pc: u64, is_innermost: bool) -> Option<Rc<Rules>> {
        let (gpu, within) = (self.gpu, pc.wrapping_sub((!is_innermost).into()));
        if let Some(known) = gpu.decoded.borrow().rules.get(&(pc, is_innermost)) {
            return known.clone();
        }
        let scale = gpu.stack_scale(self.wave);
        let told = || {
            let address = within.wrapping_sub(gpu.code.at(within)?.object.bias);
            cfi::rules(&gpu.outline_at(within)?.debug_frame, address, self.wave.lanes / scale)
        };
        let read = || prologue::rules(&*gpu.listing(self.wave.architecture, within)?, pc, scale);
        let found = if is_innermost { read().or_else(told) } else { told().or_else(read) };
        gpu.decoded
            .borrow_mut()
            .rules
            .entry((pc, is_innermost))
            .or_insert(found.map(Rc::new))
            .clone()
    }

    /// The return address of the outermost frame so far, which stands at `pc`.
    fn unwind(&mut self, pc: u64) -> Option<u64> {
        let is_innermost = self.rules.is_empty();
        let function = self.gpu.function_at(pc.wrapping_sub((!is_innermost).into()))?;
        function.kernel_start.is_none().then_some(())?;
        self.rules.push(self.rules_at(pc, is_innermost)?);
        let [low, high] = RETURN_ADDRESS.map(|number| self.scalar(self.rules.len(), number));
        let address = u64::from(high?) << 32 | u64::from(low?);
        self.gpu.function_at(address.wrapping_sub(1)).map(|_| address)
    }

    fn frame(&self, pc: u64, lane: u32) -> Outcome<Frame> {
        let (level, wave) = (self.rules.len(), self.wave);
        let within = pc.wrapping_sub((level > 0).into());
        let outline = self.gpu.outline_at(within).unwrap_or_default();
        let pointers = POINTERS.map(|number| (Bank::Scalar, number));
        let mut wanted = match outline.is_optimised {
            true => self.gpu.numbered_registers(wave)?,
            false => pointers.into(),
        };
        wanted.retain(|(bank, number)| level == 0 || is_preserved(*bank, *number));
        let register = |(bank, number): (Bank, u32)| {
            let value = self.register(level, bank, number, lane)?.into();
            let is_live = self.rules.iter().all(|rules| !rules.0.contains_key(&(bank, number)));
            let name = is_live.then(|| bank.name(number));
            Some(FrameRegister { number: bank.dwarf_number(number, wave.lanes), value, name })
        };
        let base = |it: FrameRegister| FrameRegister { value: self.generic(it.value as u32), ..it };
        let kernel = outline.function_at(within).filter(|it| it.kernel_start.is_some());
        let shared = kernel.and_then(|kernel| outline.sole_shared_variable(kernel));
        Ok(Frame {
            pc,
            registers: wanted.into_iter().filter_map(register).collect(),
            bases: pointers.into_iter().filter_map(register).map(base).collect(),
            places: Vec::from_iter(shared.map(|name| Place { name: name.into(), address: LOCAL })),
            ..Frame::default()
        })
    }
}

impl Gpu {
    /// A lane that waits has its wave's.
    pub(super) fn frames(&self, lane: Lane) -> Outcome<Vec<Frame>> {
        let wave = self.wave(lane)?;
        let mut stack = Stack { gpu: self, wave, rules: Vec::new() };
        let (mut frames, mut pc) = (vec![stack.frame(wave.shown_pc(), lane.lane)?], wave.pc);
        while let Some(caller) = stack.unwind(pc).filter(|_| frames.len() < MAX_FRAMES) {
            pc = caller;
            frames.push(stack.frame(pc, lane.lane)?);
        }
        Ok(frames)
    }
}
