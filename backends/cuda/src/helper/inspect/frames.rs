//! A lane's calls, each with the values of the PTX registers that are live in it.

use std::{cell::OnceCell, collections::HashMap, ops::Range};

use acctrace_helper::{Frame, FrameRegister, Outcome};

use super::{Inspector, RegisterId};
use crate::helper::{
    code::{FrameRules, Home, Rule},
    elf::word,
    gpu::{Gpu, INSTRUCTION_BYTES, LaneAt, Memory, WarpAt},
};

const STACK_POINTER: Home = Home::Register(1);
const MAX_FRAMES: usize = 1024;

/// Where a frame's value of a register is now.
#[derive(Clone, Copy)]
enum Kept {
    In(Home),
    AtLocal(u32),
    Known(u32),
}

/// The registers of one frame, which are fetched when they are first needed.
struct Registers<'a, G> {
    gpu: &'a G,
    at: LaneAt,
    /// Plain and uniform registers, then the predicates of both kinds.
    files: [OnceCell<Vec<u32>>; 4],
    /// `None` in the innermost frame. In a caller's, a register that is not here is lost.
    callers: Option<HashMap<Home, Kept>>,
}

impl<G: Gpu> Inspector<G> {
    pub(super) fn calls(&self, at: LaneAt) -> Outcome<Vec<Frame>> {
        let warp = self.gpu.warp(at.warp)?;
        let lane = warp.lanes.get(at.lane as usize).filter(|_| warp.valid >> at.lane & 1 != 0);
        let pcs = [lane.ok_or("this lane has exited")?.pc]
            .into_iter()
            .chain(self.gpu.return_addresses(at)?);
        let mut registers =
            Registers { gpu: &self.gpu, at, files: Default::default(), callers: None };
        let describe = |(level, pc): (usize, u64)| {
            // A caller stands in its call, and what that returns is not there yet.
            let address = if level == 0 { pc } else { pc.wrapping_sub(INSTRUCTION_BYTES) };
            let cubin = self.code.cubin_at(at.warp.device, address);
            let rules = cubin.and_then(|cubin| cubin.frame_rules(address)).unwrap_or_default();
            let base = rules.cfa.0.and_then(|register| registers.value(register));
            let cfa = base.map(|base| base.wrapping_add(rules.cfa.1 as u32));
            let live = cubin.map(|cubin| cubin.live_registers(address)).unwrap_or_default();
            let live = live.iter().filter_map(|each| registers.joined(each.number, &each.parts));
            let frame = Frame {
                pc,
                cfa: cfa.map(u64::from),
                registers: live.collect(),
                ..Frame::default()
            };
            registers.callers = Some(registers.of_caller(&rules, cfa));
            frame
        };
        let mut frames = Vec::from_iter(pcs.take(MAX_FRAMES).enumerate().map(describe));
        if let Some(kernel) = frames.last_mut() {
            kernel.pointers = self.pointers(at.warp, kernel.pc).unwrap_or_default();
        }
        Ok(frames)
    }

    /// Each argument that has the size of a pointer.
    fn pointers(&self, at: WarpAt, pc: u64) -> Option<Vec<Option<u64>>> {
        let places = self.code.cubin_at(at.device, pc)?.undescribed_parameters(pc)?;
        let (start, end) = (places.first()?.start, places.last()?.end);
        let bytes = self.gpu.read(Memory::Parameters(at), start, end.checked_sub(start)?).ok()?;
        let value = |place: &Range<u64>| {
            let own = bytes
                .get(place.start.checked_sub(start)? as usize..(place.end - start) as usize)?;
            own.try_into().ok().map(u64::from_le_bytes)
        };
        Some(places.iter().map(value).collect())
    }
}

impl<G: Gpu> Registers<'_, G> {
    fn kept(&self, register: Home) -> Option<Kept> {
        self.callers.as_ref().map_or(Some(Kept::In(register)), |all| all.get(&register).copied())
    }

    fn value(&self, home: Home) -> Option<u32> {
        let half =
            |whole: Home, number: u32| Some(self.value(whole)? >> (number % 2 * 16) & 0xffff);
        match home {
            Home::Half(number) => half(Home::Register(number / 2), number),
            Home::UniformHalf(number) => half(Home::Uniform(number / 2), number),
            Home::Local(address) => self.local(address),
            Home::Stack(base, offset) => {
                self.local(self.value(Home::Register(base))?.wrapping_add(offset))
            }
            register => match self.kept(register)? {
                Kept::In(register) => self.current(id_of(register)?),
                Kept::AtLocal(address) => self.local(address),
                Kept::Known(value) => Some(value),
            },
        }
    }

    fn current(&self, register: RegisterId) -> Option<u32> {
        let (gpu, at) = (self.gpu, self.at);
        let (file, number, fetch): (_, _, &dyn Fn() -> _) = match register {
            RegisterId::Plain(number) => (0, number, &|| gpu.registers(at)),
            RegisterId::Uniform(number) => (1, number, &|| gpu.uniform_registers(at.warp)),
            RegisterId::Predicate(number) => (2, number, &|| gpu.predicates(at)),
            RegisterId::UniformPredicate(number) => {
                (3, number, &|| gpu.uniform_predicates(at.warp))
            }
        };
        self.files[file].get_or_init(|| fetch().unwrap_or_default()).get(number as usize).copied()
    }

    fn local(&self, address: u32) -> Option<u32> {
        let bytes = self.gpu.read(Memory::Local(self.at), address.into(), 4).ok()?;
        (bytes.len() == 4).then(|| word(&bytes, 0, 4) as u32)
    }

    /// `None` if a part of it is lost or in doubt, or if it has more than 64 bits.
    fn joined(&self, number: u64, parts: &[Vec<Home>]) -> Option<FrameRegister> {
        let (mut value, mut names) = (0, Vec::new());
        for (homes, shift) in parts.iter().zip([0, 32]).filter(|_| parts.len() <= 2) {
            let mut copies = homes.iter().filter_map(|home| Some((*home, self.value(*home)?)));
            let (home, part) = copies.next()?;
            // ptxas goes on listing the register into which a spill was reloaded after its reuse.
            copies.all(|(_, copy)| copy == part).then_some(())?;
            value |= u64::from(part) << shift;
            names.push(match (self.kept(home), homes.len()) {
                // A change to one of several copies would be lost.
                (Some(Kept::In(register)), 1) => id_of(register).map(|id| id.to_string()),
                _ => None,
            });
        }
        names.first()?;
        let name = Option::<Vec<_>>::from_iter(names).map(|names| names.join("_"));
        Some(FrameRegister { number, value, name })
    }

    fn of_caller(&self, rules: &FrameRules, cfa: Option<u32>) -> HashMap<Home, Kept> {
        let follow = |(register, rule): (&Home, &Rule)| match *rule {
            _ if *register == STACK_POINTER => None,
            Rule::In(other) => Some((*register, self.kept(other)?)),
            Rule::Saved(offset) => {
                Some((*register, Kept::AtLocal(cfa?.wrapping_add(offset as u32))))
            }
        };
        let stack_pointer = cfa.map(|cfa| (STACK_POINTER, Kept::Known(cfa)));
        rules.registers.iter().filter_map(follow).chain(stack_pointer).collect()
    }
}

fn id_of(home: Home) -> Option<RegisterId> {
    match home {
        Home::Register(number) => Some(RegisterId::Plain(number)),
        Home::Uniform(number) => Some(RegisterId::Uniform(number)),
        Home::Predicate(number) => Some(RegisterId::Predicate(number)),
        Home::UniformPredicate(number) => Some(RegisterId::UniformPredicate(number)),
        _ => None,
    }
}
